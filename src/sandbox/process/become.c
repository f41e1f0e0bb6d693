/* Becoming root, or another account, inside. See root.h. */
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../rootfs/rootfs.h"
#include "root.h"
#include "stub.h"
#include "weir/sys.h"

/* Packages give their files away, and stop if they cannot. */
int root_pretend_ids(struct error *err)
{
    static const int calls[] = {
#ifdef SYS_chown
        SYS_chown,    SYS_lchown,
#endif
        SYS_fchown,   SYS_fchownat,  SYS_setuid,    SYS_setgid,   SYS_setreuid,
        SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_setgroups};
    if (stub_calls(calls, ARRAY_LENGTH(calls), NULL, 0) < 0)
        return error_errno(err, "cannot load the filter that stands in for other ids");
    return 0;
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
