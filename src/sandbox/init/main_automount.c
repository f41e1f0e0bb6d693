/* Not a program but a library, which init preloads under a gVisor that rejects AT_NO_AUTOMOUNT. Debian 12's
 * does, and `ls -l` and `stat` pass that flag. It links to no C library, and so suits any. */
#include <linux/fcntl.h>
#include <sys/syscall.h>

struct statx;

long syscall(long number, ...);
int statx(int dir, const char *path, int flags, unsigned mask, struct statx *status);

int statx(int dir, const char *path, int flags, unsigned mask, struct statx *status)
{
    return (int)syscall(SYS_statx, dir, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}
