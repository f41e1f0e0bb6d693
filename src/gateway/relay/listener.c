#include "listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "connection.h"

#include "weir/sys.h"

enum {
    ACCEPTS_A_TURN = 64,
    BACKLOG = 1024,
    OUT_OF_DESCRIPTORS_MS = 100,
    NEARBY_PORTS = 20,
    PORT_TRIES = NEARBY_PORTS + 10,
};

struct listener {
    struct gateway *gateway;
    enum gateway_kind kind;
    uint16_t port;
    struct event *event;
    struct event *rest;
    struct listener *next;
};

static void on_rested(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    const struct listener *listener = context;
    event_add(listener->event, NULL);
}

static void on_connections(evutil_socket_t fd, UNUSED short what, void *context)
{
    const struct listener *listener = context;
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        int client = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (client >= 0) {
            connection_accept(listener->gateway, client, listener->kind, listener->port);
            continue;
        }
        /* The socket stays readable, so going straight on would spin. */
        if (errno != EAGAIN && errno != ECONNABORTED) {
            event_del(listener->event);
            timer_start(listener->rest, OUT_OF_DESCRIPTORS_MS);
        }
        return;
    }
}

void listener_add(struct gateway *gateway, int fd, enum gateway_kind kind, uint16_t port)
{
    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){.gateway = gateway, .kind = kind, .port = port, .next = gateway->listeners};
    listener->event = event_new(gateway->loop, fd, EV_READ | EV_PERSIST, on_connections, listener);
    listener->rest = evtimer_new(gateway->loop, on_rested, listener);
    event_add(listener->event, NULL);
    gateway->listeners = listener;
}

/* A `*port` of 0 becomes the one that the kernel chose. */
static int listen_on(int *inside, const char *loopback, uint16_t *port, struct error *err)
{
    struct address address;
    struct sockaddr_storage place;
    address_parse(loopback, &address);
    socklen_t length = address_to_socket(&address, *port, &place);

    AUTO_FD int fd =
        inside ? fd_take(inside) : socket(place.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&place, length) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, (struct sockaddr *)&place, &length) < 0)
        return error_errno(err, "listening on port %u %s", *port, inside ? "in the session" : "of the host");
    *port = ntohs(((const struct sockaddr_in *)&place)->sin_port);
    return fd_take(&fd);
}

/* Where IPv6 exists, its port must be free too, or "localhost" would lead to two different servers. */
static int listen_on_both(struct gateway *gateway, enum gateway_kind kind, uint16_t port,
                          uint16_t *listen_port, int *inside, struct error *err)
{
    AUTO_FD int v4 = listen_on(inside, "127.0.0.1", listen_port, err);
    if (v4 < 0)
        return -1;
    int v6 = listen_on(inside ? inside + 1 : NULL, "::1", listen_port, err);
    if (v6 < 0 && err->code == EADDRINUSE)
        return -1;
    listener_add(gateway, fd_take(&v4), kind, port);
    if (v6 >= 0)
        listener_add(gateway, v6, kind, port);
    return 0;
}

int listener_forward(struct gateway *gateway, enum gateway_kind kind, uint16_t port, uint16_t *listen_port,
                     int *inside, struct error *err)
{
    unsigned wanted = *listen_port;
    for (unsigned try = 0; try < PORT_TRIES; try++) {
        *listen_port = try < NEARBY_PORTS && wanted + try <= UINT16_MAX ? (uint16_t)(wanted + try) : 0;
        if (listen_on_both(gateway, kind, port, listen_port, inside, err) == 0)
            return 0;
        if (kind != GATEWAY_PUBLISHED || (err->code != EADDRINUSE && err->code != EACCES))
            break;
    }
    return -1;
}

static void free_listener(struct listener **link)
{
    struct listener *listener = *link;
    int fd = event_get_fd(listener->event);
    *link = listener->next;
    event_free(listener->event);
    event_free(listener->rest);
    close(fd);
    free(listener);
}

void listener_remove(struct gateway *gateway, enum gateway_kind kind, uint16_t port)
{
    for (struct listener **link = &gateway->listeners; *link;) {
        if ((*link)->kind == kind && (*link)->port == port)
            free_listener(link);
        else
            link = &(*link)->next;
    }
}

void listeners_free(struct gateway *gateway)
{
    while (gateway->listeners)
        free_listener(&gateway->listeners);
}
