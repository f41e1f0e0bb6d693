/* The sniff of a client's first bytes, the relay of what is not HTTP, and the two ways to end. */
#include "phases.h"

#include "http/exchange.h"
#include "http2/http2.h"
#include "relay/tls.h"
#include "resolver.h"
#include "weir/parse/http.h"
#include "weir/parse/sniff.h"

enum { LINGER_MS = 2000 };

/* Passes bytes on, and then their end. */
static bool relay(struct stream *from, struct stream *to)
{
    bool moved = stream_flush(to);
    moved |= stream_pass(from, to, &(uint64_t){UINT64_MAX});
    if (stream_is_spent(from) && !from->reset)
        moved |= stream_shut(to);
    return moved;
}

/* Holds nothing back, as a frame may end in the first letters of a secret. */
static bool relay_masked(struct stream *from, struct stream *to, const struct mask *mask)
{
    bool moved = stream_flush(to);
    moved |= stream_fill(from, 1);
    if (from->in.length == 0 && !from->ended)
        return moved;
    mask_in_place(mask, from->in.data, from->in.length);
    return relay(from, to) || moved;
}

/* A reset is passed on as one, so that a cut download does not look whole. */
static bool pass_reset(const struct stream *from, struct stream *to)
{
    if (!from->reset || from->in.length > 0 || !stream_is_flushed(to))
        return false;
    stream_abort(to);
    return true;
}

static enum step step_raw(struct connection *connection)
{
    struct stream *client = &connection->client, *server = &connection->server;
    bool moved = relay(client, server);
    if (connection->exchange && mask_is_set(&connection->exchange->mask))
        moved |= relay_masked(server, client, &connection->exchange->mask);
    else
        moved |= relay(server, client);

    if (pass_reset(client, server) || pass_reset(server, client) || (client->shut && server->shut))
        return STEP_FINISHED;
    return step_of(moved);
}

static enum step go_raw(struct connection *connection)
{
    if (connection_needs_http(connection))
        return connection_refuse(connection, REFUSAL_FORBIDDEN, "only HTTP/1 can pass %s",
                                 connection->inspect ? "where requests have rules"
                                                     : "this port of the proxy");
    buffer_drop(&connection->client.in, connection->passed.length);
    buffer_release(&connection->passed);
    return connection_enter(connection, PHASE_RAW);
}

static enum step open_tls(struct connection *connection)
{
    struct host name;
    enum parse parse = sniff_server_name(buffer_bytes(&connection->client.in), &name);
    if (parse == PARSE_MORE)
        return connection->client.ended ? STEP_FINISHED : STEP_BLOCKED;
    if (parse == PARSE_BAD)
        return connection_refuse(connection, REFUSAL_MALFORMED, "its TLS hello is not valid");
    if (name.text[0] && !str_equal(name.text, connection->target.host.text))
        return connection_refuse(connection, REFUSAL_FORBIDDEN,
                                 "its TLS hello names another server, %s; connect to that name instead",
                                 name.text);
    return connection->inspect ? tls_start_client(connection) : go_raw(connection);
}

/* A protocol whose first bytes only look like HTTP may be waiting for an answer to them. */
static enum step pass_unfinished_line(struct connection *connection)
{
    struct bytes fresh = bytes_from(buffer_bytes(&connection->client.in), connection->passed.length);
    if (connection_needs_http(connection) || fresh.length == 0)
        return STEP_BLOCKED;
    buffer_add(&connection->server.out, fresh.data, fresh.length);
    buffer_add(&connection->passed, fresh.data, fresh.length);
    return STEP_MOVED;
}

static enum step open_protocol(struct connection *connection)
{
    bool web_port = connection_is_on_web_port(connection);
    enum sniffed sniffed = sniff_classify(buffer_bytes(&connection->client.in), web_port);
    if (sniffed == SNIFF_TLS)
        return open_tls(connection);
    if (sniffed == SNIFF_HTTP)
        return connection_enter(connection, PHASE_HTTP);
    if (sniffed == SNIFF_HTTP2 && web_port)
        return connection_refuse(connection, REFUSAL_FORBIDDEN,
                                 "HTTP/2 without TLS cannot be checked; use HTTP/1.1");
    if (sniffed == SNIFF_HTTP2 || sniffed == SNIFF_OTHER)
        return go_raw(connection);
    if (connection->client.ended)
        return connection_needs_http(connection) ? STEP_FINISHED : go_raw(connection);
    return sniffed == SNIFF_MAYBE_HTTP ? pass_unfinished_line(connection) : STEP_BLOCKED;
}

static enum step step_sniffing(struct connection *connection)
{
    struct stream *client = &connection->client, *server = &connection->server;
    bool moved = false;
    if (stream_is_open(server)) {
        moved |= stream_flush(server);
        moved |= relay(server, client);
        if (pass_reset(server, client))
            return STEP_FINISHED;
    }
    moved |= stream_fill(client, SNIFF_MAX_BYTES);
    enum step step = open_protocol(connection);
    return step == STEP_BLOCKED ? step_of(moved) : step;
}

static enum step step_refusing(struct connection *connection)
{
    struct stream *client = &connection->client;
    if (client->tls && !connection->exchange)
        return STEP_FINISHED;

    bool moved = stream_fill(client, SNIFF_MAX_BYTES);
    enum sniffed sniffed = connection->exchange ? SNIFF_HTTP
                                                : sniff_classify(buffer_bytes(&client->in),
                                                                 connection_is_on_web_port(connection));
    if ((sniffed == SNIFF_SILENT || sniffed == SNIFF_MAYBE_HTTP) && !client->ended && !connection->late)
        return step_of(moved);

    if (sniffed == SNIFF_HTTP) {
        http_write_refusal(connection->terms.status ?: connection->refusal, connection->reason, &client->out);
    } else if (sniffed == SNIFF_TLS) {
        bool denied = connection->refusal != REFUSAL_UNREACHABLE;
        sniff_add_alert(&client->out, denied ? TLS_ALERT_ACCESS_DENIED : TLS_ALERT_INTERNAL_ERROR);
    } else {
        stream_abort(client);
        return STEP_FINISHED;
    }
    return connection_enter(connection, PHASE_CLOSING);
}

/* Closing with bytes unread would send a reset, which can overtake the end of the response. */
static enum step step_closing(struct connection *connection)
{
    struct stream *client = &connection->client;
    bool was_shut = client->shut;
    bool moved = stream_flush(client);
    moved |= stream_shut(client);
    if (client->shut && !was_shut)
        connection_set_deadline(connection, LINGER_MS);

    buffer_truncate(&client->in, 0);
    moved |= stream_fill(client, 1);
    return client->shut && (client->ended || connection->late) ? STEP_FINISHED : step_of(moved);
}

static void release(struct connection *connection)
{
    front_free(TAKE(connection->front));
    back_free(TAKE(connection->back));
    exchange_finish(connection);
}

const struct phases all_phases = {{
                                      [PHASE_ASKING] = verdict_step_asking,
                                      [PHASE_RESOLVING] = verdict_step_resolving,
                                      [PHASE_FINDING_PROXY] = dial_step_finding_proxy,
                                      [PHASE_DIALLING] = dial_step_dialling,
                                      [PHASE_TUNNELLING] = dial_step_tunnelling,
                                      [PHASE_SERVER_TLS] = tls_step_server,
                                      [PHASE_SNIFFING] = step_sniffing,
                                      [PHASE_CLIENT_TLS] = tls_step_client,
                                      [PHASE_CLIENT_HTTP2] = front_step,
                                      [PHASE_SERVER_HTTP2] = back_step,
                                      [PHASE_HTTP] = exchange_step,
                                      [PHASE_RAW] = step_raw,
                                      [PHASE_DNS] = resolver_step,
                                      [PHASE_REFUSING] = step_refusing,
                                      [PHASE_CLOSING] = step_closing,
                                  },
                                  back_pump,
                                  release};
