/* The guest's own mounts and settings, and the care that they need. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../process/namespaces.h"
#include "guest.h"

#define CGROUPS "/sys/fs/cgroup"
#define CACHED_FILES "/sys/kernel/slab/fuse_inode/objects"

enum {
    DEVICE_TRIES = 2000,
    DEVICE_WAIT_US = 5000,
    MAX_DESCRIPTORS = 1 << 20,
    /* More files than any guest can look up in a second. */
    LOOKUPS_A_SECOND = 200 * 1000,
    EMULATED_LOOKUPS_A_SECOND = 50 * 1000,
};

static int mount_own(struct error *err)
{
    static const char *const mounts[][2] = {
        {"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"tmpfs", "/tmp"}};
    for (size_t i = 0; i < ARRAY_LENGTH(mounts); i++)
        if (mount(mounts[i][0], mounts[i][1], mounts[i][0], MS_NOSUID, NULL) < 0)
            return error_errno(err, "mounting the guest's %s", mounts[i][1]);
    return 0;
}

static void apply_settings(void)
{
    static const char *const settings[][2] = {
        {"/proc/sys/kernel/modprobe", GUEST_KERNEL "/modprobe"},
        /* What a program changes in a mapped file reaches the host within about two seconds. */
        {"/proc/sys/vm/dirty_expire_centisecs", "100"},
        {"/proc/sys/vm/dirty_writeback_centisecs", "100"},
        {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0"},
        {"/proc/sys/kernel/unprivileged_userns_clone", "1"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++)
        kernel_setting_write(settings[i][0], settings[i][1]);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS});
}

/* Each of the host's mounts becomes one here when it is first entered. If two mount namespaces did that
 * apart, they would share neither caches nor locks. */
static void enter_mounts(const struct vm_plan *plan)
{
    for (size_t i = 0; i < plan->mounts.count; i++) {
        AUTO_FREE char *path = str_format(GUEST_ROOTFS "%s", plan->mounts.items[i]);
        AUTO_FD int folder UNUSED = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
}

static int mount_disk(const struct vm_plan *plan, struct error *err)
{
    struct process modprobe;
    if (process_spawn(&(struct spawn){GUEST_KERNEL "/modprobe", (char *[]){"modprobe", "virtio_blk", NULL},
                                      (char *[]){"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL}},
                      &modprobe, err) < 0)
        return -1;
    process_finish(&modprobe, SANDBOX_REPLY_MS);
    if (mkdir(GUEST_DISK, 0755) < 0 ||
        mount("/dev/vda", GUEST_DISK, "ext4", MS_NOSUID | MS_NODEV, "discard,noinit_itable") < 0 ||
        chown(GUEST_DISK, plan->uid, plan->gid) < 0)
        return error_errno(err, "mounting the guest's disk");
    return 0;
}

/* As systemd does for a user, so that [limits] are kept as they are on such a host. */
static int delegate_cgroup(const struct vm_plan *plan, struct error *err)
{
    if (mount("cgroup2", CGROUPS, "cgroup2", MS_NOSUID | MS_NODEV, NULL) < 0 ||
        kernel_setting_write(CGROUPS "/cgroup.subtree_control", "+memory +pids") < 0 ||
        mkdir(CGROUPS "/user", 0755) < 0 ||
        kernel_setting_write(CGROUPS "/user/cgroup.subtree_control", "+memory +pids") < 0 ||
        mkdir(CGROUPS "/user/weir", 0755) < 0 ||
        kernel_setting_write(CGROUPS "/user/weir/cgroup.procs", "0") < 0 ||
        chown(CGROUPS "/user", plan->uid, plan->gid) < 0 ||
        chown(CGROUPS "/user/cgroup.procs", plan->uid, plan->gid) < 0)
        return error_errno(err, "making the guest's cgroup for [limits]");
    return 0;
}

int guest_system_prepare(const struct vm_plan *plan, struct error *err)
{
    if (mount_own(err) < 0)
        return -1;
    apply_settings();
    enter_mounts(plan);
    return (plan->root_mounts && mount_disk(plan, err) < 0) ||
                   (plan->limited && delegate_cgroup(plan, err) < 0)
               ? -1
               : 0;
}

/* The port appears a moment after its driver has loaded. */
int guest_open_link(struct error *err)
{
    for (int tries = 0; tries < DEVICE_TRIES; tries++) {
        AUTO_STRINGS struct strings ports = {0};
        if (dir_list(AT_FDCWD, "/sys/class/virtio-ports", &ports, err) < 0)
            return -1;
        AUTO_FREE char *path = ports.count ? path_join("/dev", ports.items[0]) : NULL;
        AUTO_FD int link = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
        struct pollfd wait = {link, POLLOUT};
        if (link >= 0 && poll(&wait, 1, 0) > 0 && !(wait.revents & POLLHUP))
            return fd_take(&link);
        usleep(DEVICE_WAIT_US);
    }
    return error_set(err, "the guest has no port to the host");
}

int guest_set_clock(const struct vm_clock *clock, struct error *err)
{
    const struct timespec now = {clock->unix_ms / 1000, clock->unix_ms % 1000 * 1000 * 1000};
    return clock_settime(CLOCK_REALTIME, &now) < 0 ? error_errno(err, "setting the guest's clock") : 0;
}

static uint64_t read_count(int file)
{
    char text[64] = {0};
    return pread(file, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 10) : UINT64_MAX;
}

/* virtiofsd holds a descriptor for each file that the guest remembers. So the guest forgets them at half the
 * limit, and looks again before another quarter could be used up. Nothing may hold this up: it runs ahead of
 * every program, and looks up no path, since even the way to /proc leads through virtiofsd. */
int guest_system_tend(const struct vm_plan *plan, const struct process *keeper, int socket, struct error *err)
{
    uint64_t rate = plan->settings.emulated ? EMULATED_LOOKUPS_A_SECOND : LOOKUPS_A_SECOND;
    int interval_ms = (int)(plan->descriptors / 4 * 1000 / rate) + 1;
    AUTO_FD int count = open(CACHED_FILES, O_RDONLY | O_CLOEXEC);
    AUTO_FD int forget = count < 0 ? -1 : open("/proc/sys/vm/drop_caches", O_WRONLY | O_CLOEXEC);
    if (forget < 0 || sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) < 0)
        return error_errno(err, "watching the guest's " CACHED_FILES);
    struct pollfd waits[] = {{keeper->pidfd, POLLIN}, {socket, POLLIN}};
    while (poll(waits, ARRAY_LENGTH(waits), interval_ms) >= 0 && !waits[0].revents) {
        struct vm_clock clock;
        if (waits[1].revents && read(socket, &clock, sizeof clock) != sizeof clock)
            waits[1].fd = -1;
        else if (waits[1].revents && guest_set_clock(&clock, err) < 0)
            return -1;
        if (read_count(count) > plan->descriptors / 2 && pwrite(forget, "2", 1, 0) < 0)
            return error_errno(err, "making the guest forget its files");
    }
    return 0;
}
