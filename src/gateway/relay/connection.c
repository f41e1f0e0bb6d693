#include "connection.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "meter.h"
#include "weir/parse/dns.h"
#include "weir/sandbox.h"
#include "weir/sys.h"

enum {
    STEPS_A_TURN = 8, /* so that one download cannot starve the rest */
    RESERVED_DESCRIPTORS = 256,
    SWEEP_SECONDS = 5,
    STALLED_SWEEPS = 6, /* after which a connection whose client has left is ended; one, at the limit */
};

void connection_close(struct connection *connection)
{
    struct gateway *gateway = connection->gateway;
    gateway->phases->release(connection);
    stream_close(&connection->client);
    stream_close(&connection->server);
    meter_close(connection);

    gateway->connections[connection->id % GATEWAY_MAX_CONNECTIONS] = NULL;
    while (gateway->slots_used > 0 && !gateway->connections[gateway->slots_used - 1])
        gateway->slots_used--;
    event_free(connection->timer);
    dial_free(connection->dial);
    strings_release(&connection->gates);
    buffer_release(&connection->passed);
    free(connection->reason);
    free(connection->path);
    free(connection);
}

void connection_abort(struct connection *connection)
{
    stream_abort(&connection->client);
    stream_abort(&connection->server);
    connection_close(connection);
}

void connection_run(struct connection *connection)
{
    struct gateway *gateway = connection->gateway;
    enum step step = STEP_MOVED;
    connection->awake = false;
    for (int turn = 0; turn < STEPS_A_TURN && step == STEP_MOVED; turn++) {
        if (gateway->paused || (connection->site && connection->site->stopped))
            return;
        bool pumped = gateway->phases->pump(connection);
        step = gateway->phases->steps[connection->phase](connection);
        step = step == STEP_BLOCKED ? step_of(pumped) : step;
        meter_upload(connection);
    }
    if (step == STEP_FINISHED) {
        connection_close(connection);
        return;
    }

    if (step == STEP_MOVED) {
        connection_wake(connection);
    } else {
        stream_rest(&connection->client);
        stream_rest(&connection->server);
    }
    meter_traffic(connection);
}

void connection_wake(struct connection *connection)
{
    connection->awake = true;
    timer_start(connection->gateway->wake, 0);
}

void connections_wake(struct gateway *gateway, const struct site *site)
{
    for (size_t slot = 0; slot < gateway->slots_used; slot++) {
        struct connection *connection = gateway->connections[slot];
        if (connection && (!site || connection->site == site || connection->awaited == site))
            connection_wake(connection);
    }
}

static void on_wake(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct gateway *gateway = context;
    for (size_t slot = 0; slot < gateway->slots_used; slot++)
        if (gateway->connections[slot] && gateway->connections[slot]->awake)
            connection_run(gateway->connections[slot]);
}

static void on_ready(void *connection)
{
    connection_run(connection);
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct connection *connection = context;
    connection->late = true;
    connection_run(connection);
}

enum step connection_enter(struct connection *connection, enum phase phase)
{
    connection->phase = phase;
    connection->late = false;
    evtimer_del(connection->timer);
    return STEP_MOVED;
}

void connection_set_deadline(struct connection *connection, int64_t ms)
{
    connection->late = false;
    timer_start(connection->timer, ms);
}

void connection_open_server(struct connection *connection, int fd)
{
    struct gateway *gateway = connection->gateway;
    stream_open(&connection->server, fd, gateway->loop, &gateway->pipes, on_ready, connection);
}

void connection_wrap_server(struct connection *connection, struct stream *outer, struct stream *inner)
{
    struct event_base *loop = connection->gateway->loop;
    stream_move(outer, &connection->server);
    stream_open_in_memory(&connection->server, loop, on_ready, connection);
    stream_open_in_memory(inner, loop, on_ready, connection);
    stream_join(&connection->server, inner);
}

bool connection_client_has_left(struct connection *connection)
{
    if (connection->client.fd < 0)
        return !connection->client.twin;
    return diag_client_has_left(&connection->gateway->diag, &connection->peer, &connection->local);
}

bool connection_is_on_web_port(const struct connection *connection)
{
    return connection->target.port == PORT_HTTP || connection->target.port == PORT_HTTPS;
}

bool connection_needs_http(const struct connection *connection)
{
    return connection->inspect || (connection->proxy && !connection->proxy->tunnels);
}

struct connection *connection_find(const struct gateway *gateway, int64_t id)
{
    struct connection *connection = id < 0 ? NULL : gateway->connections[id % GATEWAY_MAX_CONNECTIONS];
    return connection && connection->id == id ? connection : NULL;
}

/* A client that has closed its socket looks like one that has only finished sending. The session's kernel can
 * tell them apart. For a client that it does not show, keep-alive probes do, about a minute later. */
static bool client_is_gone(struct connection *connection)
{
    struct tcp_info state = {0};
    int fd = connection->client.fd;
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){SWEEP_SECONDS * STALLED_SWEEPS}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof state});
    return state.tcpi_state == TCP_CLOSE ||
           (connection->kind != GATEWAY_PUBLISHED && connection_client_has_left(connection));
}

/* What a client sent before it left is still delivered, for as long as its server takes some of it. */
static void reap_if_stalled(struct connection *connection, unsigned sweeps)
{
    uint64_t moved = connection->client.written + connection->server.written;
    bool held_back = connection->gateway->paused || (connection->site && connection->site->stopped);
    bool stalled = stream_is_open(&connection->server) && !held_back && moved == connection->moved;
    connection->moved = moved;
    connection->stalled_sweeps = stalled ? connection->stalled_sweeps + 1 : 0;
    if (connection->stalled_sweeps < sweeps || !client_is_gone(connection))
        return;
    if (connection->server.shut)
        connection_close(connection);
    else
        connection_abort(connection); /* so that a cut upload does not look whole */
}

static void on_sweep(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct gateway *gateway = context;
    for (size_t slot = 0; slot < gateway->slots_used; slot++)
        if (gateway->connections[slot])
            reap_if_stalled(gateway->connections[slot], gateway->crowded ? 1 : STALLED_SWEEPS);
    gateway->crowded &= gateway->slots_used == gateway->connection_limit;
    if (gateway->slots_used)
        timer_start(gateway->sweep, SWEEP_SECONDS * 1000L);
}

/* False for a connection that was made to the listener itself, or to an address that no lookup gave. */
static bool find_target(struct connection *connection)
{
    const struct sockaddr *local = (const struct sockaddr *)&connection->local;
    struct address address;
    if (!address_from_socket(local, &address))
        return false;
    connection->target.port = ntohs(((const struct sockaddr_in *)local)->sin_port);
    if (connection->target.port == DNS_PORT)
        return true;

    if (address_is_synthetic(&address)) {
        const struct site *site = sites_at(connection->gateway->sites, &address);
        if (site)
            connection->target.host = site->host;
        return site != NULL;
    }
    struct address own;
    address_parse(SANDBOX_ADDRESS_6, &own);
    host_from_address(&address, &connection->target.host);
    return address_classify(&address) != ADDRESS_LOOPBACK && !address_equal(&address, &own);
}

static struct connection *new_connection(struct gateway *gateway)
{
    size_t slot = 0;
    while (slot < gateway->connection_limit &&
           (gateway->connections[slot] || meter_holds_slot(gateway->meter, slot)))
        slot++;
    if (slot == gateway->connection_limit) {
        gateway->crowded = true;
        meter_overflow(gateway->meter);
        return NULL;
    }

    struct connection *connection = gateway->connections[slot] = NEW(struct connection);
    if (slot >= gateway->slots_used)
        gateway->slots_used = slot + 1;
    connection->gateway = gateway;
    connection->id = ++gateway->connections_made * GATEWAY_MAX_CONNECTIONS + (int64_t)slot;
    connection->timer = evtimer_new(gateway->loop, on_deadline, connection);
    connection->client.fd = connection->server.fd = -1;
    if (!evtimer_pending(gateway->sweep, NULL))
        timer_start(gateway->sweep, SWEEP_SECONDS * 1000L);
    return connection;
}

struct connection *connection_open_inner(struct gateway *gateway, const struct target *target, bool secure,
                                         struct stream *client)
{
    struct connection *connection = new_connection(gateway);
    if (!connection)
        return NULL;
    connection->target = *target;
    connection->secure = secure;
    connection->inspect = true;
    stream_open_in_memory(&connection->client, gateway->loop, on_ready, connection);
    stream_join(&connection->client, client);
    return connection;
}

struct connection *connection_open_lane(const struct connection *parent, struct stream *client)
{
    struct connection *lane = connection_open_inner(parent->gateway, &parent->target, true, client);
    if (!lane)
        return NULL;
    lane->is_lane = lane->known = lane->resolved = true;
    lane->client_inode = parent->client_inode;
    lane->site = parent->site;
    lane->addresses = parent->addresses;
    lane->proxy = parent->proxy;
    strings_copy(&lane->gates, &parent->gates);
    connection_enter(lane, PHASE_HTTP);
    channel_send(lane->gateway->supervisor, MESSAGE(report_lane, lane->id, parent->id));
    return lane;
}

static bool hand_to_service(const struct gateway *gateway, int fd)
{
    struct sockaddr_in local = {0};
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    if (local.sin_family != AF_INET || local.sin_addr.s_addr != inet_addr(SANDBOX_SERVICES))
        return false;
    uint16_t port = ntohs(local.sin_port);
    if (gateway->lanes && !channel_backlog(gateway->supervisor))
        channel_send(gateway->supervisor, with_fd(MESSAGE(report_service, port), &fd));
    return true;
}

void connection_accept(struct gateway *gateway, int fd, enum gateway_kind kind, uint16_t port)
{
    struct sockaddr_storage local = {0};
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    struct connection *connection = hand_to_service(gateway, fd) ? NULL : new_connection(gateway);
    if (!connection) {
        close(fd);
        return;
    }

    connection->local = local;
    getpeername(fd, (struct sockaddr *)&connection->peer, &(socklen_t){sizeof connection->peer});
    connection->kind = kind;
    connection->target = (struct target){{"localhost"}, port};
    bool found = kind != GATEWAY_OUTBOUND || find_target(connection);
    if (kind == GATEWAY_OUTBOUND && connection->target.port == DNS_PORT)
        connection_enter(connection, PHASE_DNS);
    else if (found)
        verdict_ask_connect(connection);

    /* The stream is opened last, so that the supervisor is deciding in the meantime. */
    stream_open(&connection->client, fd, gateway->loop, &gateway->pipes, on_ready, connection);
    dial_prepare(gateway);
    if (!found)
        connection_abort(connection);
}

void connections_start(struct gateway *gateway)
{
    fd_raise_limit();
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    rlim_t reserved =
        descriptors.rlim_cur / 2 < RESERVED_DESCRIPTORS ? descriptors.rlim_cur / 2 : RESERVED_DESCRIPTORS;
    rlim_t pairs = (descriptors.rlim_cur - reserved) / 2;
    gateway->connection_limit = pairs < GATEWAY_MAX_CONNECTIONS ? (size_t)pairs : GATEWAY_MAX_CONNECTIONS;
    gateway->spare_socket = -1;
    gateway->wake = evtimer_new(gateway->loop, on_wake, gateway);
    gateway->sweep = evtimer_new(gateway->loop, on_sweep, gateway);
    gateway->meter = meter_new(gateway);
}

void connections_stop(struct gateway *gateway)
{
    for (size_t slot = 0; slot < gateway->slots_used; slot++)
        if (gateway->connections[slot])
            connection_close(gateway->connections[slot]);
    fd_close(&gateway->spare_socket);
    event_free(gateway->wake);
    event_free(gateway->sweep);
    meter_free(gateway->meter);
}
