/* A far session's ports, which lead to this machine's loopback. Only those that the user has named here are
 * served, whatever the far side asks for. Each connection travels as a stream of its own. */
#include "state.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../agent/agent.h"
#include "../network/network.h"

enum { BACKLOG = 1024, NEARBY_PORTS = 20, PORT_TRIES = NEARBY_PORTS + 10, CONNECT_PATIENCE_US = 100 * 1000 };

static socklen_t loopback(bool v6, uint16_t port, struct sockaddr_storage *out)
{
    struct address address;
    address_parse(v6 ? "::1" : "127.0.0.1", &address);
    return address_to_socket(&address, port, out);
}

/* Published ports */

static void on_connection(evutil_socket_t listener, UNUSED short what, void *owner)
{
    const struct published_port *port = owner;
    AUTO_FD int client = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client >= 0)
        remote_tell(port->session, with_fd(MESSAGE(control_carry, port->wanted.inside), &client));
}

/* A `*port` of 0 becomes the one that the kernel chose. */
static int listen_on(bool v6, uint16_t *port)
{
    struct sockaddr_storage place;
    socklen_t length = loopback(v6, *port, &place);
    AUTO_FD int fd = socket(place.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&place, length) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, (struct sockaddr *)&place, &length) < 0)
        return -1;
    *port = ntohs(((const struct sockaddr_in *)&place)->sin_port);
    return fd_take(&fd);
}

/* Where IPv6 exists, its port must be free too, or "localhost" would lead to two different servers. */
static struct published_port *publish(struct session *session, struct port_pair wanted)
{
    for (unsigned try = 0; try < PORT_TRIES; try++) {
        uint16_t number =
            try < NEARBY_PORTS && wanted.host + try <= UINT16_MAX ? (uint16_t)(wanted.host + try) : 0;
        AUTO_FD int v4 = listen_on(false, &number);
        int v6 = v4 < 0 ? -1 : listen_on(true, &number);
        if (v4 < 0 || (v6 < 0 && errno == EADDRINUSE))
            continue;
        struct published_port *port = NEW(struct published_port);
        *port = (struct published_port){session, wanted, number};
        const int fds[] = {fd_take(&v4), v6};
        for (size_t i = 0; i < ARRAY_LENGTH(fds) && fds[i] >= 0; i++)
            event_add(port->listeners[i] =
                          event_new(session->loop, fds[i], EV_READ | EV_PERSIST, on_connection, port),
                      NULL);
        if (number != wanted.host)
            session_tell(session, "port %u is taken on the host, so the session's port %u is at localhost:%u",
                         wanted.host, wanted.inside, number);
        return port;
    }
    session_tell(session, "the session's port %u cannot be published: no port is free here", wanted.inside);
    return NULL;
}

static void unpublish(struct published_port **place)
{
    AUTO_FREE struct published_port *port = TAKE(*place);
    for (size_t i = 0; port && i < ARRAY_LENGTH(port->listeners) && port->listeners[i]; i++) {
        int fd = event_get_fd(port->listeners[i]);
        event_free(port->listeners[i]);
        close(fd);
    }
}

static uint16_t port_here(const struct deputy *deputy, uint16_t inside)
{
    for (size_t i = 0; i < GATEWAY_MAX_FORWARDS; i++)
        if (deputy->ports[i] && deputy->ports[i]->wanted.inside == inside)
            return deputy->ports[i]->port;
    return 0;
}

static bool has_port(const struct port_pairs *pairs, enum gateway_kind kind, uint16_t port)
{
    for (size_t i = 0; i < pairs->count; i++)
        if ((kind == GATEWAY_PUBLISHED ? pairs->items[i].inside : pairs->items[i].host) == port)
            return true;
    return false;
}

void far_ports_follow(struct session *session)
{
    struct deputy *deputy = session->deputy;
    const struct port_pairs *lists[] = {&session->record.options.publish, &session->config->network.publish};
    for (size_t i = 0; i < GATEWAY_MAX_FORWARDS; i++)
        if (deputy->ports[i] && !has_port(lists[0], GATEWAY_PUBLISHED, deputy->ports[i]->wanted.inside) &&
            !has_port(lists[1], GATEWAY_PUBLISHED, deputy->ports[i]->wanted.inside))
            unpublish(&deputy->ports[i]);
    for (size_t list = 0, slot = 0; list < ARRAY_LENGTH(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            while (slot < GATEWAY_MAX_FORWARDS && deputy->ports[slot])
                slot++;
            if (slot < GATEWAY_MAX_FORWARDS && !port_here(deputy, lists[list]->items[i].inside))
                deputy->ports[slot] = publish(session, lists[list]->items[i]);
        }
    }
}

void far_ports_close(struct deputy *deputy)
{
    for (size_t i = 0; i < GATEWAY_MAX_FORWARDS; i++)
        unpublish(&deputy->ports[i]);
}

/* Host ports */

static bool is_host_port(const struct session *session, uint16_t port)
{
    AUTO(gates_wipe) struct lent_gates gates;
    bool named = has_port(&session->record.options.host_ports, GATEWAY_HOST_PORT, port) ||
                 has_port(&session->config->network.host_ports, GATEWAY_HOST_PORT, port);
    gates_lend(session, &gates);
    for (size_t i = 0; i < gates.count; i++)
        named |= gates.items[i].host_port == port;
    return port && named;
}

/* On the loopback, only a server whose backlog is full makes this wait. */
static int connect_here(bool v6, uint16_t port)
{
    struct sockaddr_storage place;
    socklen_t length = loopback(v6, port, &place);
    AUTO_FD int fd = socket(place.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = CONNECT_PATIENCE_US},
                   sizeof(struct timeval)) < 0 ||
        connect(fd, (const struct sockaddr *)&place, length) < 0 || fd_set_nonblocking(fd, true) < 0)
        return -1;
    return fd_take(&fd);
}

void far_ports_dial(struct session *session, const struct carried_connection *wanted)
{
    AUTO_FD int server = -1;
    for (int v6 = 0; v6 <= 1 && server < 0 && wanted->dial && is_host_port(session, wanted->port); v6++)
        server = connect_here(v6, wanted->port);
    remote_tell(session, with_fd(MESSAGE_OF(control_carry, wanted), &server));
}

/* What clients see */

void far_ports_correct(const struct session *session, struct network_status *status)
{
    size_t kept = 0;
    for (size_t i = 0; i < status->forward_count; i++) {
        struct forward forward = status->forwards[i];
        if (forward.kind == GATEWAY_PUBLISHED
                ? (forward.ports.host = port_here(session->deputy, forward.ports.inside)) != 0
                : is_host_port(session, forward.ports.host))
            status->forwards[kept++] = forward;
    }
    status->forward_count = kept;
}

static void on_forwarded(struct session *session, const struct message *request, struct message *reply)
{
    struct forward forward = *(const struct forward *)request->content;
    bool wanted = request->kind == &control_forward;
    struct error err;
    if (network_remember_forward(session, &forward, wanted, &err) < 0)
        session_tell(session, "%s", err.message);
    far_ports_follow(session);
    session_changed(session);
    if (forward.kind == GATEWAY_PUBLISHED)
        forward.ports.host = port_here(session->deputy, forward.ports.inside);
    if (wanted)
        *BODY(reply, control_forward_reply) = forward;
}

int deputy_on_forward(struct session *session, struct request *request, struct error *err)
{
    return passage_send(session, request->caller, message_again(request->message), on_forwarded, err);
}
