/* Any bytes as a request and as a response. What is written anew must be read back the same. */
#include <stdlib.h>

#include "../../src/gateway/http/gate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static enum parse parse_head(struct bytes input, bool request, struct http_head *head)
{
    struct error err;
    return request ? http_request_parse(input, head, &err) : http_response_parse(input, "GET", head, &err);
}

/* Appends the message as the gateway would pass it on, with its body in one piece. */
static bool rewrite(struct bytes input, bool request, struct buffer *out)
{
    AUTO_HEAD struct http_head head = {0};
    if (parse_head(input, request, &head) != PARSE_DONE)
        return false;
    input = bytes_from(input, head.wire_length);

    AUTO_BUFFER struct buffer content = {0};
    struct http_body body = http_body_start(&head);
    enum parse parse;
    do {
        struct bytes piece;
        parse = http_body_next(&body, &input, &piece);
        buffer_add(&content, piece.data, piece.length);
    } while (parse == PARSE_MORE && input.length > 0);

    http_head_write(&head, out);
    http_body_write(head.framing, buffer_bytes(&content), out);
    if (parse == PARSE_DONE)
        http_body_write_end(head.framing, out);
    return true;
}

static void pass_a_gate(struct bytes input)
{
    const struct gate gate = {
        .name = "g", .placeholder = "holder", .header = "X-Key", .secret = "the-secret"};
    const struct strings names = {(char *[]){"g", NULL}, 1};
    AUTO_HEAD struct http_head request = {0};
    AUTO(mask_release) struct mask mask = {0};
    const struct gate *used;
    struct error err;
    if (parse_head(input, true, &request) == PARSE_DONE &&
        http_request_is_for(&request, &(struct host){"x"}) &&
        gates_examine(&gate, &names, &request, &used, &err) == 0 && used)
        gate_put_secret(used, &request, &mask);
    mask_feed(&mask, input, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    for (int request = 0; request <= 1 && size < HTTP_HEAD_MAX_BYTES / 2; request++) {
        AUTO_BUFFER struct buffer once = {0}, twice = {0};
        if (rewrite(input, request, &once) && (!rewrite(buffer_bytes(&once), request, &twice) ||
                                               !bytes_equal(buffer_bytes(&once), buffer_bytes(&twice))))
            abort();
    }
    pass_a_gate(input);
    return 0;
}
