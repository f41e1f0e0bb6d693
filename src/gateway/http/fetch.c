#include "fetch.h"

#include <stdlib.h>
#include <string.h>

#include "../relay/connection.h"
#include "weir/parse/http.h"
#include "weir/sys.h"

struct fetch {
    struct gateway *gateway;
    int64_t call;
    struct stream stream;
    struct buffer response; /* its head, and then its body with no framing */
    struct http_body body;
    struct fetch *next;
};

static void fetch_free(struct fetch *fetch)
{
    struct fetch **link = &fetch->gateway->fetches;
    while (*link != fetch)
        link = &(*link)->next;
    *link = fetch->next;
    stream_abort(&fetch->stream);
    buffer_release(&fetch->response);
    free(fetch);
}

static void finish(struct fetch *fetch, bool whole)
{
    struct error err = {.message = "no whole response came"};
    AUTO_FD int fd = whole ? fd_in_memory("response", buffer_bytes(&fetch->response), &err) : -1;
    channel_send(fetch->gateway->supervisor,
                 for_call(fd < 0 ? FAILURE(&err) : with_fd(MESSAGE(order_fetch_reply), &fd), fetch->call));
    fetch_free(fetch);
}

static enum parse read_response(struct fetch *fetch)
{
    struct stream *stream = &fetch->stream;
    struct bytes input = buffer_bytes(&stream->in), content;
    enum parse parse;
    if (!fetch->response.length) {
        AUTO_HEAD struct http_head head = {0};
        if ((parse = http_response_parse(input, "GET", &head, &(struct error){0})) != PARSE_DONE)
            return parse;
        buffer_add(&fetch->response, input.data, head.wire_length);
        input = bytes_from(input, head.wire_length);
        fetch->body = http_body_start(&head);
    }
    do {
        parse = http_body_next(&fetch->body, &input, &content);
        buffer_add(&fetch->response, content.data, content.length);
    } while (parse == PARSE_MORE && input.length > 0);
    buffer_drop(&stream->in, stream->in.length - input.length);
    bool closed = fetch->body.framing == HTTP_FRAMED_BY_CLOSE && stream->ended && !stream->reset;
    return fetch->response.length > GATEWAY_BODY_MAX_BYTES ? PARSE_BAD : closed ? PARSE_DONE : parse;
}

static void on_ready(void *owner)
{
    struct fetch *fetch = owner;
    enum parse parse;
    do
        parse = read_response(fetch);
    while (parse == PARSE_MORE && stream_fill(&fetch->stream, HTTP_HEAD_MAX_BYTES));
    if (parse != PARSE_MORE || fetch->stream.ended)
        finish(fetch, parse == PARSE_DONE);
}

static void write_request(struct fetch *fetch, const struct fetch_order *order, const struct target *target)
{
    const struct connection *like = connection_find(fetch->gateway, order->like);
    AUTO_HEAD struct http_head head = {str_copy("GET"), str_copy(order->path), .minor_version = 1};
    http_request_pin_host(&head, target, order->secure ? PORT_HTTPS : PORT_HTTP);
    http_header_set(&head, "User-Agent", "weir/" WEIR_VERSION);
    http_header_set(&head, "Accept", "application/json");
    http_header_set(&head, "Accept-Encoding", "gzip");
    if (like && like->request && target_equal(&like->target, target))
        http_header_set(&head, "Authorization", http_header(like->request, "Authorization"));
    http_head_write(&head, &fetch->stream.out);
    stream_flush(&fetch->stream);
}

void fetch_start(struct gateway *gateway, const struct fetch_order *order, int64_t call)
{
    struct fetch *fetch = NEW(struct fetch);
    *fetch = (struct fetch){gateway, call, .next = gateway->fetches};
    gateway->fetches = fetch;
    stream_open_in_memory(&fetch->stream, gateway->loop, on_ready, fetch);
    struct target target = {.port = order->port};
    struct connection *connection =
        host_from_wire(order->host, strlen(order->host), &target.host)
            ? connection_open_inner(gateway, &target, order->secure, &fetch->stream)
            : NULL;
    if (!connection) {
        finish(fetch, false);
        return;
    }
    verdict_ask_connect(connection);
    write_request(fetch, order, &target);
}

void fetches_free(struct gateway *gateway)
{
    for (struct fetch *next, *fetch = gateway->fetches; fetch; fetch = next) {
        next = fetch->next;
        fetch_free(fetch);
    }
}
