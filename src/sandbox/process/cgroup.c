#include "cgroup.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "family.h"
#include "namespaces.h"
#include "weir/sys.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define NAME_PREFIX "weir-session-"

enum { MEMBERSHIP_MAX_BYTES = 64 << 10 };

static char *own_cgroup(void)
{
    struct error unreadable;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int fd = open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fd_read_all(fd, MEMBERSHIP_MAX_BYTES, &text, &unreadable) < 0)
        return NULL;
    /* Under cgroup v2 the file has this one line. Under v1 other lines would come first. */
    const char *path = str_after(buffer_text(&text), "0::");
    return path ? str_format(CGROUP_ROOT "%.*s", (int)strcspn(path, "\n"), path) : NULL;
}

static bool set(const char *cgroup, const char *name, uint64_t value)
{
    AUTO_FREE char *path = path_join(cgroup, name);
    AUTO_FREE char *text = str_format("%" PRIu64, value);
    return kernel_setting_write(path, text) == 0;
}

/* A keeper that was killed leaves its cgroup behind. Only an empty one can be removed. */
static void remove_abandoned(const char *parent)
{
    struct error unreadable;
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, parent, &names, &unreadable);
    for (size_t i = 0; i < names.count; i++) {
        const char *keeper = str_after(names.items[i], NAME_PREFIX);
        AUTO_FREE char *process = keeper ? path_join("/proc", keeper) : NULL;
        AUTO_FREE char *cgroup = path_join(parent, names.items[i]);
        if (process && !path_exists(AT_FDCWD, process))
            rmdir(cgroup);
    }
}

static char *confine_under(const char *parent, uint64_t memory_bytes, uint64_t processes)
{
    remove_abandoned(parent);
    AUTO_FREE char *cgroup = str_format("%s/" NAME_PREFIX "%d", parent, getpid());
    if (mkdir(cgroup, 0755) < 0)
        return NULL;
    bool held = (!memory_bytes || set(cgroup, "memory.max", memory_bytes)) &&
                (!processes || set(cgroup, "pids.max", processes));
    if (held && memory_bytes)
        set(cgroup, "memory.swap.max", 0);

    AUTO_PIDS struct pids members = {0};
    family_descendants(getpid(), &members);
    for (size_t i = 0; held && i < members.count; i++)
        held = set(cgroup, "cgroup.procs", (uint64_t)members.items[i]);
    if (held)
        return TAKE(cgroup);
    rmdir(cgroup);
    return NULL;
}

char *cgroup_confine(uint64_t memory_bytes, uint64_t processes)
{
    /* A cgroup that holds processes cannot give controllers to a child, so the search starts above it. */
    AUTO_FREE char *place = own_cgroup();
    while (place && str_starts_with(place, CGROUP_ROOT "/")) {
        AUTO_FREE char *child = TAKE(place);
        place = path_parent(child);
        char *cgroup = confine_under(place, memory_bytes, processes);
        if (cgroup)
            return cgroup;
    }
    return NULL;
}
