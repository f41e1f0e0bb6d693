#include "weir/parse/http.h"

#include "reader.h"

struct http_body http_body_start(const struct http_head *head)
{
    uint64_t left = head->framing == HTTP_FRAMED_BY_CLOSE ? UINT64_MAX : head->body_length;
    return (struct http_body){.framing = head->framing, .left = left};
}

static bool end_line(struct http_body *body)
{
    switch (body->place) {
    case HTTP_CHUNK_SIZE:
    case HTTP_CHUNK_EXTENSION:
        body->place = body->left > 0 ? HTTP_CHUNK_DATA : HTTP_CHUNK_TRAILER_START;
        body->overhead = 0;
        return true;
    case HTTP_CHUNK_DATA_END:
        body->place = HTTP_CHUNK_START;
        return true;
    case HTTP_CHUNK_TRAILER:
        if (body->trailers)
            buffer_add_text(body->trailers, "\r\n");
        body->place = HTTP_CHUNK_TRAILER_START;
        return true;
    case HTTP_CHUNK_TRAILER_START:
        body->place = HTTP_CHUNK_FINISHED;
        return true;
    default:
        return false;
    }
}

static bool read_size_byte(struct http_body *body, uint8_t byte)
{
    int digit = hex_digit(byte);
    if (digit < 0) {
        bool sized = body->place == HTTP_CHUNK_SIZE;
        body->place = HTTP_CHUNK_EXTENSION;
        return sized && (byte == ';' || byte == ' ' || byte == '\t');
    }
    if (body->left > INT64_MAX >> 4)
        return false;
    body->left = body->left << 4 | (unsigned)digit;
    body->place = HTTP_CHUNK_SIZE;
    return true;
}

/* Lines end in CR LF, and neither byte may appear alone. */
static bool read_framing_byte(struct http_body *body, uint8_t byte)
{
    bool after_return = body->after_return;
    body->after_return = byte == '\r';
    if (++body->overhead > HTTP_CHUNK_OVERHEAD_MAX_BYTES || after_return != (byte == '\n'))
        return false;
    if (byte == '\r' || byte == '\n')
        return byte == '\r' || end_line(body);
    if (body->place == HTTP_CHUNK_START || body->place == HTTP_CHUNK_SIZE)
        return read_size_byte(body, byte);
    if (body->place == HTTP_CHUNK_TRAILER_START)
        body->place = HTTP_CHUNK_TRAILER;
    if (body->place == HTTP_CHUNK_TRAILER && body->trailers)
        buffer_add_char(body->trailers, (char)byte);
    return body->place != HTTP_CHUNK_DATA_END;
}

static struct bytes take_content(struct http_body *body, struct bytes *input)
{
    struct bytes content = {input->data, input->length < body->left ? input->length : (size_t)body->left};
    *input = bytes_from(*input, content.length);
    body->left -= content.length;
    return content;
}

enum parse http_body_next(struct http_body *body, struct bytes *input, struct bytes *content)
{
    if (body->framing != HTTP_FRAMED_IN_CHUNKS) {
        *content = take_content(body, input);
        return body->left == 0 ? PARSE_DONE : PARSE_MORE;
    }

    *content = (struct bytes){0};
    while (input->length > 0 && body->place != HTTP_CHUNK_DATA && body->place != HTTP_CHUNK_FINISHED) {
        if (!read_framing_byte(body, input->data[0]))
            return PARSE_BAD;
        *input = bytes_from(*input, 1);
    }
    if (body->place == HTTP_CHUNK_DATA) {
        *content = take_content(body, input);
        if (body->left == 0)
            body->place = HTTP_CHUNK_DATA_END;
    }
    return body->place == HTTP_CHUNK_FINISHED ? PARSE_DONE : PARSE_MORE;
}

void http_body_write(enum http_framing framing, struct bytes content, struct buffer *out)
{
    if (content.length == 0)
        return;
    if (framing == HTTP_FRAMED_IN_CHUNKS)
        buffer_addf(out, "%zx\r\n", content.length);
    buffer_add(out, content.data, content.length);
    if (framing == HTTP_FRAMED_IN_CHUNKS)
        buffer_add_text(out, "\r\n");
}

void http_body_write_end(enum http_framing framing, struct buffer *out)
{
    if (framing == HTTP_FRAMED_IN_CHUNKS)
        buffer_add_text(out, "0\r\n\r\n");
}
