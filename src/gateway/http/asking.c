/* Asks the supervisor about a request. A push's commands are read first, and a body when it wants one. */
#include "exchange.h"
#include "weir/sys.h"
#include <unistd.h>

/* Limits on what is read into memory before it is allowed. */
enum {
    SMALL_BYTES = 64 << 10,
    WAITING_PUSHES_MAX_BYTES = 16 << 20,
    WAITING_BODIES_MAX_BYTES = 256 << 20,
    START_WAIT_MS = 200, /* a client that streams may send nothing until it has heard from the server */
};

static enum step ask(struct connection *connection, int body)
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
        .deleted = exchange->push.deleted,
        .commits = exchange->push.commits.data,
        .credential = exchange->has_credential,
        .upgrade = http_header(request, "Upgrade"),
        .secure = connection->secure,
        .whole = exchange->early_is_all,
    };
    exchange->request_stage = REQUEST_ALLOWED;
    return verdict_ask(connection, with_fd(MESSAGE_OF(report_request, &report), &body));
}

static enum step start_reading(struct connection *connection, enum request_stage stage)
{
    struct http_head *request = &connection->exchange->request;
    if (http_header(request, "Expect")) {
        http_header_set(request, "Expect", NULL);
        buffer_add_text(&connection->client.out, "HTTP/1.1 100 Continue\r\n\r\n");
    }
    connection->exchange->request_stage = stage;
    return STEP_MOVED;
}

enum step asking_start(struct connection *connection)
{
    const struct http_head *request = connection->request;
    bool has_body = request->framing != HTTP_FRAMED_BY_LENGTH || request->body_length > 0;
    if (!has_body || !str_ends_with(connection->path, "/git-receive-pack"))
        return ask(connection, -1);
    if (http_header(request, "Content-Encoding"))
        return connection_refuse(connection, REFUSAL_MALFORMED, "a compressed push cannot be judged");
    return start_reading(connection, REQUEST_PUSHING);
}

enum step asking_gather(struct connection *connection)
{
    if (connection->terms.body == BODY_START)
        connection_set_deadline(connection, START_WAIT_MS);
    return start_reading(connection, REQUEST_GATHERING);
}

static bool crowds_others(const struct connection *connection, enum request_stage stage, size_t limit)
{
    const struct gateway *gateway = connection->gateway;
    size_t total = 0;
    for (size_t slot = 0; slot < gateway->slots_used && connection->exchange->early.length > SMALL_BYTES;
         slot++) {
        const struct exchange *other =
            gateway->connections[slot] ? gateway->connections[slot]->exchange : NULL;
        if (other && (stage != REQUEST_PUSHING ||
                      str_ends_with(gateway->connections[slot]->path ?: "", "/git-receive-pack")))
            total += other->early.length;
    }
    return total > limit;
}

static enum parse read_early(struct connection *connection, bool *moved)
{
    struct exchange *exchange = connection->exchange;
    *moved = stream_flush(&connection->client);
    if (exchange->early_is_all)
        return PARSE_DONE;
    *moved |= stream_fill(&connection->client, 1);

    struct bytes input = buffer_bytes(&connection->client.in), content;
    enum parse body;
    *moved |= input.length > 0;
    do {
        body = http_body_next(&exchange->request_body, &input, &content);
        buffer_add(&exchange->early, content.data, content.length);
    } while (body == PARSE_MORE && input.length > 0);
    buffer_drop(&connection->client.in, connection->client.in.length - input.length);
    exchange->early_is_all = body == PARSE_DONE;
    return body;
}

enum step asking_step_pushing(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    bool moved;
    enum parse body = read_early(connection, &moved);
    if (crowds_others(connection, REQUEST_PUSHING, WAITING_PUSHES_MAX_BYTES))
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "too many large pushes wait at once");

    struct error err;
    enum parse commands = git_push_parse(buffer_bytes(&exchange->early), &exchange->push, &err);
    if (commands == PARSE_BAD)
        return connection_refuse(connection, REFUSAL_MALFORMED, "the push cannot be judged: %s", err.message);
    if (body == PARSE_BAD || (commands == PARSE_MORE && body == PARSE_DONE))
        return connection_refuse(connection, REFUSAL_MALFORMED, "the push is cut short or wrongly framed");
    if (commands == PARSE_DONE)
        return ask(connection, -1);
    return connection->client.ended ? STEP_FINISHED : step_of(moved);
}

static enum step ask_with_body(struct connection *connection)
{
    struct error err;
    AUTO_BUFFER struct buffer head = {0};
    http_head_write(connection->request, &head);
    AUTO_FD int fd = fd_in_memory("request", buffer_bytes(&head), &err);
    if (fd < 0 || lseek(fd, 0, SEEK_END) < 0 ||
        fd_write_all(fd, buffer_bytes(&connection->exchange->early)) < 0)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "there is no room to judge its body");
    return ask(connection, fd);
}

enum step asking_step_gathering(struct connection *connection)
{
    bool moved;
    enum parse body = read_early(connection, &moved);
    if (body == PARSE_BAD)
        return connection_refuse(connection, REFUSAL_MALFORMED, "the chunks of its body are not valid");
    size_t wanted = connection->terms.body == BODY_WHOLE ? GATEWAY_BODY_MAX_BYTES : SMALL_BYTES;
    if (body == PARSE_DONE || connection->late || connection->exchange->early.length >= wanted ||
        crowds_others(connection, REQUEST_GATHERING, WAITING_BODIES_MAX_BYTES))
        return ask_with_body(connection);
    return connection->client.ended ? STEP_FINISHED : step_of(moved);
}
