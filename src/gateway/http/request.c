/* A request, from its first byte until its head is written anew for the server. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "aws.h"
#include "exchange.h"
#include "headers.h"

/* With these, a server would act on another method, path or host than the one that was judged. */
static const char *const overriding_headers[] = {
    "X-HTTP-Method-Override", "X-HTTP-Method",    "X-Method-Override", "X-Original-URL",
    "X-Rewrite-URL",          "X-Forwarded-Host", "Forwarded",
};

static const char *overriding_header(const struct http_head *request)
{
    for (size_t i = 0; i < request->header_count; i++)
        for (size_t j = 0; j < ARRAY_LENGTH(overriding_headers); j++)
            if (http_names_alike(request->headers[i].name, overriding_headers[j]))
                return overriding_headers[j];
    return NULL;
}

static enum step inspect_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct http_head *request = &exchange->request;
    const char *target = http_request_path(request);
    connection->path = request_path_normalise(target, strlen(target));
    if (!connection->path)
        return connection_refuse(connection, REFUSAL_MALFORMED,
                                 "servers could disagree on what its path means");
    char *normalised = str_format("%s%s", connection->path, target + strcspn(target, "?"));
    free(request->target);
    request->target = normalised;
    http_request_pin_host(request, &connection->target, connection->secure ? PORT_HTTPS : PORT_HTTP);

    const char *overriding = overriding_header(request);
    if (overriding)
        return connection_refuse(connection, REFUSAL_FORBIDDEN, "%s would change what it asks for",
                                 overriding);
    struct error err;
    if (gates_examine(connection->gateway->gates, &connection->gates, request, &exchange->gate, &err) < 0)
        return connection_refuse(connection, REFUSAL_FORBIDDEN, "%s", err.message);
    exchange->has_credential = exchange->gate || request_has_credential(request);
    if (gates_are_strict(connection->gateway->gates, &connection->gates))
        headers_keep_own_cookies(request, &connection->site->cookies);
    if (!connection->secure && exchange->gate && !exchange->gate->plain)
        exchange->gate = NULL;
    return asking_start(connection);
}

/* After an upgrade nothing is checked, so it must not lead to another way of making requests. */
static void limit_upgrade(const struct connection *connection, struct http_head *request)
{
    const char *protocol = http_header(request, "Upgrade");
    if (!protocol)
        return;
    bool harmless = connection->inspect ? strcasecmp(protocol, "websocket") == 0
                                        : !strcasestr(protocol, "h2") && !strcasestr(protocol, "HTTP/");
    http_header_set(request, "Upgrade", harmless ? protocol : NULL);
}

void request_forget(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    const struct usage *usage = &exchange->usage;
    const struct tokens tokens = {usage_input(usage), usage_output(usage), usage_cached(usage)};
    if (tokens.input || tokens.output || tokens.cached)
        channel_send(connection->gateway->supervisor, MESSAGE_OF(report_tokens, &tokens));
    connection->terms = (struct request_terms){0};
    usage_release(&exchange->usage);
    buffer_release(&exchange->trailers);
    http_head_release(&exchange->request);
    git_push_release(&exchange->push);
    buffer_release(&exchange->early);
    mask_release(&exchange->mask);
    *exchange = (struct exchange){0};
}

/* Closes a server that has hung up, or spoken unasked. */
static bool drop_stale_server(struct connection *connection)
{
    struct stream *server = &connection->server;
    if (!stream_is_open(server))
        return false;
    stream_fill(server, 1);
    if (!server->ended && !server->shut && server->in.length == 0)
        return false;
    stream_close(server);
    return true;
}

enum step request_step_awaited(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct stream *client = &connection->client;
    request_forget(connection);
    free(TAKE(connection->path));
    bool moved = stream_flush(client);
    if (!stream_is_flushed(client))
        return step_of(moved);
    if (drop_stale_server(connection) && !connection_needs_http(connection))
        return connection_enter(connection, PHASE_CLOSING);

    moved |= stream_fill(client, HTTP_HEAD_MAX_BYTES);
    struct error err;
    enum parse parse = http_request_parse(buffer_bytes(&client->in), &exchange->request, &err);
    if (parse == PARSE_MORE)
        return client->ended ? STEP_FINISHED : step_of(moved);
    if (parse == PARSE_BAD)
        return connection_refuse(connection, REFUSAL_MALFORMED, "the request is not valid: %s", err.message);
    /* A forwarded port has one server, whichever name for the loopback a request uses. */
    if (connection->kind == GATEWAY_OUTBOUND &&
        !http_request_is_for(&exchange->request, &connection->target.host))
        return connection_refuse(connection, REFUSAL_FORBIDDEN,
                                 "the request names another host; connect to that name instead");

    buffer_drop(&client->in, exchange->request.wire_length);
    exchange->request_body = http_body_start(&exchange->request);
    limit_upgrade(connection, &exchange->request);
    if (connection->inspect)
        return inspect_request(connection);
    exchange->request_stage = REQUEST_ALLOWED;
    return STEP_MOVED;
}

static void address_to_proxy(const struct connection *connection, struct http_head *request,
                             struct mask *mask)
{
    const char *authorization = connection->proxy->authorization;
    const char *host = connection->target.host.text;
    bool v6 = strchr(host, ':');
    const char *path = http_request_path(request);
    /* Only a slash may follow the host. The star of OPTIONS is written as no path at all. */
    AUTO_FREE char *rest = str_equal(path, "*") ? str_copy("") : str_format("/%s", path + (path[0] == '/'));
    char *url = str_format("http://%s%s%s%s", v6 ? "[" : "", host, v6 ? "]" : "", rest);
    free(request->target);
    request->target = url;
    http_header_set(request, "Proxy-Authorization", authorization);
    if (authorization)
        mask_add(mask, strchr(authorization, ' ') + 1);
}

static int complete_head(const struct connection *connection, struct exchange *exchange, struct error *err)
{
    struct http_head *request = &exchange->request;
    const struct gate *gate = exchange->gate;
    if (connection->terms.read_only)
        headers_keep_for_reading(request, &connection->site->cookies);
    gates_mask(connection->gateway->gates, &connection->gates, &exchange->mask);
    /* In a compressed body, a secret could not be masked, nor tokens counted. */
    if (mask_is_set(&exchange->mask) || connection->terms.counts_tokens) {
        http_header_set(request, "Accept-Encoding", "identity");
        http_header_set(request, "Grpc-Accept-Encoding", NULL);
    }
    if (connection->proxy && !connection->proxy->tunnels && !connection->secure)
        address_to_proxy(connection, request, &exchange->mask);
    if (gate && gate->form == SECRET_SIGNS_AWS)
        return aws_sign(request, gate->secret ?: "", exchange->early_is_all ? &exchange->early : NULL,
                        &exchange->mask, err);
    if (gate)
        gate_put_secret(gate, request, &exchange->mask);
    return 0;
}

/* What was passed on early is the start of the first line, which is written again as it was, if it is
 * spaced as it should be. */
static bool write_head(struct connection *connection)
{
    const struct http_head *request = &connection->exchange->request;
    AUTO_BUFFER struct buffer head = {0};
    http_head_write(request, &head);
    const char *line = buffer_text(&connection->passed);
    struct bytes passed = bytes_of(line + strspn(line, "\r\n"));
    if (passed.length > head.length || memcmp(passed.data, head.data, passed.length) != 0)
        return false;
    buffer_add(&connection->server.out, head.data + passed.length, head.length - passed.length);
    buffer_release(&connection->passed);
    return true;
}

enum step request_step_allowed(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    if (connection->terms.body != BODY_NOT)
        return asking_gather(connection);
    if (connection_needs_http(connection))
        drop_stale_server(connection);
    if (!stream_is_open(&connection->server) && exchange->dialled)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "it hung up before the request");
    if (!stream_is_open(&connection->server)) {
        exchange->dialled = true;
        return dial_start(connection);
    }

    struct error err;
    if (complete_head(connection, exchange, &err) < 0)
        return connection_refuse(connection, REFUSAL_FORBIDDEN, "%s", err.message);
    if (!write_head(connection))
        return connection_refuse(connection, REFUSAL_MALFORMED, "the request's first line is oddly spaced");
    http_body_write(exchange->request.framing, buffer_bytes(&exchange->early), &connection->server.out);
    buffer_release(&exchange->early);
    if (exchange->early_is_all)
        http_body_write_end(exchange->request.framing, &connection->server.out);
    exchange->request_stage = exchange->early_is_all ? REQUEST_SENT : REQUEST_BODY;
    exchange->response_stage = RESPONSE_HEAD;
    return STEP_MOVED;
}