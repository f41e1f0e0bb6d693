/* The last step before runsc, inside bubblewrap. It spares runsc three kinds of waiting, each of which
 * takes 10 ms or more, and gives it nothing that it would not have taken itself. */
#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../process/namespaces.h"
#include "../process/stub.h"
#include "rows.h"
#include "weir/sys.h"

enum { RUNSC_LOWEST_LIMIT = 512, HIGH_DESCRIPTOR = 1023 };

/* Each of runsc's processes registers for a memory barrier, which is slow. Only its KVM platform needs that,
 * so the call is made to fail. */
static int refuse_barrier_registration(struct error *err)
{
    const uint32_t command = MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED;
    if (stub_calls((const int[]){SYS_membarrier}, 1, &command, EINVAL) < 0)
        return error_errno(err, "cannot apply a seccomp filter");
    return 0;
}

/* Once a process has threads, its table of descriptors grows only with a wait. An inherited one keeps the
 * size that its highest descriptor needs. */
static int widen_descriptors(struct error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_errno(err, "reading the limit on open files");
    if (limit.rlim_max < RUNSC_LOWEST_LIMIT)
        return error_set(err, "it needs %d open files, and `ulimit -Hn` allows %ju", RUNSC_LOWEST_LIMIT,
                         (uintmax_t)limit.rlim_max);
    AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null < 0 ||
        dup2(null, limit.rlim_cur > HIGH_DESCRIPTOR ? HIGH_DESCRIPTOR : (int)limit.rlim_cur - 1) < 0)
        return error_errno(err, "opening /dev/null");
    return 0;
}

int gvisor_start(char *const *argv, struct error *err)
{
    /* Without these namespaces, runsc would make just the same ones and then start itself again. */
    if (namespaces_enter_as(CLONE_NEWNS, 0, 0, err) < 0 || refuse_barrier_registration(err) < 0 ||
        widen_descriptors(err) < 0)
        return -1;
    execv(argv[0], argv);
    return error_errno(err, "cannot run runsc");
}
