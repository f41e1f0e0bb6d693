#include "stub.h"

#include <errno.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

enum { MAX_CALLS = 32, OTHER_STEPS = 9, IS_LITTLE_ENDIAN = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ };

/* The linker's name for this program's own ELF header. */
extern const ElfW(Ehdr) __ehdr_start; /* NOLINT(bugprone-reserved-identifier) */

/* The kernel names an architecture by its ELF machine, its width and its byte order. */
static uint32_t own_architecture(void)
{
    return __ehdr_start.e_machine | (sizeof(long) == 8 ? __AUDIT_ARCH_64BIT : 0) |
           (IS_LITTLE_ENDIAN ? __AUDIT_ARCH_LE : 0);
}

static struct sock_filter load(uint32_t offset)
{
    return (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
}

static struct sock_filter skip_if_equal(uint32_t value, size_t steps)
{
    return (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, (uint8_t)steps, 0);
}

static struct sock_filter finish(uint32_t action)
{
    return (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
}

int stub_calls(const int *calls, size_t count, const uint32_t *first_argument, int code)
{
    if (count > MAX_CALLS) {
        errno = E2BIG;
        return -1;
    }
    struct sock_filter steps[MAX_CALLS + OTHER_STEPS];
    struct sock_filter *next = steps;
    *next++ = load(offsetof(struct seccomp_data, arch));
    *next++ = skip_if_equal(own_architecture(), 1);
    *next++ = finish(SECCOMP_RET_ALLOW);

    *next++ = load(offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < count; i++)
        *next++ = skip_if_equal((uint32_t)calls[i], count - i);
    *next++ = finish(SECCOMP_RET_ALLOW);

    if (first_argument) {
        *next++ = load(offsetof(struct seccomp_data, args) + (IS_LITTLE_ENDIAN ? 0 : sizeof(uint32_t)));
        *next++ = skip_if_equal(*first_argument, 1);
        *next++ = finish(SECCOMP_RET_ALLOW);
    }
    *next++ = finish(SECCOMP_RET_ERRNO | (uint32_t)code);

    const struct sock_fprog program = {(unsigned short)(next - steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -1
                                                      : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}
