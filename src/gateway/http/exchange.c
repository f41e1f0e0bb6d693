/* A request that is under way: its body going out, and its response coming back. */
#include "exchange.h"
#include "headers.h"
#include <stdlib.h>

enum {
    STATUS_SWITCHING = 101,
    STATUS_FIRST_FINAL = 200,
    STATUS_UNAUTHORIZED = 401,
};

enum { AHEAD_BYTES = 64 << 10 };

/* What a body passes through. */
struct filters {
    struct mask *mask;
    struct usage *usage; /* or NULL */
};

static void write_end(const struct http_body *body, const struct mask *mask, struct buffer *out)
{
    if (!body->trailers || !body->trailers->length) {
        http_body_write_end(body->framing, out);
        return;
    }
    mask_in_place(mask, body->trailers->data, body->trailers->length);
    buffer_addf(out, "0\r\n%s\r\n", buffer_text(body->trailers));
}

static enum parse copy_body(struct http_body *body, struct stream *from, struct stream *to,
                            struct filters filters)
{
    struct bytes input = buffer_bytes(&from->in), content;
    enum parse parse;
    do {
        parse = http_body_next(body, &input, &content);
        if (parse == PARSE_MORE && body->framing == HTTP_FRAMED_BY_CLOSE && from->ended && !from->reset)
            parse = PARSE_DONE;
        if (parse != PARSE_BAD && filters.usage)
            usage_feed(filters.usage, content);
        if (parse != PARSE_BAD)
            http_body_write(body->framing, mask_feed(filters.mask, content, parse == PARSE_DONE), &to->out);
    } while (parse == PARSE_MORE && input.length > 0);
    buffer_drop(&from->in, from->in.length - input.length);
    if (parse == PARSE_DONE)
        write_end(body, filters.mask, &to->out);
    return parse;
}

/* Moves some of a body. More is read only when `to` has taken all that came before. */
static enum parse move_body(struct http_body *body, struct stream *from, struct stream *to,
                            struct filters filters, bool *moved)
{
    if (from->in.length > 0 && !to->shut) {
        /* A stream in memory fills without being read. */
        if (from->twin && to->out.length > AHEAD_BYTES)
            return PARSE_MORE;
        *moved = true;
        return copy_body(body, from, to, filters);
    }
    if (body->framing != HTTP_FRAMED_IN_CHUNKS && !mask_is_set(filters.mask) && !filters.usage) {
        *moved |= stream_pass(from, to, &body->left);
        bool closed = body->framing == HTTP_FRAMED_BY_CLOSE && stream_is_spent(from) && !from->reset;
        return body->left == 0 || closed ? PARSE_DONE : PARSE_MORE;
    }
    if (!stream_is_flushed(to) || to->shut)
        return PARSE_MORE;
    *moved |= stream_fill(from, 1);
    return copy_body(body, from, to, filters);
}

/* The client has closed its side for writing. Under TLS that means that it has gone. */
static enum step pass_end_of_client(struct connection *connection)
{
    if (!stream_is_flushed(&connection->server))
        return STEP_BLOCKED;
    if (connection->secure || connection->client.reset)
        return STEP_FINISHED;
    return step_of(stream_shut(&connection->server));
}

static enum step send_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct stream *client = &connection->client, *server = &connection->server;
    struct mask no_mask = {0};
    bool moved = false;
    if (exchange->request_stage == REQUEST_BODY) {
        enum parse parse =
            move_body(&exchange->request_body, client, server, (struct filters){&no_mask}, &moved);
        if (parse == PARSE_BAD && exchange->response_stage != RESPONSE_HEAD)
            return STEP_FINISHED;
        if (parse == PARSE_BAD)
            return connection_refuse(connection, REFUSAL_MALFORMED, "the chunks of its body are not valid");
        if (parse == PARSE_DONE)
            exchange->request_stage = REQUEST_SENT;
    }
    moved |= stream_flush(server);
    if (exchange->request_stage == REQUEST_SENT)
        moved |= stream_fill(client, 1);
    return !moved && stream_is_spent(client) ? pass_end_of_client(connection) : step_of(moved);
}

static void write_response_head(struct connection *connection, const struct http_head *response)
{
    struct exchange *exchange = connection->exchange;
    struct buffer *out = &connection->client.out;
    size_t start = out->length;
    http_head_write(response, out);
    mask_in_place(&exchange->mask, out->data + start, out->length - start);

    if (response->status == STATUS_UNAUTHORIZED && exchange->gate)
        channel_send(connection->gateway->supervisor, MESSAGE(report_rejected, exchange->gate->name));
    if (!connection->inspect)
        return;
    headers_note_cookies(response, &connection->site->cookies);
    const char *location = http_header(response, "Location");
    if (response->status / 100 == 3 && location && str_ends_with(connection->path, "/info/refs"))
        channel_send(connection->gateway->supervisor, MESSAGE(report_redirect, connection->id, location));
}

static enum step receive_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct stream *client = &connection->client, *server = &connection->server;
    bool moved = false;
    const struct filters filters = {&exchange->mask,
                                    connection->terms.counts_tokens ? &exchange->usage : NULL};
    enum parse parse = move_body(&exchange->response_body, server, client, filters, &moved);
    if (parse == PARSE_DONE && exchange->response_body.framing == HTTP_FRAMED_BY_CLOSE)
        return connection_enter(connection, PHASE_CLOSING);
    if (parse == PARSE_DONE) {
        exchange->response_stage = RESPONSE_NONE;
        return STEP_MOVED;
    }
    if (parse == PARSE_MORE && (moved || !stream_is_spent(server) || !stream_is_flushed(client)))
        return step_of(moved);

    /* The body is cut short. Only where nothing states its length does the client need a reset to tell. */
    if (exchange->response_body.framing != HTTP_FRAMED_BY_CLOSE)
        return connection_enter(connection, PHASE_CLOSING);
    stream_abort(client);
    return STEP_FINISHED;
}

static enum step receive_head(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct stream *server = &connection->server;
    if (!stream_is_flushed(&connection->client))
        return STEP_BLOCKED;
    bool moved = stream_fill(server, HTTP_HEAD_MAX_BYTES);

    AUTO_HEAD struct http_head response = {0};
    struct error err;
    enum parse parse =
        http_response_parse(buffer_bytes(&server->in), exchange->request.method, &response, &err);
    /* A client knows to try again when a kept connection closes, and would not after an error of ours. */
    if (parse == PARSE_MORE)
        return server->ended ? connection_enter(connection, PHASE_CLOSING) : step_of(moved);
    if (parse == PARSE_BAD)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "its response is not valid: %s",
                                 err.message);
    if (response.status == STATUS_SWITCHING && !http_header(&exchange->request, "Upgrade"))
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "it switched protocols unasked");

    buffer_drop(&server->in, response.wire_length);
    write_response_head(connection, &response);
    if (response.status == STATUS_SWITCHING)
        return connection_enter(connection, PHASE_RAW);
    if (response.status < STATUS_FIRST_FINAL)
        return STEP_MOVED;
    exchange->response_body = http_body_start(&response);
    exchange->response_body.trailers = connection->is_lane ? &exchange->trailers : NULL;
    exchange->response_stage = RESPONSE_BODY;
    /* What came with the head goes out with it. */
    return server->in.length > 0 ? receive_body(connection) : STEP_MOVED;
}

/* The response is whole. A server may answer before it has read the request's body. */
static enum step finish_exchange(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct stream *server = &connection->server;
    if (exchange->request_stage == REQUEST_SENT && stream_is_flushed(server)) {
        exchange->request_stage = REQUEST_AWAITED;
        return STEP_MOVED;
    }
    bool moved = stream_fill(server, 1);
    return server->ended || server->shut ? connection_enter(connection, PHASE_CLOSING) : step_of(moved);
}

static enum step carry(struct connection *connection)
{
    enum step sent = send_request(connection);
    if (sent == STEP_FINISHED || connection->phase != PHASE_HTTP)
        return sent;

    bool moved = stream_flush(&connection->client) || sent == STEP_MOVED;
    if (connection->client.shut)
        return STEP_FINISHED;
    enum response_stage stage = connection->exchange->response_stage;
    enum step received = stage == RESPONSE_HEAD   ? receive_head(connection)
                         : stage == RESPONSE_BODY ? receive_body(connection)
                                                  : finish_exchange(connection);
    return received == STEP_BLOCKED ? step_of(moved) : received;
}

enum step exchange_step(struct connection *connection)
{
    if (!connection->exchange) {
        connection->exchange = NEW(struct exchange);
        connection->request = &connection->exchange->request;
    }
    switch (connection->exchange->request_stage) {
    case REQUEST_AWAITED:
        return request_step_awaited(connection);
    case REQUEST_PUSHING:
        return asking_step_pushing(connection);
    case REQUEST_GATHERING:
        return asking_step_gathering(connection);
    case REQUEST_ALLOWED:
        return request_step_allowed(connection);
    default:
        return carry(connection);
    }
}

void exchange_finish(struct connection *connection)
{
    if (connection->exchange)
        request_forget(connection);
    free(TAKE(connection->exchange));
}
