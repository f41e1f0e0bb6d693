/* The gateway's messages about connections. It parses the agent's bytes, so nothing in them is taken on
 * trust. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

enum { REASON_MAX_BYTES = 1024 };

/* One that is allowed, and waits for nothing. */
static struct connection *asking_connection(const struct session *session, int64_t id)
{
    struct connection *connection = connection_find(session, id);
    bool waits =
        connection && (connection_is_held(connection) || connection->awaits_secret || connection->granted);
    return connection && connection->allowed && !connection->ended && !waits ? connection : NULL;
}

static void add_address(struct connection *connection, const struct address *address)
{
    if (connection->addresses.count < GATEWAY_MAX_ADDRESSES)
        connection->addresses.items[connection->addresses.count++] = *address;
    connection->resolved = true;
}

static void read_addresses(struct connection *connection, const struct addresses *addresses)
{
    connection->resolved = addresses != NULL;
    if (addresses)
        connection->addresses = *addresses;
}

/* The addresses that need no lookup: loopback for a forwarded port, a bare address, or those of [resolve]. */
static void find_fixed_addresses(struct connection *connection)
{
    static const char *const loopback[] = {"127.0.0.1", "::1"};
    const struct config *config = connection->session->config;
    struct address address;
    if (connection->kind != GATEWAY_OUTBOUND) {
        for (size_t i = 0; i < ARRAY_LENGTH(loopback) && address_parse(loopback[i], &address); i++)
            add_address(connection, &address);
        return;
    }
    for (size_t i = 0; i < config->resolve_count; i++)
        if (str_equal(config->resolve[i].name.text, connection->target.host.text))
            add_address(connection, &config->resolve[i].address);
    connection->pinned = connection->resolved;
    if (host_is_address(&connection->target.host, &address))
        add_address(connection, &address);
}

static bool read_connection(const struct connect_report *report, struct connection *connection)
{
    connection->id = report->id;
    connection->kind = report->kind;
    connection->target.port = report->port;
    return report->id >= 0 && report->port > 0 &&
           host_from_wire(report->host, strlen(report->host), &connection->target.host);
}

static struct connection *add_connection(struct network *network, const struct connection *read)
{
    size_t slot = (size_t)(read->id % GATEWAY_MAX_CONNECTIONS);
    struct connection *connection = network->connections[slot] = NEW(struct connection);
    *connection = *read;
    network->slots_used = slot < network->slots_used ? network->slots_used : slot + 1;
    return connection;
}

void connections_on_lane(struct session *session, const struct message *message)
{
    const struct lane_report *report = BODY(message, report_lane);
    const struct connection *parent = asking_connection(session, report->parent);
    if (!parent || !parent->inspect || report->id < 0 ||
        session->network->connections[report->id % GATEWAY_MAX_CONNECTIONS]) {
        gateway_send(session, MESSAGE(order_close, report->id));
        return;
    }
    const struct connection lane = {session,
                                    report->id,
                                    parent->kind,
                                    parent->target,
                                    str_copy(parent->command),
                                    .row = parent->row,
                                    .parent = parent->id,
                                    .allowed = true,
                                    .inspect = true,
                                    .once = {parent->once[STEP_HOST], parent->once[STEP_ADDRESS]},
                                    .addresses = parent->addresses,
                                    .resolved = true};
    add_connection(session->network, &lane);
}

void connections_on_connect(struct session *session, const struct message *message)
{
    const struct connect_report *report = BODY(message, report_connect);
    struct network *network = session->network;
    struct connection read = {.session = session, .opened = clock_unix_ms()};
    if (!read_connection(report, &read) || network->connections[read.id % GATEWAY_MAX_CONNECTIONS] ||
        (read.kind != GATEWAY_OUTBOUND && !ports_serve(network, read.kind, read.target.port))) {
        connection_cut(&read, RULED_BY_RULE, NULL);
        return;
    }
    struct connection *connection = add_connection(network, &read);
    network->open++;
    connection->row = hosts_row(network, &connection->target);
    connection->row->connections++;
    connection->row->open++;
    connection->row->last = connection->opened;

    find_fixed_addresses(connection);
    if (!connection->resolved)
        read_addresses(connection, report->addresses);
    connection_decide_host(connection);
}

void connections_on_addresses(struct session *session, const struct message *message)
{
    const struct addresses_report *report = BODY(message, report_addresses);
    struct connection *connection = asking_connection(session, report->id);
    if (!connection || connection->resolved)
        return;
    read_addresses(connection, &report->addresses);
    connection_decide_addresses(connection);
}

static void forget_request(struct connection *connection)
{
    free(TAKE(connection->method));
    free(TAKE(connection->path));
    free(TAKE(connection->gate));
    examination_release(&connection->examination);
}

/* Leaves the connection with no request unless the message holds a proper one. */
static bool read_request(struct connection *connection, const struct request_report *report)
{
    forget_request(connection);
    if (!report->method || !*report->method || strlen(report->method) > METHOD_MAX_BYTES || !report->path ||
        !(connection->path = request_path_normalise(report->path, strlen(report->path))))
        return false;
    connection->method = str_copy(report->method);
    connection->size = report->size;
    const struct gate_entry *gate = gate_named(connection->session->network, report->gate);
    connection->gate = gate ? str_copy(gate->name) : NULL;
    return true;
}

void connections_on_request(struct session *session, const struct message *message)
{
    const struct request_report *report = BODY(message, report_request);
    struct connection *connection = asking_connection(session, report->id);
    if (!connection)
        return;
    if (connection->examination.awaits_body && message->fd_count == 1)
        request_take_body(connection, report->whole, message->fds[0]);
    else if (read_request(connection, report))
        request_examine(connection, report);
    else
        connection_cut(connection, RULED_BY_RULE, "its request could not be read");
}

void connections_on_problem(struct session *session, const struct message *message)
{
    const struct problem_report *report = BODY(message, report_problem);
    struct connection *connection = asking_connection(session, report->id);
    if (!connection)
        return;
    AUTO_FREE char *reason = str_format("%.*s", REASON_MAX_BYTES, report->reason);
    bool refused = report->refused;
    const struct request_report request = {.method = report->method, .path = report->path, .size = -1};
    connection->step = read_request(connection, &request) ? STEP_REQUEST : STEP_HOST;
    if (refused)
        connection_record(connection, &(struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_WEIR}, reason);
    else
        connection_record_unreachable(connection, reason);
    AUTO_FREE char *sentence =
        connection_sentence(connection, refused ? "was refused" : "could not be reached", reason);
    connection_deny(connection, sentence, false);
}

static uint64_t growth(uint64_t *total, uint64_t reported)
{
    uint64_t grown = reported > *total ? reported - *total : 0;
    *total += grown;
    return grown;
}

static void count_traffic(struct connection *connection, const struct connection_totals *totals)
{
    uint64_t sent = growth(&connection->sent, totals->sent);
    uint64_t received = growth(&connection->received, totals->received);
    if (sent + received == 0)
        return;
    traffic_add(&connection->row->traffic, sent, received);
    traffic_add(&connection->session->network->traffic, sent, received);
    network_changed(connection->session);
}

void connections_on_traffic(struct session *session, const struct message *message)
{
    const struct traffic_report *report = BODY_IF(message, report_traffic) ?: BODY_IF(message, report_closed);
    for (size_t i = 0; i < report->count; i++) {
        struct connection *connection = connection_find(session, report->connections[i].id);
        if (connection)
            count_traffic(connection, &report->connections[i]);
    }
}

void connections_on_closed(struct session *session, const struct message *message)
{
    const struct traffic_report *report = BODY(message, report_closed);
    connections_on_traffic(session, message);
    for (size_t i = 0; i < report->count; i++) {
        struct connection *connection = connection_find(session, report->connections[i].id);
        if (connection)
            connection_end(connection);
    }
}

void connection_end(struct connection *connection)
{
    struct session *session = connection->session;
    struct network *network = session->network;
    network->connections[connection->id % GATEWAY_MAX_CONNECTIONS] = NULL;
    while (network->slots_used > 0 && !network->connections[network->slots_used - 1])
        network->slots_used--;
    network->open -= !connection->parent;
    connection->row->open -= !connection->parent;
    if (connection->hold)
        decider_cancel(session->decider, connection->hold);
    if (connection->naming)
        call_cancel(connection->naming);
    struct connection *parent = connection->parent ? connection_find(session, connection->parent) : NULL;
    if (parent) {
        parent->sent += connection->sent;
        parent->received += connection->received;
    } else if (connection->allowed) {
        session_log(session, MESSAGE(event_close, connection_in_log(connection), connection->sent,
                                     connection->received));
    }
    forget_request(connection);
    free(connection->command);
    free(connection->detail);
    free(connection);
    network_changed(session);
    session_follow_up(session);
}
