/* Carrying connections and datagrams between the two networks, each in a process of its own. */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine.h"

enum {
    MAX_CARRIERS = 2048,
    BACKLOG = 1024,
    CHUNK_BYTES = 64 << 10,
    REPLY_WAIT_MS = 5000,
    SO_ORIGINAL_DESTINATION = 80, /* its header clashes with the C library's */
};

struct flow {
    int from, to;
    char data[CHUNK_BYTES];
    ssize_t start, end;
    bool over;
};

static struct pollfd wait_of(const struct flow *flow)
{
    return flow->start < flow->end ? (struct pollfd){flow->to, POLLOUT}
                                   : (struct pollfd){flow->over ? -1 : flow->from, POLLIN};
}

/* Returns false when the connection has broken. */
static bool advance(struct flow *flow)
{
    if (flow->start == flow->end) {
        ssize_t length = recv(flow->from, flow->data, sizeof flow->data, MSG_DONTWAIT);
        if (length < 0)
            return errno == EAGAIN;
        flow->start = 0;
        flow->end = length;
        flow->over = length == 0;
        if (flow->over)
            return shutdown(flow->to, SHUT_WR) == 0;
    }
    ssize_t sent = send(flow->to, flow->data + flow->start, (size_t)(flow->end - flow->start),
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    flow->start += sent > 0 ? sent : 0;
    return sent >= 0 || errno == EAGAIN;
}

static void reset(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

static void carry(int one, int other)
{
    struct flow there = {one, other}, back = {other, one};
    setsockopt(one, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(other, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (!there.over || !back.over) {
        struct pollfd waits[] = {wait_of(&there), wait_of(&back)};
        if (poll(waits, ARRAY_LENGTH(waits), -1) < 0 || (waits[0].revents && !advance(&there)) ||
            (waits[1].revents && !advance(&back))) {
            reset(one);
            reset(other);
            return;
        }
    }
}

static int onward_socket(const struct entrance *entrance)
{
    return entrance->outward ? session_socket(entrance->type)
                             : socket(AF_INET, entrance->type | SOCK_CLOEXEC, 0);
}

/* The process takes the container's name before it connects, since the question is asked at once. */
static void carry_outward(int client, const struct sockaddr_in *peer)
{
    struct sockaddr_in wanted;
    AUTO_FREE char *name = container_at(peer->sin_addr);
    int onward = session_socket(SOCK_STREAM);
    if (getsockopt(client, SOL_IP, SO_ORIGINAL_DESTINATION, &wanted, &(socklen_t){sizeof wanted}) < 0 ||
        onward < 0 || dup2(client, STDIN_FILENO) < 0 || dup2(onward, STDOUT_FILENO) < 0)
        return;
    char address[INET_ADDRSTRLEN];
    AUTO_FREE char *destination = str_format(
        "%s=%u", inet_ntop(AF_INET, &wanted.sin_addr, address, sizeof address), ntohs(wanted.sin_port));
    execve(ROOTFS_ENGINE, name ? (char *[]){ENGINE_CARRIER, name, NULL} : (char *[]){"dockerd", NULL},
           (char *[]){destination, NULL});
}

int relay_carrier_main(void)
{
    char *rest = environ[0];
    const char *address = strsep(&rest, "=");
    int64_t port;
    if (!rest || !number_parse(rest, 1, UINT16_MAX, &port))
        return 2;
    const struct sockaddr_in wanted = address_at(address, (uint16_t)port);
    if (connect(STDOUT_FILENO, &wanted, sizeof wanted) < 0)
        reset(STDIN_FILENO);
    else
        carry(STDIN_FILENO, STDOUT_FILENO);
    return 0;
}

static void carry_inward(const struct entrance *entrance, int client)
{
    AUTO_FD int onward = onward_socket(entrance);
    if (connect(onward, &entrance->onward, sizeof entrance->onward) < 0)
        reset(client);
    else
        carry(client, onward);
}

/* Each datagram may have one reply, as a lookup does. */
static void carry_datagram(const struct entrance *entrance, char *data, size_t length,
                           const struct sockaddr_in *peer)
{
    AUTO_FD int onward = onward_socket(entrance);
    ssize_t got = connect(onward, &entrance->onward, sizeof entrance->onward) == 0 &&
                          send(onward, data, length, 0) >= 0 && fd_wait(onward, POLLIN, REPLY_WAIT_MS) > 0
                      ? recv(onward, data, CHUNK_BYTES, 0)
                      : -1;
    if (got >= 0)
        sendto(entrance->socket, data, (size_t)got, 0, peer, sizeof *peer);
}

/* Returns whether a child has taken it. */
static bool take(const struct entrance *entrance)
{
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof peer;
    char data[CHUNK_BYTES];
    bool stream = entrance->type == SOCK_STREAM;
    AUTO_FD int client = stream ? accept4(entrance->socket, &peer, &size, SOCK_CLOEXEC) : -1;
    ssize_t length = stream ? client : recvfrom(entrance->socket, data, sizeof data, 0, &peer, &size);
    pid_t child = length < 0 ? -1 : fork_bound();
    if (child != 0)
        return child > 0;
    if (!stream)
        carry_datagram(entrance, data, (size_t)length, &peer);
    else if (entrance->outward)
        carry_outward(client, &peer);
    else
        carry_inward(entrance, client);
    _exit(0);
}

int entrance_listen(const struct entrance *entrance, struct sockaddr_in address)
{
    bool stream = entrance->type == SOCK_STREAM;
    if (fd_set_nonblocking(entrance->socket, true) < 0 ||
        (stream && setsockopt(entrance->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0) ||
        bind(entrance->socket, &address, sizeof address) < 0)
        return -1;
    return stream ? listen(entrance->socket, BACKLOG) : 0;
}

void relay_serve(const struct entrance *entrances, size_t count, pid_t until_end_of)
{
    sigset_t ends;
    sigemptyset(&ends);
    sigaddset(&ends, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ends, NULL);
    AUTO_FD int signals = signalfd(-1, &ends, SFD_CLOEXEC | SFD_NONBLOCK);
    AUTO_FREE struct pollfd *waits = mem_zeroed(count + 1, sizeof *waits);
    for (int carriers = 0;;) {
        while (read(signals, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)) > 0)
            continue;
        for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) > 0; carriers--)
            if (ended == until_end_of)
                return;
        for (size_t i = 0; i <= count; i++)
            waits[i] = (struct pollfd){i == count                ? signals
                                       : carriers < MAX_CARRIERS ? entrances[i].socket
                                                                 : -1,
                                       POLLIN};
        if (poll(waits, count + 1, -1) < 0 && errno != EINTR)
            return;
        for (size_t i = 0; i < count; i++)
            carriers += waits[i].revents && take(&entrances[i]);
    }
}
