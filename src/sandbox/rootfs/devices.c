/* The host's devices that a session is given, and what it sees of /sys. */
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"

/* Through the host's terminal, the agent could read or type the user's keys. */
static bool is_terminal(const char *real)
{
    const char *number = str_after(real, "/dev/tty");
    return path_below(real, "/dev/pts") || str_equal(real, "/dev/console") || str_equal(real, "/dev/ptmx") ||
           str_starts_with(real, "/dev/vcs") || (number && *number <= '9');
}

static int add_device(struct sandbox_plan *plan, const char *path, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (!real || stat(real, &status) < 0)
        return error_errno(err, "the device %s", path);
    if (!S_ISCHR(status.st_mode) || is_terminal(real))
        return error_coded(err, ENODEV,
                           "%s cannot be let in: only character devices can, and no terminal of the host",
                           path);
    if (plan->devices.count == SANDBOX_MAX_DEVICES)
        return error_set(err, "a session can have %d devices at most", SANDBOX_MAX_DEVICES);
    AUTO_FREE char *tidy = path_tidy(path);
    strings_add_once(&plan->devices, tidy);
    return 0;
}

int sandbox_plan_device(struct sandbox_plan *plan, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_FREE char *real = realpath(path, NULL);
    if (!path_is_dir(AT_FDCWD, path) || str_equal(real, "/dev"))
        return add_device(plan, path, err);
    if (dir_list(AT_FDCWD, path, &names, err) < 0)
        return -1;
    size_t found = 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *entry = path_join(path, names.items[i]);
        if (add_device(plan, entry, err) == 0)
            found++;
        else if (err->code != ENODEV)
            return -1;
    }
    return found ? 0 : error_set(err, "%s holds no device that can be let in", path);
}

/* runc wants to find the cgroups, though it can make none. A child mounts them, since that takes a cgroup
 * namespace, and the keeper must stay in the host's. */
static void mount_cgroups(const char *sysfs)
{
    AUTO_FREE char *place = path_join(sysfs, "fs/cgroup");
    struct process child;
    if (process_fork(NULL, 0, &child, &(struct error){0}) == 0 && child.pid == 0)
        _exit(unshare(CLONE_NEWCGROUP) < 0 ||
              mount("cgroup2", place, "cgroup2", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0);
    process_finish(&child, SANDBOX_REPLY_MS);
}

int sysfs_add(struct rootfs *rootfs, bool whole, struct error *err)
{
    static const char *const parts[] = {"/sys/class/net", "/sys/devices/virtual/net"};
    AUTO_FREE char *place = path_join(rootfs->stage, "sys");
    if (dir_make(AT_FDCWD, place, 0755, err) < 0)
        return -1;
    /* The kernel refuses this where a part of /sys is covered, as in most containers. */
    if (mount("sysfs", place, "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return whole ? error_errno(err, "mounting /sys, which Docker and devices need") : 0;
    if (whole) {
        mount_cgroups(place);
        rootfs_add(rootfs, ROOTFS_READ_ONLY, place, "/sys");
    }
    for (size_t i = 0; !whole && i < ARRAY_LENGTH(parts); i++) {
        AUTO_FREE char *source = str_format("%s%s", rootfs->stage, parts[i]);
        rootfs_add(rootfs, ROOTFS_READ_ONLY, source, parts[i]);
    }
    /* A mount below it would keep containers from mounting a /sys of their own. */
    for (size_t i = 0; whole && i < rootfs->count; i++)
        if (str_starts_with(rootfs->entries[i].target, "/sys/"))
            rootfs_remove(rootfs, i--);
    return 0;
}
