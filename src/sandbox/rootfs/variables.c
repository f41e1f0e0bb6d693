#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"

static void set_default(struct strings *variables, const char *name, const char *value)
{
    const char *present = strings_variable(variables, name);
    if (!present || !*present)
        strings_set_variable(variables, name, value);
}

static bool is_inherited(const char *assignment)
{
    static const char *const starts[] = {
        "SHELL=", "TERM=", "TZ=", "LANG=", "LANGUAGE=", "LC_", "NO_COLOR=", "EDITOR=", "VISUAL="};
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++)
        if (str_starts_with(assignment, starts[i]))
            return true;
    return false;
}

void variables_inherit(struct rootfs *rootfs)
{
    for (char **assignment = environ; *assignment; assignment++)
        if (is_inherited(*assignment))
            strings_apply_variables(&rootfs->variables, assignment, 1);
    const struct passwd *account = getpwuid(geteuid());
    strings_set_variable(&rootfs->variables, "USER", account ? account->pw_name : "user");
    set_default(&rootfs->variables, "SHELL", account && account->pw_shell[0] ? account->pw_shell : "/bin/sh");
}

void variables_complete(struct rootfs *rootfs)
{
    struct strings *variables = &rootfs->variables;
    AUTO_FREE char *user = str_copy(strings_variable(variables, "USER"));
    strings_set_variable(variables, "LOGNAME", user);
    strings_set_variable(variables, "HOME", rootfs->home);
    set_default(variables, "LANG", "C.UTF-8");

    /* Global installs go to the session's own ~/.local, as system folders are read-only. */
    AUTO_FREE char *local = path_join(rootfs->home, ".local");
    AUTO_FREE char *local_bin = path_join(local, "bin");
    set_default(variables, "NPM_CONFIG_PREFIX", local);

    AUTO_STRINGS struct strings given = {0}, folders = {0};
    set_default(variables, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    strings_split(&given, strings_variable(variables, "PATH"), ":");
    strings_add(&folders, SANDBOX_PROGRAMS);
    if (!strings_contain(&given, local_bin))
        strings_add(&folders, local_bin);
    strings_add_all(&folders, given.items);
    AUTO_FREE char *path = strings_join(&folders, ":");
    strings_set_variable(variables, "PATH", path);
}
