#include "weir/sys.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_STEP_BYTES = 64 << 10 };

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_wait(int fd, short poll_events, int timeout_ms)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    struct pollfd entry = {.fd = fd, .events = poll_events};
    for (;;) {
        int ready = poll(&entry, 1, timeout_ms);
        if (ready >= 0 || errno != EINTR)
            return ready;
        if (timeout_ms > 0)
            timeout_ms = clock_ms_until(deadline);
    }
}

int fd_write_all(int fd, struct bytes data)
{
    while (data.length) {
        ssize_t written = write(fd, data.data, data.length);
        if (written >= 0)
            data = bytes_from(data, written);
        else if (errno != EINTR && (errno != EAGAIN || fd_wait(fd, POLLOUT, -1) < 0))
            return -1;
    }
    return 0;
}

int fd_read_all(int fd, size_t limit, struct buffer *out, struct error *err)
{
    for (size_t total = 0; total <= limit;) {
        size_t step = total < READ_STEP_BYTES / 16 ? READ_STEP_BYTES / 16 : READ_STEP_BYTES;
        ssize_t got = read(fd, buffer_reserve(out, step), step);
        if (got == 0)
            return 0;
        if (got > 0) {
            buffer_commit(out, got);
            total += got;
        } else if (errno != EINTR && (errno != EAGAIN || fd_wait(fd, POLLIN, -1) < 0)) {
            return error_errno(err, "cannot read");
        }
    }
    return error_coded(err, EFBIG, "it is larger than the limit of %s", size_label(limit).text);
}

int fd_set_nonblocking(int fd, bool nonblocking)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, nonblocking ? flags | O_NONBLOCK : flags & ~O_NONBLOCK);
}

int fd_in_memory(const char *label, struct bytes content, struct error *err)
{
    AUTO_FD int fd = memfd_create(label, MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, content) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return error_errno(err, "cannot hold %s in memory", label);
    return fd_take(&fd);
}

void fd_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool fd_same_file(int a, int b)
{
    struct stat first;
    struct stat second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int fd_copy(int from, int to, uint64_t limit, uint64_t *bytes, struct error *err)
{
    enum { STEP_BYTES = 256 << 10 };
    AUTO_FREE uint8_t *chunk = mem_zeroed(STEP_BYTES, 1);
    for (ssize_t length; (length = read(from, chunk, STEP_BYTES)) != 0;) {
        if (length < 0 && (errno == EINTR || (errno == EAGAIN && fd_wait(from, POLLIN, -1) > 0)))
            continue;
        if (length < 0 || fd_write_all(to, (struct bytes){chunk, (size_t)length}) < 0)
            return error_errno(err, "copying");
        if ((*bytes += (uint64_t)length) > limit)
            return error_set(err, "a file may have %s at most", size_label(limit).text);
    }
    return 0;
}
