#include "orders.h"

#include <string.h>

#include "http/fetch.h"
#include "http/gate.h"
#include "relay/connection.h"
#include "relay/inside.h"
#include "relay/listener.h"
#include "relay/tls.h"
#include "resolver.h"
#include "weir/sys.h"

static void on_socket(struct gateway *gateway, struct message *message)
{
    enum socket_role role = BODY(message, order_socket)->role;
    int *kept[] = {[SOCKET_ANSWERS] = &gateway->answers,
                   [SOCKET_DIAG] = &gateway->diag.fd,
                   [SOCKET_FACTORY] = &gateway->factory};
    if (message->fd_count != 1)
        return;
    if (role == SOCKET_TCP)
        listener_add(gateway, fd_take(&message->fds[0]), GATEWAY_OUTBOUND, 0);
    else if (role == SOCKET_DNS)
        resolver_listen(gateway->resolver, fd_take(&message->fds[0]));
    else
        *kept[role] = fd_take(&message->fds[0]);
}

static void on_settings(struct gateway *gateway, struct message *message)
{
    gateway->upload_step = BODY(message, order_settings)->upload_step;
}

static void on_verdict(struct gateway *gateway, struct message *message)
{
    const struct connection_verdict *verdict = BODY(message, order_verdict);
    struct connection *connection = connection_find(gateway, verdict->id);
    if (connection)
        verdict_apply(connection, verdict);
}

static void on_held(struct gateway *gateway, struct message *message)
{
    struct connection *connection = connection_find(gateway, BODY(message, order_held)->id);
    if (connection)
        verdict_hold(connection);
}

static void on_close(struct gateway *gateway, struct message *message)
{
    struct connection *connection = connection_find(gateway, BODY(message, order_close)->id);
    if (connection)
        connection_abort(connection);
}

static void on_lookup(struct gateway *gateway, struct message *message)
{
    const struct lookup_verdict *verdict = BODY(message, order_lookup);
    resolver_decide(gateway->resolver, verdict->id, verdict->allow);
}

static void on_upload(struct gateway *gateway, struct message *message)
{
    const char *name = BODY(message, order_upload)->host;
    struct host host;
    struct site *site = host_from_wire(name, strlen(name), &host) ? sites_find(gateway->sites, &host) : NULL;
    if (!site)
        return;
    site->stopped = false;
    connections_wake(gateway, site);
}

static void on_gate(struct gateway *gateway, struct message *message)
{
    gates_add(&gateway->gates, BODY(message, order_gate));
}

static void on_secret(struct gateway *gateway, struct message *message)
{
    const struct gate_secret *secret = BODY(message, order_secret);
    gates_set_secret(gateway->gates, secret->gate, secret->secret);
}

static void on_servers(struct gateway *gateway, UNUSED struct message *message)
{
    struct listening_ports ports = {0};
    diag_listening_ports(&gateway->diag, &ports);
    channel_send(gateway->supervisor, MESSAGE_OF(report_servers, &ports));
}

static void on_unforward(struct gateway *gateway, struct message *message)
{
    const struct forwarding *forwarding = BODY(message, order_unforward);
    listener_remove(gateway, forwarding->kind, forwarding->port);
}

/* Answers a call, with its reply or a failure. */
static void reply(const struct gateway *gateway, int64_t call, struct outgoing answer)
{
    if (gateway->answers < 0)
        channel_send(gateway->supervisor, for_call(answer, call));
    else
        message_send(gateway->answers, for_call(answer, call), &(struct error){0});
}

static void on_pause(struct gateway *gateway, struct message *message)
{
    gateway->paused = BODY(message, order_pause)->paused;
    connections_wake(gateway, NULL);
    reply(gateway, message->call, MESSAGE(order_pause_reply));
}

static void on_client(struct gateway *gateway, struct message *message)
{
    const struct connection *connection = connection_find(gateway, BODY(message, order_client)->id);
    reply(gateway, message->call, MESSAGE(order_client_reply, connection ? connection->client_inode : 0));
}

static void on_authority(struct gateway *gateway, struct message *message)
{
    struct error err;
    AUTO_FREE char *certificate = tls_authority(gateway, &err);
    reply(gateway, message->call, certificate ? MESSAGE(order_authority_reply, certificate) : FAILURE(&err));
}

static void on_fetch(struct gateway *gateway, struct message *message)
{
    fetch_start(gateway, BODY(message, order_fetch), message->call);
}

struct pending_forward {
    int64_t call;
    struct forwarding wanted;
};

static void start_forwards(struct gateway *gateway)
{
    size_t done = 0;
    for (; done < gateway->forward_count; done++) {
        struct forwarding *wanted = &gateway->forwards[done].wanted;
        bool listens_inside = wanted->kind == GATEWAY_HOST_PORT;
        int inside[2] = {-1, -1};
        struct error err;
        if (listens_inside && !inside_take(gateway, inside))
            break;
        int result = gateway->carried && !listens_inside
                         ? 0
                         : listener_forward(gateway, wanted->kind, wanted->port, &wanted->listen_port,
                                            listens_inside ? inside : NULL, &err);
        fd_close(&inside[1]);
        reply(gateway, gateway->forwards[done].call,
              result < 0 ? FAILURE(&err) : MESSAGE(order_forward_reply, wanted->listen_port));
    }
    gateway->forward_count -= done;
    if (done)
        memmove(gateway->forwards, gateway->forwards + done,
                gateway->forward_count * sizeof *gateway->forwards);
}

void orders_on_sockets(struct gateway *gateway)
{
    start_forwards(gateway);
    connections_wake(gateway, NULL);
}

static void on_forward(struct gateway *gateway, struct message *message)
{
    *ARRAY_PUSH(gateway->forwards, gateway->forward_count) =
        (struct pending_forward){message->call, *BODY(message, order_forward)};
    start_forwards(gateway);
}

static void on_carry(struct gateway *gateway, struct message *message)
{
    const struct carried_connection *carried = BODY(message, order_carry);
    struct connection *waiting = connection_find(gateway, carried->dial);
    AUTO_FD int fd = message->fd_count ? fd_take(&message->fds[0]) : -1;
    fd_set_nonblocking(fd, true);
    if (carried->dial && waiting)
        dial_carry(waiting, fd_take(&fd));
    else if (!carried->dial && fd >= 0)
        connection_accept(gateway, fd_take(&fd), GATEWAY_PUBLISHED, carried->port);
}

static const struct {
    const struct message_kind *kind;
    void (*obey)(struct gateway *gateway, struct message *message);
} orders[] = {
    {&order_verdict, on_verdict}, {&order_held, on_held},           {&order_close, on_close},
    {&order_lookup, on_lookup},   {&order_upload, on_upload},       {&order_servers, on_servers},
    {&order_socket, on_socket},   {&order_settings, on_settings},   {&order_gate, on_gate},
    {&order_secret, on_secret},   {&order_pause, on_pause},         {&order_authority, on_authority},
    {&order_forward, on_forward}, {&order_unforward, on_unforward}, {&order_client, on_client},
    {&order_fetch, on_fetch},     {&order_carry, on_carry},
};

void orders_obey(struct gateway *gateway, struct message *message)
{
    for (size_t i = 0; i < ARRAY_LENGTH(orders); i++) {
        if (orders[i].kind == message->kind) {
            orders[i].obey(gateway, message);
            return;
        }
    }
}
