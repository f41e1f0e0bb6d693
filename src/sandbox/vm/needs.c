#include "weir/sandbox/microvm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { CPUINFO_BYTES = 16 << 10, USUAL_CPUS = 8, MAX_CPUS = 255, LEAST_BYTES = 256 << 20 };
enum { LEAST_DESCRIPTORS = 1024, MOST_DESCRIPTORS = 1000 * 1000 };

#define USUAL_MEMORY_BYTES (UINT64_C(4) << 30)
#define USUAL_DISK_BYTES (UINT64_C(32) << 30)
#define MAX_DISK_BYTES (UINT64_C(4) << 40)

char *microvm_find(const char *name, const char *package, struct error *err)
{
    AUTO_FREE char *path =
        str_format("%s:/usr/libexec:/usr/lib/qemu:/usr/lib:/usr/sbin:/sbin", getenv("PATH") ?: "/usr/bin");
    char *found = path_find_program(name, path);
    if (!found)
        error_format_set(err, "%s is missing; as root, run: apt install %s", name, package);
    return found;
}

char *microvm_find_qemu(struct error *err)
{
    AUTO_FREE char *found = microvm_find("qemu-system-x86_64", "qemu-system-x86", err);
    return found ? realpath(found, NULL) ?: TAKE(found) : NULL;
}

char *microvm_find_virtiofsd(struct error *err)
{
    return microvm_find("virtiofsd", "virtiofsd (on Debian 12, qemu-system-common)", err);
}

/* Some hosts offer a /dev/kvm that is made in software, on which a guest seems to hang. */
int microvm_check_kvm(struct error *err)
{
    char text[CPUINFO_BYTES] = {0};
    AUTO_STRINGS struct strings words = {0};
    AUTO_FD int cpuinfo = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (cpuinfo >= 0 && read(cpuinfo, text, sizeof text - 1) > 0)
        strings_split(&words, text, " \n");
    if (!strings_contain(&words, "vmx") && !strings_contain(&words, "svm"))
        return error_set(
            err, "the processor offers no virtualisation (no vmx or svm in /proc/cpuinfo); turn it on "
                 "in the firmware, or for this virtual machine");
    if (!path_exists(AT_FDCWD, "/dev/kvm"))
        return error_set(err, "there is no /dev/kvm; as root, run: modprobe %s",
                         strings_contain(&words, "vmx") ? "kvm_intel" : "kvm_amd");
    AUTO_FD int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    return kvm < 0
               ? error_set(err,
                           "cannot open /dev/kvm (%m); as root, run `usermod -aG kvm` with your name, and "
                           "log in again")
               : 0;
}

int microvm_count_descriptors(uint64_t *out, struct error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_max < LEAST_DESCRIPTORS)
        return error_set(err, "a microVM needs %d open files, and `ulimit -Hn` allows fewer",
                         LEAST_DESCRIPTORS);
    *out = limit.rlim_max < MOST_DESCRIPTORS ? limit.rlim_max : MOST_DESCRIPTORS;
    return 0;
}

int microvm_choose_sizes(const struct config *config, struct vm_settings *out, struct error *err)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
             memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    out->cpus = config->microvm.cpus ?: cpus < USUAL_CPUS ? cpus : USUAL_CPUS;
    out->memory_bytes = config->microvm.memory
                            ?: memory / 2 < USUAL_MEMORY_BYTES ? memory / 2
                                                               : USUAL_MEMORY_BYTES;
    out->disk_bytes = config->microvm.disk ?: USUAL_DISK_BYTES;
    if (out->cpus > MAX_CPUS)
        return error_set(err, "[microvm] cpus can be %d at most", MAX_CPUS);
    if (out->memory_bytes < LEAST_BYTES || out->memory_bytes > memory)
        return error_set(err, "[microvm] memory must be between %s and this machine's %s",
                         size_label(LEAST_BYTES).text, size_label(memory).text);
    if (out->disk_bytes < LEAST_BYTES || out->disk_bytes > MAX_DISK_BYTES)
        return error_set(err, "[microvm] disk must be between %s and %s", size_label(LEAST_BYTES).text,
                         size_label(MAX_DISK_BYTES).text);
    return 0;
}

int microvm_choose(const struct config *config, struct vm_settings *out, struct error *err)
{
    struct utsname system;
    if (uname(&system) == 0 && !str_equal(system.machine, "x86_64"))
        return error_set(err, "a microVM needs an x86-64 machine, and this one is %s", system.machine);
    out->emulated = config_emulates(config, RUNTIME_MICROVM);
    if (!out->emulated && microvm_check_kvm(err) < 0)
        return error_wrap(err, "a microVM needs KVM");
    AUTO_FREE char *qemu = microvm_find_qemu(err), *virtiofsd = qemu ? microvm_find_virtiofsd(err) : NULL;
    return virtiofsd ? microvm_choose_sizes(config, out, err) : -1;
}
