#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"

/* What is in the way may be the agent's work, so it is kept. */
static int move_aside(int dir, const char *name, struct error *err)
{
    AUTO_FREE char *word = random_word(6);
    AUTO_FREE char *aside = str_format("%.200s.moved-%s", name, word);
    if (renameat(dir, name, dir, aside) < 0)
        return error_errno(err, "moving '%s' out of the way", name);
    return 0;
}

int mount_point_open(int dir, const char *name, bool folder, struct error *err)
{
    struct stat status;
    bool exists = fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    bool fits = exists && !S_ISLNK(status.st_mode) && S_ISDIR(status.st_mode) == folder;
    if (exists && !fits && move_aside(dir, name, err) < 0)
        return -1;
    if (!fits && (folder ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0644, 0)) < 0 &&
        errno != EEXIST)
        return error_errno(err, "making '%s'", name);
    AUTO_FD int entry = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | (folder ? O_DIRECTORY : 0));
    if (entry < 0)
        return error_errno(err, "opening '%s'", name);
    /* The runtime has no privilege to pass through a folder that the agent has shut. */
    if (fits && folder && !(status.st_mode & S_IXUSR) &&
        fchmodat(entry, ".", (status.st_mode & 07777) | S_IRWXU, 0) < 0)
        return error_errno(err, "opening up '%s'", name);
    return fd_take(&entry);
}

/* Returns the folder that holds the last part of `path`. */
static int make_parents(const char *root, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings parts = {0};
    strings_add(&parts, ".");
    strings_split(&parts, path, "/");
    AUTO_FD int dir = dir_open(AT_FDCWD, root, err);
    for (size_t i = 0; dir >= 0 && i + 1 < parts.count; i++) {
        AUTO_FD int above = fd_take(&dir);
        dir = mount_point_open(above, parts.items[i], true, err);
    }
    return fd_take(&dir);
}

int mount_point_make(const char *root, const char *path, bool folder, struct error *err)
{
    AUTO_FD int dir = make_parents(root, path, err);
    AUTO_FD int entry = dir < 0 ? -1 : mount_point_open(dir, path_base(path), folder, err);
    return entry < 0 ? -1 : 0;
}

int mount_point_clear(int dir, const char *name, struct error *err)
{
    AUTO_FREE char *old_link = path_read_link(dir, name);
    if (old_link && unlinkat(dir, name, 0) == 0)
        return 0;
    return path_exists(dir, name) ? move_aside(dir, name, err) : 0;
}
