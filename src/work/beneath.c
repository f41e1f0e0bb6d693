#include "beneath.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

int beneath_open_parent(int root, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return file_open_beneath(root, parent, O_RDONLY | O_DIRECTORY, 0);
}

int beneath_make_parent(int root, const char *path, struct error *err)
{
    int fd = beneath_open_parent(root, path);
    if (fd < 0 && errno == ENOENT && strchr(path, '/')) {
        AUTO_FREE char *parent = path_parent(path);
        AUTO_FD int above = beneath_make_parent(root, parent, err);
        if (above < 0)
            return -1;
        if (mkdirat(above, path_base(parent), 0777) == 0 || errno == EEXIST)
            fd = beneath_open_parent(root, path);
    }
    return fd < 0 ? error_errno(err, "cannot make the folder for %s", path) : fd;
}

int beneath_write(int root, const char *path, struct bytes content, struct error *err)
{
    AUTO_FD int parent = beneath_make_parent(root, path, err);
    return parent < 0 ? -1 : file_replace(parent, path_base(path), content, 0666, DURABLE_ACROSS_KILL, err);
}

int beneath_read(int root, const char *path, size_t limit, struct buffer *out, struct error *err)
{
    AUTO_FD int fd = file_open_beneath(root, path, O_RDONLY, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_coded(err, EINVAL, "%s is not a regular file", path);
    if ((uint64_t)status.st_size > limit)
        return error_coded(err, EFBIG, "%s is larger than %s", path, size_label(limit).text);
    return fd_read_all(fd, limit, out, err);
}

int beneath_make_folder(int root, const char *path, struct error *err)
{
    AUTO_FREE char *inside = path_join(path, "file");
    AUTO_FD int folder = beneath_make_parent(root, inside, err);
    return folder < 0 ? -1 : 0;
}

int work_make_folder(const char *session_dir, const char *path, struct error *err)
{
    AUTO_FREE char *tree = work_tree_path(session_dir);
    AUTO_FD int root = dir_open(AT_FDCWD, tree, err);
    return root < 0 ? -1 : beneath_make_folder(root, path, err);
}
