#include "allowlist.h"

#include <linux/landlock.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../rootfs/program.h"
#include "weir/sys.h"

/* LANDLOCK_ACCESS_FS_REFER, which older headers lack. Unless it is granted, no file can change folder. */
#define ACCESS_REFER (1ULL << 13)

static int grant(int ruleset, const char *path, uint64_t access)
{
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = fd};
    return fd < 0 ? -1 : (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* git starts programs from lib/git-core, and gcc from lib/gcc. */
static void allow_helpers(int ruleset, const char *real, const char *name)
{
    static const char *const places[][2] = {
        {"lib", ""}, {"lib", "-core"}, {"libexec", ""}, {"libexec", "-core"}};
    AUTO_FREE char *folder = path_parent(real);
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        AUTO_FREE char *helpers = str_format("%s/../%s/%s%s", folder, places[i][0], name, places[i][1]);
        grant(ruleset, helpers, LANDLOCK_ACCESS_FS_EXECUTE);
    }
}

static void allow(int ruleset, const char *name, int depth)
{
    AUTO_FREE char *home = path_home();
    AUTO_FREE char *expanded = str_starts_with(name, "~/") ? path_join(home, name + 2) : str_copy(name);
    AUTO_FREE char *real = program_locate(expanded);
    if (!real || depth > PROGRAM_MAX_DEPTH)
        return;
    grant(ruleset, real, LANDLOCK_ACCESS_FS_EXECUTE);
    if (!strchr(name, '/'))
        allow_helpers(ruleset, real, name);

    AUTO_NEEDS struct program_needs needs;
    program_needs_read(real, &needs);
    const char *const needed[] = {needs.loader, needs.interpreter, needs.delegate};
    for (size_t i = 0; i < ARRAY_LENGTH(needed); i++)
        if (needed[i])
            allow(ruleset, needed[i], depth + 1);
}

int allowlist_enforce(const struct strings *programs, struct error *err)
{
    if (confine_landlock_version() < 2)
        return error_set(err, "[commands] allow needs Landlock, of Linux 5.19 or later, which this kernel "
                              "does not offer; remove the key, or use sandboxed mode");
    struct landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_ACCESS_FS_EXECUTE | ACCESS_REFER};
    AUTO_FD int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0 || grant(ruleset, "/", ACCESS_REFER) < 0)
        return error_errno(err, "preparing [commands] allow");
    for (size_t i = 0; i < programs->count; i++)
        allow(ruleset, programs->items[i], 0);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return error_errno(err, "enforcing [commands] allow");
    return 0;
}
