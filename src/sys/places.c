/* Where the user's files and the installation are. */
#include "weir/sys.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value == '/' ? value : NULL;
}

char *path_home(void)
{
    const char *home = absolute_variable("HOME");
    if (!home) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : "/nonexistent";
    }
    size_t length = strlen(home);
    while (length > 1 && home[length - 1] == '/')
        length--;
    return str_copy_n(home, length);
}

static char *xdg_folder(const char *variable, const char *below_home)
{
    if (absolute_variable(variable))
        return path_join(absolute_variable(variable), "weir");
    AUTO_FREE char *home = path_home();
    return path_join(home, below_home);
}

char *path_state(void)
{
    return xdg_folder("XDG_STATE_HOME", ".local/state/weir");
}

char *path_config(void)
{
    return xdg_folder("XDG_CONFIG_HOME", ".config/weir");
}

char *path_cache(void)
{
    return xdg_folder("XDG_CACHE_HOME", ".cache/weir");
}

char *path_mirrors(void)
{
    AUTO_FREE char *data = xdg_folder("XDG_DATA_HOME", ".local/share/weir");
    return path_join(data, "mirrors");
}

char *path_runtime(void)
{
    /* After `su` the variable often still names the other user's folder. */
    const char *runtime = absolute_variable("XDG_RUNTIME_DIR");
    if (runtime && access(runtime, W_OK) == 0)
        return path_join(runtime, "weir");
    return str_format("/tmp/weir-%u", (unsigned)getuid());
}

/* Programs are in PREFIX/bin or PREFIX/libexec/weir. */
static char *installed_path(const char *relative)
{
    AUTO_FREE char *program = path_read_link(AT_FDCWD, "/proc/self/exe");
    AUTO_FREE char *folder = path_parent(program ? program : "/usr/bin/weir");
    AUTO_FREE char *above = path_parent(folder);
    AUTO_FREE char *prefix = str_ends_with(folder, "/libexec/weir") ? path_parent(above) : str_copy(above);
    return path_join(prefix, relative);
}

char *program_path(void)
{
    return installed_path("bin/weir");
}

char *helper_path(const char *name)
{
    AUTO_FREE char *relative = str_format("libexec/weir/weir-%s", name);
    return installed_path(relative);
}

char *data_path(const char *relative)
{
    AUTO_FREE char *below_prefix = path_join("share/weir", relative);
    return installed_path(below_prefix);
}
