/* Preloaded by checkouts.py. Kills weir's writer just before its Nth change to a folder. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void step(void)
{
    static long taken;
    const char *fatal = getenv("KILL_AT_STEP");
    if (fatal && strcmp(program_invocation_short_name, "weir-writer") == 0 &&
        ++taken == strtol(fatal, NULL, 10))
        raise(SIGKILL);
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

int unlinkat(int fd, const char *name, int flag)
{
    if (strcmp(name, ".weir-draft.tmp") != 0)
        step();
    return REAL(unlinkat)(fd, name, flag);
}
