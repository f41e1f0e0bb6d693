/* A request, from its first byte until its head is written anew for the server. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "exchange.h"

/* Limits on how much of a push is read into memory before it is allowed. */
enum { SMALL_PUSH_BYTES = 64 << 10, WAITING_PUSHES_MAX_BYTES = 16 << 20 };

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

static enum step ask_about_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    const struct http_head *request = &exchange->request;
    const struct request_report report = {
        .id = connection->id,
        .method = request->method,
        .path = connection->path,
        .size = request->framing == HTTP_FRAMED_BY_LENGTH ? (int64_t)request->body_length : -1,
        .gate = exchange->gate ? exchange->gate->name : NULL,
        .refs = exchange->push.refs,
        .push_options = exchange->push.has_options,
    };
    exchange->request_stage = REQUEST_ALLOWED;
    return verdict_ask(connection, MESSAGE_OF(report_request, &report));
}

static enum step start_push(struct connection *connection)
{
    struct http_head *request = &connection->exchange->request;
    if (http_header(request, "Content-Encoding"))
        return connection_refuse(connection, REFUSAL_MALFORMED, "a compressed push cannot be judged");
    if (http_header(request, "Expect")) {
        http_header_set(request, "Expect", NULL);
        buffer_add_text(&connection->client.out, "HTTP/1.1 100 Continue\r\n\r\n");
    }
    connection->exchange->request_stage = REQUEST_PUSHING;
    return STEP_MOVED;
}

static bool crowds_other_pushes(const struct connection *connection)
{
    const struct gateway *gateway = connection->gateway;
    if (connection->exchange->early.length <= SMALL_PUSH_BYTES)
        return false;
    size_t total = 0;
    for (size_t slot = 0; slot < gateway->slots_used; slot++)
        if (gateway->connections[slot] && gateway->connections[slot]->exchange)
            total += gateway->connections[slot]->exchange->early.length;
    return total > WAITING_PUSHES_MAX_BYTES;
}

enum step request_step_pushing(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    bool moved = stream_flush(&connection->client);
    moved |= stream_fill(&connection->client, 1);

    struct bytes input = buffer_bytes(&connection->client.in), content;
    enum parse body;
    do {
        body = http_body_next(&exchange->request_body, &input, &content);
        buffer_add(&exchange->early, content.data, content.length);
    } while (body == PARSE_MORE && input.length > 0);
    buffer_drop(&connection->client.in, connection->client.in.length - input.length);
    exchange->early_is_all = body == PARSE_DONE;
    if (crowds_other_pushes(connection))
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "too many large pushes wait at once");

    struct error err;
    enum parse commands = git_push_parse(buffer_bytes(&exchange->early), &exchange->push, &err);
    if (commands == PARSE_BAD)
        return connection_refuse(connection, REFUSAL_MALFORMED, "the push cannot be judged: %s", err.message);
    if (body == PARSE_BAD || (commands == PARSE_MORE && body == PARSE_DONE))
        return connection_refuse(connection, REFUSAL_MALFORMED, "the push is cut short or wrongly framed");
    if (commands == PARSE_DONE)
        return ask_about_request(connection);
    return connection->client.ended ? STEP_FINISHED : step_of(moved);
}

static bool is_push(const struct connection *connection)
{
    const struct http_head *request = connection->request;
    bool has_body = request->framing != HTTP_FRAMED_BY_LENGTH || request->body_length > 0;
    return has_body && str_ends_with(connection->path, "/git-receive-pack");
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
    http_request_pin_host(request, &connection->target, connection->client.tls ? PORT_HTTPS : PORT_HTTP);

    const char *overriding = overriding_header(request);
    if (overriding)
        return connection_refuse(connection, REFUSAL_FORBIDDEN, "%s would change what it asks for",
                                 overriding);
    struct error err;
    if (gates_examine(connection->gateway->gates, &connection->gates, request, &exchange->gate, &err) < 0)
        return connection_refuse(connection, REFUSAL_FORBIDDEN, "%s", err.message);
    if (!connection->client.tls)
        exchange->gate = NULL;
    return is_push(connection) ? start_push(connection) : ask_about_request(connection);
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

static void forget_request(struct exchange *exchange)
{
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
    if (server->fd < 0)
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
    forget_request(exchange);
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
    if (!http_request_is_for(&exchange->request, &connection->target.host))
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

static void add_credentials(const struct connection *connection, struct exchange *exchange)
{
    gates_mask(connection->gateway->gates, &connection->gates, &exchange->mask);
    if (exchange->gate)
        gate_put_secret(exchange->gate, &exchange->request, &exchange->mask);
    /* A secret in a compressed body could not be masked. */
    if (mask_is_set(&exchange->mask))
        http_header_set(&exchange->request, "Accept-Encoding", "identity");
    if (connection->proxy && !connection->proxy->tunnels && !connection->client.tls)
        address_to_proxy(connection, &exchange->request, &exchange->mask);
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
    if (connection_needs_http(connection))
        drop_stale_server(connection);
    if (connection->server.fd < 0 && exchange->dialled)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "it hung up before the request");
    if (connection->server.fd < 0) {
        exchange->dialled = true;
        return dial_start(connection);
    }

    add_credentials(connection, exchange);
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

void exchange_free(struct exchange *exchange)
{
    if (exchange)
        forget_request(exchange);
    free(exchange);
}
