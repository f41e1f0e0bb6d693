/* Preloaded into weir and the git that it runs. Counts their flushes and changes to folders in the file
 * $STEPS, a byte for each, and halts each process that gets to step $HALT_AT or beyond. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void step(void)
{
    const char *path = getenv("STEPS"), *last = getenv("HALT_AT");
    int fd = path && last ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    off_t taken = write(fd, ".", 1) == 1 ? lseek(fd, 0, SEEK_CUR) : 0;
    close(fd);
    while (taken >= strtol(last, NULL, 10))
        pause();
}

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

int rename(const char *old, const char *new)
{
    step();
    return REAL(rename)(old, new);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    step();
    return REAL(renameat)(oldfd, old, newfd, new);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    step();
    return REAL(renameat2)(oldfd, old, newfd, new, flags);
}

int link(const char *from, const char *to)
{
    step();
    return REAL(link)(from, to);
}

int fsync(int fd)
{
    step();
    return REAL(fsync)(fd);
}
