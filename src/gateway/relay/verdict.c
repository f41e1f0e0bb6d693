/* A connection's questions to the supervisor, and what follows from the answers. */
#include <stdlib.h>

#include "connection.h"

#include "lookup.h"
#include "weir/parse/http.h"
#include "weir/sys.h"

enum {
    /* A client that is killed with bytes unsent makes no event, so a held one is looked for. */
    HELD_CHECK_MS = 1000,
    /* Behind a proxy, the local DNS may know no outside name, and be slow to say so. */
    PROXIED_LOOKUP_MS = 1000,
    PROXIED_FAILURE_KEPT_MS = 60 * 1000,
    REFUSAL_WAIT_MS = 300,
    REFUSAL_WAIT_ON_WEB_PORT_MS = 5000,
};

enum step verdict_ask(struct connection *connection, struct outgoing report)
{
    channel_send(connection->gateway->supervisor, report);
    return connection_enter(connection, PHASE_ASKING);
}

void verdict_ask_connect(struct connection *connection)
{
    struct gateway *gateway = connection->gateway;
    const struct target *target = &connection->target;
    bool outbound = connection->kind == GATEWAY_OUTBOUND;
    const struct site *site = outbound ? sites_find(gateway->sites, &target->host) : NULL;
    const struct addresses *known = site && lookup_is_fresh(site) ? &site->resolution->addresses : NULL;
    connection->resolved = known != NULL;
    connection->known = true;
    verdict_ask(connection, MESSAGE(report_connect, connection->id, connection->kind, target->host.text,
                                    target->port, known));
    if (outbound && connection->peer.ss_family)
        connection->client_inode = diag_client_inode(&gateway->diag, &connection->peer, &connection->local);
}

enum step connection_refuse(struct connection *connection, enum refusal refusal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *reason = str_vformat(format, arguments);
    va_end(arguments);

    stream_close(&connection->server);
    dial_free(TAKE(connection->dial));
    connection->refusal = refusal;
    const struct http_head *request = connection->inspect ? connection->request : NULL;
    return verdict_ask(connection,
                       MESSAGE(report_problem, connection->id, reason, refusal != REFUSAL_UNREACHABLE,
                               request ? request->method : NULL, connection->path));
}

void verdict_hold(struct connection *connection)
{
    if (connection->phase != PHASE_ASKING)
        return;
    connection->held = true;
    connection_run(connection);
}

enum step verdict_step_asking(struct connection *connection)
{
    if (!connection->held)
        return STEP_BLOCKED;
    if (connection_client_has_left(connection))
        return STEP_FINISHED;
    connection_set_deadline(connection, HELD_CHECK_MS);
    return STEP_BLOCKED;
}

static void start_lookup(struct connection *connection)
{
    int64_t failed_at = connection->site->resolution->failed_at;
    connection->awaited = connection->site;
    if (connection->proxy && failed_at > 0 && clock_steady_ms() - failed_at < PROXIED_FAILURE_KEPT_MS) {
        connection->late = true;
        return;
    }
    if (connection->proxy)
        connection_set_deadline(connection, PROXIED_LOOKUP_MS);
    lookup_addresses(connection->gateway, connection->site);
}

enum step verdict_step_resolving(struct connection *connection)
{
    struct resolution *resolution = connection->site->resolution;
    if (!connection->awaited)
        start_lookup(connection);
    if (resolution->pending && !connection->late)
        return STEP_BLOCKED;
    if (resolution->pending)
        resolution->failed_at = clock_steady_ms();
    bool found = !resolution->pending && resolution->addresses.count > 0;
    if (!found && !connection->proxy)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "its name did not resolve (%s)",
                                 resolution->failure);

    connection->resolved = true;
    struct addresses_report report = {connection->id};
    if (found)
        report.addresses = resolution->addresses;
    return verdict_ask(connection, MESSAGE_OF(report_addresses, &report));
}

static void read_grant(struct connection *connection, const struct connection_verdict *verdict)
{
    connection->addresses = verdict->addresses;
    connection->inspect |= verdict->inspect;
    strings_copy(&connection->gates, &verdict->gates);
    if (connection->kind == GATEWAY_OUTBOUND && !verdict->pinned)
        connection->proxy = proxy_for(&connection->gateway->proxies, &connection->target);
}

static void proceed(struct connection *connection, const struct connection_verdict *verdict)
{
    read_grant(connection, verdict);
    if (connection->kind == GATEWAY_OUTBOUND || connection->inspect) {
        connection->site = sites_add(connection->gateway->sites, &connection->target.host);
        if (!connection->site) {
            connection_refuse(connection, REFUSAL_UNREACHABLE, "this session has reached %d hosts, its limit",
                              SITES_MAX);
            return;
        }
        site_keep(connection->site);
    }

    if (connection->addresses.count == 0 && !connection->resolved && connection->site)
        connection_enter(connection, PHASE_RESOLVING);
    else if (connection_needs_http(connection))
        connection_enter(connection, PHASE_SNIFFING);
    else
        dial_start(connection);
}

static void start_refusing(struct connection *connection, const char *reason)
{
    stream_close(&connection->server);
    if (!connection->refusal)
        connection->refusal = REFUSAL_FORBIDDEN;
    str_replace(&connection->reason, reason);
    connection_enter(connection, PHASE_REFUSING);
    connection_set_deadline(connection, connection_is_on_web_port(connection) ? REFUSAL_WAIT_ON_WEB_PORT_MS
                                                                              : REFUSAL_WAIT_MS);
}

void verdict_apply(struct connection *connection, const struct connection_verdict *verdict)
{
    if (connection->phase != PHASE_ASKING)
        return;
    /* What a client wrote before it gave up must not be sent in its name later. */
    if (connection->held && connection_client_has_left(connection)) {
        connection_close(connection);
        return;
    }
    connection->held = false;
    connection->terms = verdict->terms;

    if (connection->refusal || !verdict->allow)
        start_refusing(connection, verdict->reason ?: "refused");
    else if (connection->exchange)
        connection_enter(connection, PHASE_HTTP);
    else
        proceed(connection, verdict);
    connection_run(connection);
}
