/* Not a program but a library, which is preloaded into the C virtiofsd. That one passes a guest's O_APPEND
 * on, and the host then adds to the file's end what the guest writes back from a mapping. The guest's kernel
 * gives each write its place, so the flag is not needed. */
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...);
int openat64(int dir, const char *path, int flags, unsigned mode);
int open_checked(int dir, const char *path, int flags) __asm__("__openat64_2");

int openat64(int dir, const char *path, int flags, unsigned mode)
{
    return (int)syscall(SYS_openat, dir, path, flags & ~O_APPEND, mode);
}

/* What _FORTIFY_SOURCE makes of a call with no mode. */
int open_checked(int dir, const char *path, int flags)
{
    return openat64(dir, path, flags, 0);
}
