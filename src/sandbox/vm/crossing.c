/* Connections across the link. One end accepts, and the other connects to the same address on its side. */
#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "vm.h"

enum { BACKLOG = 1024, ACCEPTS_A_TURN = 64, CONNECT_MS = 100 };

static const char *const loopbacks[] = {"127.0.0.1", "::1"};

void crossing_open(struct crossing *crossing, int link)
{
    fd_set_nonblocking(link, true);
    crossing->streams = (struct streams){link, link, VM_MAX_STREAMS};
}

static int socket_for(const struct address *address, uint16_t port, struct sockaddr_storage *place,
                      socklen_t *length)
{
    *length = address_to_socket(address, port, place);
    return socket(place->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int crossing_listen(struct crossing *crossing, uint16_t port, struct error *err)
{
    if (crossing->entrance_count + ARRAY_LENGTH(loopbacks) > ARRAY_LENGTH(crossing->entrances))
        return error_set(err, "a session can forward at most %d ports", GATEWAY_MAX_FORWARDS);
    for (size_t i = 0; i < ARRAY_LENGTH(loopbacks); i++) {
        struct address address;
        struct sockaddr_storage place;
        socklen_t length;
        address_parse(loopbacks[i], &address);
        AUTO_FD int fd = socket_for(&address, port, &place, &length);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            bind(fd, (struct sockaddr *)&place, length) == 0 && listen(fd, BACKLOG) == 0) {
            crossing->entrances[crossing->entrance_count++] = (struct entrance){fd_take(&fd), port};
        } else if (address_is_v4(&address) || errno == EADDRINUSE) {
            error_format_errno(err, "listening on port %u in the session", port);
            crossing_unlisten(crossing, port);
            return -1;
        }
    }
    return 0;
}

void crossing_unlisten(struct crossing *crossing, uint16_t port)
{
    for (size_t i = crossing->entrance_count; port && i-- > 0;) {
        if (crossing->entrances[i].port != port)
            continue;
        close(crossing->entrances[i].fd);
        crossing->entrances[i] = crossing->entrances[--crossing->entrance_count];
    }
}

/* Every address is local, so the answer comes at once unless the listener's queue is full. */
static int dial(const struct address *address, uint16_t port)
{
    struct sockaddr_storage place;
    socklen_t length;
    AUTO_FD int fd = socket_for(address, port, &place, &length);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&place, length) < 0 && errno != EINPROGRESS))
        return -1;
    struct pollfd wait = {fd, POLLOUT};
    return poll(&wait, 1, CONNECT_MS) > 0 && wait.revents & POLLERR ? -1 : fd_take(&fd);
}

void crossing_connect(struct crossing *crossing, const struct vm_connection *connection)
{
    struct address first, second;
    address_parse(loopbacks[0], &first);
    address_parse(loopbacks[1], &second);
    int fd = dial(&connection->address, connection->port);
    if (fd < 0 && address_equal(&connection->address, &first))
        fd = dial(&second, connection->port);
    if (fd < 0 || !streams_join(&crossing->streams, connection->stream, fd, STREAM_BOTH_WAYS))
        streams_refuse(&crossing->streams, connection->stream);
}

static void admit(struct crossing *crossing, const struct entrance *entrance)
{
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        AUTO_FD int client = accept4(entrance->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        struct sockaddr_in6 wanted = {0}; /* both families keep the port in the same place */
        struct vm_connection connection = {0};
        if (client < 0 || getsockname(client, (struct sockaddr *)&wanted, &(socklen_t){sizeof wanted}) < 0 ||
            !address_from_socket((struct sockaddr *)&wanted, &connection.address))
            return;
        /* Connections must leave room for commands. */
        if (crossing->streams.count >= GATEWAY_MAX_CONNECTIONS ||
            !streams_begin(&crossing->streams, fd_take(&client), STREAM_BOTH_WAYS))
            continue;
        connection.stream = crossing->streams.last_id;
        connection.port = ntohs(wanted.sin6_port);
        streams_tell(&crossing->streams, MESSAGE_OF(vm_connect, &connection));
    }
}

void crossing_turn(struct crossing *crossing, struct pollfd *own, size_t own_count, int timeout_ms)
{
    struct pollfd waits[CROSSING_MAX_OWN_WAITS + ARRAY_LENGTH(crossing->entrances)];
    size_t count = own_count + crossing->entrance_count;
    for (size_t i = 0; i < count; i++)
        waits[i] = i < own_count ? own[i] : (struct pollfd){crossing->entrances[i - own_count].fd, POLLIN};
    streams_turn(&crossing->streams, waits, count, timeout_ms);
    for (size_t i = 0; i < count; i++) {
        if (i < own_count)
            own[i].revents = waits[i].revents;
        else if (waits[i].revents)
            admit(crossing, &crossing->entrances[i - own_count]);
    }
}
