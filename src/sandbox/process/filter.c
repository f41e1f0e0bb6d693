#include "filter.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "weir/sys.h"

/* What no build needs, and what has been the way in for many kernel exploits. */
static const int forbidden[] = {
    SCMP_SYS(bpf),         SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd),
    SCMP_SYS(syslog),      SCMP_SYS(kexec_load),      SCMP_SYS(kexec_file_load),
    SCMP_SYS(init_module), SCMP_SYS(finit_module),    SCMP_SYS(delete_module),
    SCMP_SYS(acct),        SCMP_SYS(quotactl),        SCMP_SYS(open_by_handle_at),
};

/* Keyrings are "not there", which container runtimes carry on without. */
static const int absent[] = {SCMP_SYS(add_key), SCMP_SYS(request_key), SCMP_SYS(keyctl)};

static int refuse_when(scmp_filter_ctx filter, int code, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO((unsigned)code), call, 1, &condition);
}

/* The kernel reads only the low half of these arguments, so the high half must not hide a value. */
static struct scmp_arg_cmp low_half_is(unsigned argument, uint32_t value)
{
    return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value);
}

/* Some families, such as vsock, reach past a network namespace. */
static int refuse_socket_families(scmp_filter_ctx filter)
{
    int failed = refuse_when(filter, EAFNOSUPPORT, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (unsigned family = AF_INET + 1; family < AF_NETLINK; family++)
        if (family != AF_INET6)
            failed |= refuse_when(filter, EAFNOSUPPORT, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, family));
    /* io_uring makes sockets out of the filter's sight. Programs fall back when it is "not there". */
    return failed | seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup), 0);
}

static int refuse_user_namespaces(scmp_filter_ctx filter)
{
#ifdef __s390__
    const unsigned clone_flags = 1;
#else
    const unsigned clone_flags = 0;
#endif
    /* clone3 keeps its flags in memory, which a filter cannot read. The C library falls back to clone. */
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) |
           refuse_when(filter, EPERM, SCMP_SYS(clone),
                       SCMP_CMP(clone_flags, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)) |
           refuse_when(filter, EPERM, SCMP_SYS(unshare),
                       SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
}

static int add_rules(scmp_filter_ctx filter, bool nested_namespaces)
{
    int failed = 0;
    /* The same rules hold for 32-bit programs. A call of any other architecture kills its thread. */
    if (seccomp_arch_native() == SCMP_ARCH_X86_64)
        failed |= seccomp_arch_add(filter, SCMP_ARCH_X86);
    if (seccomp_arch_native() == SCMP_ARCH_AARCH64)
        failed |= seccomp_arch_add(filter, SCMP_ARCH_ARM);

    for (size_t i = 0; i < ARRAY_LENGTH(forbidden); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), forbidden[i], 0);
    for (size_t i = 0; i < ARRAY_LENGTH(absent); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0);
    failed |= refuse_when(filter, EPERM, SCMP_SYS(ioctl), low_half_is(1, TIOCSTI));
    failed |= refuse_when(filter, EPERM, SCMP_SYS(ioctl), low_half_is(1, TIOCLINUX));
    failed |= refuse_socket_families(filter);
    return nested_namespaces ? failed : failed | refuse_user_namespaces(filter);
}

int filter_compile(bool nested_namespaces, struct error *err)
{
    AUTO_FD int file = fd_in_memory("weir-seccomp", bytes_of(""), err);
    if (file < 0)
        return -1;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool compiled = filter && add_rules(filter, nested_namespaces) == 0 &&
                    seccomp_export_bpf(filter, file) == 0 && lseek(file, 0, SEEK_SET) == 0;
    seccomp_release(filter);
    return compiled ? fd_take(&file) : error_set(err, "cannot compile the session's seccomp filter");
}

int filter_apply(struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool loaded = filter && add_rules(filter, false) == 0 && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded ? 0 : error_set(err, "cannot apply the session's seccomp filter");
}
