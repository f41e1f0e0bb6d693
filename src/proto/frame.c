#include "weir/proto/frame.h"

#include <errno.h>

enum { MAGIC = 'W' };

static size_t read_length(const uint8_t *at)
{
    return (size_t)at[0] << 24 | (size_t)at[1] << 16 | (size_t)at[2] << 8 | at[3];
}

static void write_length(char *at, size_t length)
{
    for (int i = 0; i < 4; i++)
        at[i] = (char)(length >> (24 - 8 * i));
}

static int check_limits(const struct frame_header *header, struct error *err)
{
    if (header->json_length > FRAME_MAX_JSON_BYTES || header->payload_length > FRAME_MAX_PAYLOAD_BYTES ||
        header->fd_count > FRAME_MAX_FDS)
        return error_coded(
            err, EMSGSIZE, "a message is past the limit of %s of JSON, %s of data and %d descriptors",
            size_label(FRAME_MAX_JSON_BYTES).text, size_label(FRAME_MAX_PAYLOAD_BYTES).text, FRAME_MAX_FDS);
    return 0;
}

enum parse frame_parse_header(struct bytes received, struct frame_header *out, struct error *err)
{
    if (received.length < FRAME_HEADER_BYTES)
        return PARSE_MORE;
    if (received.data[0] != MAGIC) {
        error_format_set(err, "the peer does not speak weir's protocol");
        return PARSE_BAD;
    }
    if (received.data[1] != FRAME_VERSION) {
        error_format_set(
            err,
            "the session runs another release of weir (protocol %d, not %d); end its supervisor with "
            "`kill PID`, using the pid from `weir ls --json`, then `weir resume` it: its work is kept",
            received.data[1], FRAME_VERSION);
        err->code = EPROTONOSUPPORT;
        return PARSE_BAD;
    }
    *out = (struct frame_header){
        .fd_count = received.data[2],
        .json_length = read_length(received.data + 4),
        .payload_length = read_length(received.data + 8),
    };
    return check_limits(out, err) < 0 ? PARSE_BAD : PARSE_DONE;
}

struct doc *frame_parse_body(struct bytes json, struct error *err)
{
    AUTO_DOC struct doc *body = doc_parse(json, err);
    if (body && !doc_string(body, "type", NULL)) {
        error_format_set(err, "a message has no type");
        return NULL;
    }
    return TAKE(body);
}

int frame_write(const struct doc *body, size_t payload_length, size_t fd_count, struct buffer *out,
                struct error *err)
{
    size_t start = out->length;
    const uint8_t head[FRAME_HEADER_BYTES] = {MAGIC, FRAME_VERSION, (uint8_t)fd_count};
    buffer_add(out, head, sizeof head);
    doc_write(body, DOC_ONE_LINE, out);

    const struct frame_header header = {fd_count, out->length - start - sizeof head, payload_length};
    if (check_limits(&header, err) < 0) {
        buffer_truncate(out, start);
        return -1;
    }
    write_length(out->data + start + 4, header.json_length);
    write_length(out->data + start + 8, payload_length);
    return 0;
}
