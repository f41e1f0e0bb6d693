#include "weir/sys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 256 };

union fd_space {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(SOCKET_MAX_FDS * sizeof(int))];
};

int socket_pair(int fds[2], struct error *err)
{
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
        return error_errno(err, "cannot make a socket pair");
    return 0;
}

/* Through /proc, because a socket's address holds only 107 bytes. */
static int address_at(int dir, const char *name, struct sockaddr_un *out, struct error *err)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(out->sun_path, sizeof out->sun_path, "/proc/self/fd/%d/%s", dir, name);
    return (size_t)length < sizeof out->sun_path ? 0 : error_set(err, "the socket name %s is too long", name);
}

int socket_listen_at(int dir, const char *name, struct error *err)
{
    /* Renamed into place, so that whoever sees the name appear can connect. */
    AUTO_FREE char *draft = str_format(".%s", name);
    struct sockaddr_un address;
    if (address_at(dir, draft, &address, err) < 0)
        return -1;
    unlinkat(dir, draft, 0);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, BACKLOG) < 0 ||
        renameat(dir, draft, dir, name) < 0)
        return error_errno(err, "cannot listen on %s", name);
    return fd_take(&fd);
}

int socket_connect_at(int dir, const char *name, struct error *err)
{
    struct sockaddr_un address;
    if (address_at(dir, name, &address, err) < 0)
        return -1;
    /* A listener that is stopped, with a full backlog, must not hang its clients. */
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return error_errno(err, "cannot connect to %s", name);
    return fd_take(&fd);
}

ssize_t socket_send(int socket, struct bytes data, const int *fds, size_t fd_count)
{
    union fd_space space = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){(void *)data.data, data.length}, .msg_iovlen = 1};
    if (fd_count) {
        size_t size = fd_count * sizeof(int);
        space.aligned =
            (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(space.bytes + CMSG_LEN(0), fds, size);
        header.msg_control = &space;
        header.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t socket_receive(int socket, void *out, size_t length, int fds[SOCKET_MAX_FDS], size_t *fd_count)
{
    union fd_space space;
    struct msghdr header = {.msg_iov = &(struct iovec){out, length},
                            .msg_iovlen = 1,
                            .msg_control = &space,
                            .msg_controllen = sizeof space};
    ssize_t got = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* A peer that left something unread is reported first, and what it said before leaving after that. */
    if (got < 0 && errno == ECONNRESET)
        got = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    for (struct cmsghdr *part = got < 0 ? NULL : CMSG_FIRSTHDR(&header); part;
         part = CMSG_NXTHDR(&header, part)) {
        bool rights = part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
        for (size_t at = 0; rights && CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
            if (*fd_count < SOCKET_MAX_FDS)
                fds[(*fd_count)++] = fd;
            else
                fd_close(&fd);
        }
    }
    return got;
}

pid_t socket_peer(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ? 0 : peer.pid;
}

int socket_check_peer(int fd, struct error *err)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0)
        return error_errno(err, "cannot identify the client");
    if (peer.uid != geteuid())
        return error_set(err, "the client belongs to another user");

    AUTO_FREE char *path = str_format("/proc/%d/ns/user", (int)peer.pid);
    struct stat theirs;
    struct stat ours;
    if (stat(path, &theirs) < 0 || stat("/proc/self/ns/user", &ours) < 0)
        return error_errno(err, "cannot identify the client's user namespace");
    if (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino)
        return error_set(err, "the client is in another user namespace, such as a sandbox");
    return 0;
}
