/* Starting virtiofsd and QEMU, each under the session's seccomp filter. */
#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../process/filter.h"
#include "../process/namespaces.h"
#include "../process/root.h"
#include "vm.h"
#include "weir/sandbox.h"

enum { FIRST_FD = 3, TSC_SAMPLE_NS = 2 * 1000 * 1000, TSC_TRIES = 8 };

/* Files have the same owners in the guest as in the session, so virtiofsd must be able to act as each. It
 * gets that in a user namespace of its own, which has no power over the container's mounts. */
static int take_power_over_files(const struct vm_plan *plan, struct error *err)
{
    if (plan->uid_map)
        return sandbox_become(0, 0, NULL, 0, err);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (namespaces_enter_as(0, plan->uid, plan->gid, err) < 0)
        return -1;
    bool read = syscall(SYS_capget, &header, sets) == 0;
    sets[0].inheritable = sets[0].permitted;
    if (!read || syscall(SYS_capset, &header, sets) < 0)
        return error_errno(err, "giving virtiofsd its capabilities");
    for (unsigned long each = 0; each <= CAP_SETFCAP; each++)
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, each, 0, 0);
    return root_pretend_ids(err);
}

/* With readdirplus, a listing takes a descriptor for each name, and ends early and silently at the limit. */
static void virtiofsd_command(const struct vm_plan *plan, struct strings *argv)
{
    strings_add(argv, VM_VIRTIOFSD);
    strings_addf(argv, "--fd=%d", FIRST_FD);
    strings_addf(argv, "--rlimit-nofile=%" PRIu64, plan->descriptors);
    if (plan->rust_virtiofsd)
        STRINGS_ADD(argv, "--shared-dir=" VM_SHARE, "--sandbox=none", "--cache=auto", "--announce-submounts",
                    "--no-readdirplus", "--inode-file-handles=never", "--log-level=error");
    else
        STRINGS_ADD(argv, "-o",
                    "source=" VM_SHARE
                    ",sandbox=chroot,cache=auto,announce_submounts,no_readdirplus,log_level=err");
}

/* Returns QEMU's socket to it. */
static int start_virtiofsd(const struct vm_plan *plan, struct error *err)
{
    AUTO_FD int folder = dir_open(AT_FDCWD, "/tmp", err);
    AUTO_FD int listener = folder < 0 ? -1 : socket_listen_at(folder, "files", err);
    AUTO_FD int client = listener < 0 ? -1 : socket_connect_at(folder, "files", err);
    struct process child;
    if (client < 0 || process_fork((int[]){-1, -1, STDERR_FILENO, listener}, FIRST_FD + 1, &child, err) < 0)
        return -1;
    if (child.pid)
        return fd_take(&client);
    AUTO_STRINGS struct strings argv = {0};
    virtiofsd_command(plan, &argv);
    if (take_power_over_files(plan, err) == 0 && filter_apply(err) == 0) {
        fd_set_nonblocking(FIRST_FD, false);
        fcntl(FIRST_FD, F_SETFD, 0);
        if (!plan->rust_virtiofsd)
            setenv("LD_PRELOAD", VM_APPEND_LIBRARY, true);
        execv(argv.items[0], argv.items);
        error_format_errno(err, "cannot run virtiofsd");
    }
    say("%s", err->message);
    _exit(1);
}

struct tsc_reading {
    int64_t ticks, ns;
};

static int64_t ticks_now(void)
{
#ifdef __x86_64__
    return (int64_t)__builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* The quickest of a few, since this process can be interrupted between the two clocks. */
static struct tsc_reading read_tsc(void)
{
    struct tsc_reading best = {0};
    int64_t shortest = INT64_MAX;
    for (int i = 0; i < TSC_TRIES; i++) {
        struct timespec now;
        int64_t before = ticks_now();
        clock_gettime(CLOCK_MONOTONIC_RAW, &now);
        int64_t took = ticks_now() - before;
        if (took < shortest) {
            shortest = took;
            best = (struct tsc_reading){before + took / 2, now.tv_sec * 1000000000 + now.tv_nsec};
        }
    }
    return best;
}

/* An emulated guest counts the host's ticks, and hangs if it has to measure them on a busy machine. */
static int64_t tsc_khz(void)
{
    struct tsc_reading first = read_tsc();
    nanosleep(&(struct timespec){.tv_nsec = TSC_SAMPLE_NS}, NULL);
    struct tsc_reading second = read_tsc();
    return (int64_t)((double)(second.ticks - first.ticks) * 1e6 / (double)(second.ns - first.ns));
}

/* Without +arat an idle guest takes a tenth of a core, and without tb-size QEMU takes another gigabyte. */
static void add_processor(const struct vm_settings *settings, struct strings *argv)
{
    static const char common[] = "console=ttyS0 quiet loglevel=1 reboot=t panic=-1 pci=off cryptomgr.notests "
                                 "random.trust_cpu=on no_timer_check";
    strings_add(argv, "-smp");
    strings_addf(argv, "%" PRIu64, settings->cpus);
    if (settings->emulated) {
        STRINGS_ADD(argv, "-accel", "tcg,tb-size=256", "-cpu",
                    "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+arat,+rdrand", "-append");
        strings_addf(argv, "%s tsc=reliable tsc_early_khz=%" PRId64, common, tsc_khz());
    } else {
        STRINGS_ADD(argv, "-accel", "kvm", "-cpu", "host", "-append", common);
    }
}

/* Its descriptors 3 and 4 are the link and virtiofsd, and the guest's console is its standard output. */
static void qemu_command(const struct vm_plan *plan, struct strings *argv)
{
    uint64_t megabytes = plan->settings.memory_bytes >> 20;
    STRINGS_ADD(argv, plan->qemu, "-M", "microvm,rtc=on,memory-backend=m", "-nodefaults", "-no-user-config",
                "-display", "none", "-no-reboot", "-sandbox",
                "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny", "-m");
    strings_addf(argv, "%" PRIu64 "M", megabytes);
    strings_add(argv, "-object");
    strings_addf(argv, "memory-backend-memfd,id=m,size=%" PRIu64 "M,share=on", megabytes);
    add_processor(&plan->settings, argv);
    STRINGS_ADD(argv, "-kernel", VM_SHARE GUEST_KERNEL "/vmlinuz", "-initrd", VM_INITRAMFS);
    STRINGS_ADD(argv, "-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console");
    STRINGS_ADD(argv, "-global", "virtio-mmio.force-legacy=false");
    STRINGS_ADD(argv, "-chardev", "socket,id=link,fd=3", "-device", "virtio-serial-device,max_ports=2",
                "-device", "virtserialport,chardev=link");
    /* With event_idx, virtiofsd can sleep through a batch of files that the guest has forgotten. */
    STRINGS_ADD(argv, "-chardev", "socket,id=files,fd=4", "-device",
                "vhost-user-fs-device,chardev=files,queue-size=1024,event_idx=off,tag=" VM_SHARE);
    STRINGS_ADD(argv, "-device", "virtio-balloon-device,free-page-reporting=on");
    if (plan->root_mounts)
        STRINGS_ADD(argv, "-drive", "if=none,id=disk,format=raw,discard=unmap,file=" VM_DISK, "-device",
                    "virtio-blk-device,drive=disk");
}

int machine_start(const struct vm_plan *plan, struct error *err)
{
    int pair[2];
    AUTO_FD int files = start_virtiofsd(plan, err);
    if (files < 0 || capabilities_drop(err) < 0 || filter_apply(err) < 0 || socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    AUTO_STRINGS struct strings argv = {0};
    qemu_command(plan, &argv);
    const struct fd_move moves[] = {
        {STDERR_FILENO, STDOUT_FILENO}, {theirs, FIRST_FD}, {files, FIRST_FD + 1}};
    const struct spawn spawn = {plan->qemu, argv.items, .fds = moves, .fd_count = ARRAY_LENGTH(moves)};
    struct process qemu;
    return process_spawn(&spawn, &qemu, err) < 0 ? -1 : fd_take(&ours);
}
