#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_join(const char *parent, const char *child)
{
    if (!*parent || !*child)
        return str_copy(*parent ? parent : child);
    return str_format("%s%s%s", parent, str_ends_with(parent, "/") ? "" : "/", child);
}

char *path_tidy(const char *absolute)
{
    AUTO_STRINGS struct strings names = {0}, kept = {0};
    strings_split(&names, absolute, "/");
    for (size_t i = 0; i < names.count; i++) {
        if (!str_equal(names.items[i], "..") && !str_equal(names.items[i], "."))
            strings_add(&kept, names.items[i]);
        else if (names.items[i][1] && kept.count)
            strings_remove(&kept, kept.count - 1);
    }
    AUTO_FREE char *joined = strings_join(&kept, "/");
    return str_format("/%s", joined);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? str_copy_n(path, slash == path ? 1 : (size_t)(slash - path)) : str_copy(".");
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_exists(int dir, const char *path)
{
    struct stat status;
    return fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool path_is_dir(int dir, const char *path)
{
    struct stat status;
    return fstatat(dir, path, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

const char *path_below(const char *path, const char *parent)
{
    const char *rest = str_after(path, parent);
    if (!rest || !*rest || str_ends_with(parent, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

char *path_find_program(const char *name, const char *search_path)
{
    if (!search_path)
        search_path = getenv("PATH");
    AUTO_STRINGS struct strings folders = {0};
    strings_split(&folders, search_path ? search_path : "/usr/local/bin:/usr/bin:/bin", ":");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *path = path_join(folders.items[i], name);
        if (*path == '/' && access(path, X_OK) == 0 && !path_is_dir(AT_FDCWD, path))
            return TAKE(path);
    }
    return NULL;
}

char *path_read_link(int dir, const char *path)
{
    for (size_t size = 256;; size *= 2) {
        AUTO_FREE char *target = mem_zeroed(size, 1);
        ssize_t length = readlinkat(dir, path, target, size);
        if (length < 0)
            return NULL;
        if ((size_t)length < size)
            return TAKE(target);
    }
}
