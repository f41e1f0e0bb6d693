#include "weir/sys.h"

#include <errno.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* openat2() gives EAGAIN when a rename races with the lookup. */
enum { OPEN_ATTEMPTS = 64 };

int file_read(int dir, const char *path, size_t limit, struct buffer *out, struct error *err)
{
    /* Looked at first, because merely opening a device can have effects. */
    struct stat status;
    if (fstatat(dir, path, &status, 0) < 0)
        return error_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_coded(err, EINVAL, "%s is not a regular file", path);
    if ((uint64_t)status.st_size > limit)
        return error_coded(err, EFBIG, "%s is larger than the limit of %s", path, size_label(limit).text);

    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_coded(err, EINVAL, "%s is not a regular file", path);
    return fd_read_all(fd, limit, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

int file_replace(int dir, const char *path, struct bytes content, mode_t mode, enum durability durability,
                 struct error *err)
{
    bool flush = durability == DURABLE_ACROSS_POWER_LOSS;
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *word = random_word(10);
    AUTO_FREE char *draft = str_format("%s/.weir-%s.tmp", folder, word);

    AUTO_FD int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_errno(err, "cannot write %s", path);
    if (fd_write_all(fd, content) < 0 || (flush && fsync(fd) < 0) || renameat(dir, draft, dir, path) < 0) {
        error_format_errno(err, "cannot write %s", path);
        unlinkat(dir, draft, 0);
        return -1;
    }
    AUTO_FD int parent = flush ? openat(dir, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (parent >= 0 && fsync(parent) < 0)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

int file_flush(int dir, const char *path, struct error *err)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 || fsync(fd) < 0 ? error_errno(err, "cannot flush %s", path) : 0;
}

int file_open_beneath(int dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    int fd = -1;
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        fd = (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
        if (fd >= 0 || (errno != EAGAIN && errno != EINTR))
            break;
    }
    return fd;
}

int file_lock(int dir, const char *path, bool wait, struct error *err)
{
    AUTO_FD int fd = openat(dir, path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return error_errno(err, "cannot open the lock %s", path);
    struct flock whole = {.l_type = F_WRLCK};
    while (fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &whole) < 0) {
        if (errno == EAGAIN || errno == EACCES)
            return error_coded(err, EAGAIN, "another process holds the lock %s", path);
        if (errno != EINTR)
            return error_errno(err, "cannot lock %s", path);
    }
    return fd_take(&fd);
}

bool file_is_locked(int dir, const char *path)
{
    AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct flock whole = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}
