/* Becoming root, or another account, inside. See root.h. */
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <unistd.h>

#include "../rootfs/rootfs.h"
#include "root.h"
#include "weir/sys.h"

/* Packages give their files away, and stop if they cannot. */
int root_pretend_ids(struct error *err)
{
    static const int calls[] = {SCMP_SYS(chown),     SCMP_SYS(fchown),   SCMP_SYS(lchown),
                                SCMP_SYS(fchownat),  SCMP_SYS(setuid),   SCMP_SYS(setgid),
                                SCMP_SYS(setreuid),  SCMP_SYS(setregid), SCMP_SYS(setresuid),
                                SCMP_SYS(setresgid), SCMP_SYS(setgroups)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool loaded = filter && seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW) == 0;
    for (size_t i = 0; loaded && i < ARRAY_LENGTH(calls); i++)
        loaded = seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), calls[i], 0) == 0;
    loaded = loaded && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded ? 0 : error_set(err, "cannot load the filter that stands in for other ids");
}

int sandbox_become(uid_t uid, gid_t gid, const gid_t *groups, size_t group_count, struct error *err)
{
    AUTO_FD int namespace = open(ROOTFS_ROOT_NAMESPACE, O_RDONLY | O_CLOEXEC);
    /* The kernel says EINVAL to a process that is in there already. */
    if (namespace < 0 || (setns(namespace, CLONE_NEWUSER) < 0 && errno != EINVAL))
        return error_errno(err, "cannot enter root's namespace");
    if (setgroups(group_count, groups) == 0)
        return setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0
                   ? error_errno(err, "cannot become user %u", uid)
                   : 0;
    if (geteuid() != 0)
        return error_set(err, "only the session's own user can become root");
    if (uid != 0)
        return error_set(
            err,
            "this session has no account but root and yours, since you have no subordinate ids on the host");
    return root_pretend_ids(err);
}
