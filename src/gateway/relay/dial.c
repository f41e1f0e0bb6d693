/* Reaching the server: its addresses raced a little apart, or a tunnel through the proxy. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "connection.h"
#include "lookup.h"
#include "tls.h"
#include "weir/parse/http.h"

#include "inside.h"
#include "weir/sys.h"

enum {
    NEXT_ADDRESS_MS = 250,
    DIAL_MS = 30 * 1000,
    KEEPALIVE_SECONDS = 60,
    STATUS_PROXY_AUTHENTICATION = 407,
};

struct attempt {
    struct connection *connection;
    struct event *event; /* NULL once it is over */
    bool answered;
};

struct dial {
    struct addresses addresses;
    uint16_t port;
    struct attempt attempts[GATEWAY_MAX_ADDRESSES];
    size_t started, running;
    int failure;        /* the most telling errno so far */
    bool lacks_sockets; /* a published port is dialled with sockets of the session's */
    int inside[2];
    bool awaits_carry, asked,
        carried; /* a host port is dialled on another machine, and its socket is inside[0] */
};

static int end_attempt(struct dial *dial, struct attempt *attempt)
{
    int fd = event_get_fd(attempt->event);
    event_free(TAKE(attempt->event));
    dial->running--;
    return fd;
}

void dial_free(struct dial *dial)
{
    for (size_t i = 0; dial && i < dial->started; i++)
        if (dial->attempts[i].event)
            close(end_attempt(dial, &dial->attempts[i]));
    if (dial) {
        fd_close(&dial->inside[0]);
        fd_close(&dial->inside[1]);
    }
    free(dial);
}

/* Takes the families in turn, so that a broken one costs one delay and not many. */
static void interleave(const struct addresses *given, struct addresses *out)
{
    bool taken[GATEWAY_MAX_ADDRESSES] = {0};
    for (bool v4 = true; out->count < given->count; v4 = !v4) {
        size_t i = 0;
        while (i < given->count && (taken[i] || address_is_v4(&given->items[i]) != v4))
            i++;
        if (i < given->count) {
            taken[i] = true;
            out->items[out->count++] = given->items[i];
        }
    }
}

static enum step begin_dialling(struct connection *connection, const struct addresses *addresses,
                                uint16_t port)
{
    connection->dial = NEW(struct dial);
    *connection->dial = (struct dial){.port = port,
                                      .failure = ENETUNREACH,
                                      .lacks_sockets = connection->kind == GATEWAY_PUBLISHED,
                                      .inside = {-1, -1}};
    interleave(addresses, &connection->dial->addresses);
    connection->dial->awaits_carry = connection->kind == GATEWAY_HOST_PORT && connection->gateway->carried;
    return connection_enter(connection, PHASE_DIALLING);
}

enum step dial_start(struct connection *connection)
{
    if (!connection->proxy)
        return begin_dialling(connection, &connection->addresses, connection->target.port);
    if (connection->proxy->fault)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "%s", connection->proxy->fault);
    connection->awaited = NULL;
    return connection_enter(connection, PHASE_FINDING_PROXY);
}

enum step dial_step_finding_proxy(struct connection *connection)
{
    const struct target *proxy = &connection->proxy->target;
    if (!connection->awaited) {
        struct site *site = sites_add(connection->gateway->sites, &proxy->host);
        if (!site)
            return connection_refuse(connection, REFUSAL_UNREACHABLE,
                                     "this session has reached too many hosts");
        site_keep(site);
        lookup_addresses(connection->gateway, site);
        connection->awaited = site;
    }

    const struct resolution *resolution = connection->awaited->resolution;
    if (resolution->pending)
        return STEP_BLOCKED;
    if (resolution->addresses.count == 0)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "the proxy's name did not resolve (%s)",
                                 resolution->failure);
    return begin_dialling(connection, &resolution->addresses, proxy->port);
}

static void on_answer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct attempt *attempt = context;
    attempt->answered = true;
    connection_run(attempt->connection);
}

/* The client's own keep-alive probes end at the gateway. */
static int kept_alive(int fd)
{
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    }
    return fd;
}

static int outside_socket(int family)
{
    return kept_alive(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void dial_prepare(struct gateway *gateway)
{
    if (gateway->spare_socket < 0)
        gateway->spare_socket = outside_socket(AF_INET);
}

static int make_socket(const struct connection *connection, int family)
{
    struct gateway *gateway = connection->gateway;
    errno = EAFNOSUPPORT;
    if (connection->kind == GATEWAY_PUBLISHED)
        return kept_alive(fd_take(&connection->dial->inside[family == AF_INET6]));
    if (family == AF_INET && gateway->spare_socket >= 0)
        return fd_take(&gateway->spare_socket);
    return outside_socket(family);
}

static void note_failure(struct dial *dial, int code)
{
    if (code != ENETUNREACH && code != EAFNOSUPPORT && code != EADDRNOTAVAIL)
        dial->failure = code;
}

static void start_attempt(struct connection *connection)
{
    struct dial *dial = connection->dial;
    struct sockaddr_storage address;
    socklen_t length = address_to_socket(&dial->addresses.items[dial->started], dial->port, &address);
    struct attempt *attempt = &dial->attempts[dial->started++];

    AUTO_FD int fd = make_socket(connection, address.ss_family);
    if (fd < 0 || (connect(fd, (const struct sockaddr *)&address, length) < 0 && errno != EINPROGRESS)) {
        note_failure(dial, errno);
        return;
    }
    attempt->connection = connection;
    /* A server on this machine has answered already. */
    attempt->answered = fd_wait(fd, POLLOUT, 0) > 0;
    attempt->event = event_new(connection->gateway->loop, fd_take(&fd), EV_WRITE, on_answer, attempt);
    if (!attempt->answered)
        event_add(attempt->event, NULL);
    dial->running++;
}

/* Returns the socket of an attempt that has succeeded, or -1. */
static int collect_attempts(struct dial *dial)
{
    for (size_t i = 0; i < dial->started; i++) {
        struct attempt *attempt = &dial->attempts[i];
        if (!attempt->event || !attempt->answered)
            continue;
        int fd = end_attempt(dial, attempt), code = 0;
        if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code}) == 0 && code == 0)
            return fd;
        note_failure(dial, code);
        close(fd);
    }
    return -1;
}

static enum step connected(struct connection *connection, int fd)
{
    dial_free(TAKE(connection->dial));
    connection_open_server(connection, fd);
    if (!connection->proxy || (!connection->proxy->tunnels && !connection->secure))
        return dial_done(connection);

    proxy_write_connect(connection->proxy, &connection->target, &connection->server.out);
    connection_enter(connection, PHASE_TUNNELLING);
    connection_set_deadline(connection, DIAL_MS);
    return STEP_MOVED;
}

static enum step failed(struct connection *connection, int code)
{
    const struct site *site = connection->proxy ? connection->awaited : connection->site;
    if (site)
        site->resolution->fresh_until = 0;
    return connection_refuse(connection, REFUSAL_UNREACHABLE, "%s%s", connection->proxy ? "the proxy: " : "",
                             strerror(code));
}

void dial_carry(struct connection *connection, int fd)
{
    struct dial *dial = connection->dial;
    if (!dial || !dial->awaits_carry || dial->carried) {
        fd_close(&fd);
        return;
    }
    dial->inside[0] = fd;
    dial->carried = true;
    connection_run(connection);
}

static enum step step_carried(struct connection *connection)
{
    struct dial *dial = connection->dial;
    if (dial->carried)
        return dial->inside[0] < 0 ? failed(connection, ECONNREFUSED)
                                   : connected(connection, fd_take(&dial->inside[0]));
    if (dial->asked)
        return connection->late ? failed(connection, ETIMEDOUT) : STEP_BLOCKED;
    dial->asked = true;
    channel_send(connection->gateway->supervisor, MESSAGE(report_dial, dial->port, connection->id));
    connection_set_deadline(connection, DIAL_MS);
    return STEP_MOVED;
}

enum step dial_step_dialling(struct connection *connection)
{
    struct dial *dial = connection->dial;
    if (dial->awaits_carry)
        return step_carried(connection);
    if (dial->lacks_sockets && !inside_take(connection->gateway, dial->inside))
        return STEP_BLOCKED;
    dial->lacks_sockets = false;
    int fd = collect_attempts(dial);
    if (fd >= 0)
        return connected(connection, fd);
    if (dial->running > 0 && !connection->late)
        return STEP_BLOCKED;
    if (dial->started == dial->addresses.count)
        return failed(connection, dial->running > 0 ? ETIMEDOUT : dial->failure);

    start_attempt(connection);
    connection_set_deadline(connection, dial->started < dial->addresses.count ? NEXT_ADDRESS_MS : DIAL_MS);
    return STEP_MOVED;
}

enum step dial_step_tunnelling(struct connection *connection)
{
    struct stream *server = &connection->server;
    bool moved = stream_flush(server);
    moved |= stream_fill(server, HTTP_HEAD_MAX_BYTES);

    AUTO_HEAD struct http_head answer = {0};
    struct error err;
    enum parse parse = http_response_parse(buffer_bytes(&server->in), "CONNECT", &answer, &err);
    if (parse == PARSE_MORE && !server->ended && !connection->late)
        return step_of(moved);
    if (parse != PARSE_DONE)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "the proxy gave no proper answer");
    if (answer.status / 100 != 2)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "the proxy answered %u; %s", answer.status,
                                 answer.status == STATUS_PROXY_AUTHENTICATION
                                     ? "check the credentials in HTTPS_PROXY on the host"
                                     : "to go around it, add the host to NO_PROXY on the host");
    buffer_drop(&server->in, answer.wire_length);
    return dial_done(connection);
}

enum step dial_done(struct connection *connection)
{
    if (connection->secure && !connection->server.tls)
        return tls_start_server(connection);
    if (connection->exchange)
        return connection_enter(connection, PHASE_HTTP);
    return connection_enter(connection, connection->kind == GATEWAY_OUTBOUND ? PHASE_SNIFFING : PHASE_RAW);
}
