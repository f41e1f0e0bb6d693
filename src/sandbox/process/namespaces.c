#include "namespaces.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "weir/sys.h"

static const struct obstacle {
    const char *setting;
    char value;
    const char *advice;
} obstacles[] = {
    {"/proc/sys/user/max_user_namespaces", '0',
     "user.max_user_namespaces is 0; as root, run: sysctl -w user.max_user_namespaces=15000"},
    {"/proc/sys/user/max_net_namespaces", '0',
     "user.max_net_namespaces is 0; as root, run: sysctl -w user.max_net_namespaces=15000"},
    {"/proc/sys/kernel/unprivileged_userns_clone", '0',
     "kernel.unprivileged_userns_clone is 0; as root, run: sysctl -w kernel.unprivileged_userns_clone=1"},
    {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1',
     "AppArmor restricts them; install weir's package, which has a profile for it, or as root run: "
     "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"},
};

static const char *advice_for(int code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(obstacles); i++) {
        AUTO_FD int fd = open(obstacles[i].setting, O_RDONLY | O_CLOEXEC);
        char value[2];
        if (fd >= 0 && read(fd, value, 2) == 2 && value[0] == obstacles[i].value && value[1] == '\n')
            return obstacles[i].advice;
    }
    if (code == ENOSPC)
        return "their limit is reached; as root, raise the sysctls user.max_user_namespaces and "
               "user.max_net_namespaces";
    return "a container, chroot or security module around weir forbids them; run weir outside it, or allow "
           "them there (Docker: --security-opt seccomp=unconfined)";
}

int kernel_setting_write(const char *path, const char *value)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fd_write_all(fd, bytes_of(value));
}

int namespaces_enter_as(int flags, unsigned uid, unsigned gid, struct error *err)
{
    AUTO_FREE char *users = str_format("%u %u 1\n", uid, geteuid());
    AUTO_FREE char *groups = str_format("%u %u 1\n", gid, getegid());
    if (unshare(CLONE_NEWUSER | flags) < 0 ||
        (kernel_setting_write("/proc/self/setgroups", "deny") < 0 && errno != ENOENT) ||
        kernel_setting_write("/proc/self/uid_map", users) < 0 ||
        kernel_setting_write("/proc/self/gid_map", groups) < 0)
        return error_errno(err, "cannot make user namespaces");
    return 0;
}

int namespaces_enter(int flags, struct error *err)
{
    if (namespaces_enter_as(flags, geteuid(), getegid(), err) == 0)
        return 0;
    return error_set(err, "cannot make user namespaces: %s", advice_for(err->code));
}

int capabilities_drop(struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) < 0 ? error_errno(err, "dropping capabilities") : 0;
}
