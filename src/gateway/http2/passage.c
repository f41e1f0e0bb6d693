#include "passage.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { WIRE_BYTES = 64 << 10, FIRST_FINAL_STATUS = 200 };

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, UNUSED uint8_t flags,
                    UNUSED void *owner)
{
    struct passage *passage = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!passage)
        return 0;
    passage->field_bytes += name_length + value_length;
    if (passage->field_bytes > HTTP_HEAD_MAX_BYTES || passage->fields.header_count == HTTP_HEADERS_MAX)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    http_header_add(&passage->fields, (struct bytes){name, name_length}, (struct bytes){value, value_length});
    return 0;
}

static int on_data(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
                   size_t length, UNUSED void *owner)
{
    struct passage *passage = nghttp2_session_get_stream_user_data(session, id);
    nghttp2_session_consume_connection(session, length);
    if (passage) {
        http_body_write(passage->framing, (struct bytes){data, length}, &passage->text.out);
        passage->unconsumed += length;
    }
    return 0;
}

nghttp2_session_callbacks *passage_callbacks(void)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        abort();
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    return callbacks;
}

static void forget_fields(struct passage *passage)
{
    http_head_release(&passage->fields);
    passage->field_bytes = 0;
}

void passage_forget_stream(struct passage *passage)
{
    forget_fields(passage);
    buffer_release(&passage->trailers);
    *passage = (struct passage){passage->text};
}

/* HTTP/2 may split the cookies, which HTTP/1 wants on one line. */
static void copy_fields(const struct http_head *fields, struct http_head *head)
{
    AUTO_STRINGS struct strings cookies = {0};
    for (size_t i = 0; i < fields->header_count; i++) {
        const struct http_header *field = &fields->headers[i];
        if (str_equal(field->name, "cookie"))
            strings_add(&cookies, field->value);
        else if (field->name[0] != ':' && !str_equal(field->name, "host"))
            http_header_add(head, bytes_of(field->name), bytes_of(field->value));
    }
    AUTO_FREE char *joined = cookies.count ? strings_join(&cookies, "; ") : NULL;
    http_header_set(head, "Cookie", joined);
}

void passage_write_head(struct passage *passage, struct http_head *head, bool has_body)
{
    head->minor_version = 1;
    copy_fields(&passage->fields, head);
    forget_fields(passage);
    /* Only chunks can be followed by trailers. */
    if (has_body && str_starts_with(http_header(head, "Content-Type") ?: "", "application/grpc"))
        http_header_set(head, "Content-Length", NULL);
    bool in_chunks = has_body && !http_header(head, "Content-Length");
    if (in_chunks)
        http_header_set(head, "Transfer-Encoding", "chunked");
    passage->framing = in_chunks ? HTTP_FRAMED_IN_CHUNKS : HTTP_FRAMED_BY_LENGTH;
    passage->head_written = head->method || head->status >= FIRST_FINAL_STATUS;
    http_head_write(head, &passage->text.out);
}

void passage_write_end(struct passage *passage)
{
    const struct http_head *trailers = &passage->fields;
    passage->end_written = true;
    if (passage->framing != HTTP_FRAMED_IN_CHUNKS)
        return;
    buffer_add_text(&passage->text.out, "0\r\n");
    for (size_t i = 0; i < trailers->header_count; i++)
        buffer_addf(&passage->text.out, "%s: %s\r\n", trailers->headers[i].name, trailers->headers[i].value);
    buffer_add_text(&passage->text.out, "\r\n");
}

static bool belongs_to_http1(const struct http_header *header)
{
    static const char *const names[] = {"Connection",        "Keep-Alive", "Proxy-Connection",
                                        "Transfer-Encoding", "Upgrade",    "Host"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (strcasecmp(header->name, names[i]) == 0)
            return true;
    return false;
}

static void add_field(struct field_list *list, const char *name, const char *value)
{
    *ARRAY_PUSH(list->items, list->count) =
        (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

struct field_list passage_fields(const char *const *first, const struct http_head *head)
{
    struct field_list list = {0};
    for (; *first; first += 2)
        add_field(&list, first[0], first[1]);
    for (size_t i = 0; i < head->header_count; i++)
        if (!belongs_to_http1(&head->headers[i]))
            add_field(&list, head->headers[i].name, head->headers[i].value);
    return list;
}

static bool send_trailers(nghttp2_session *session, const struct passage *passage)
{
    AUTO_STRINGS struct strings lines = {0};
    struct field_list list = {0};
    strings_split(&lines, buffer_text(&passage->trailers), "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i], *name = strsep(&value, ":");
        if (value && *name)
            add_field(&list, name, str_trim(value));
    }
    bool sent = list.count && nghttp2_submit_trailer(session, passage->id, list.items, list.count) == 0;
    free(list.items);
    return sent;
}

static enum parse take_content(struct passage *passage, uint8_t *out, size_t *length)
{
    struct stream *text = &passage->text;
    stream_fill(text, 1);
    const size_t offered = text->in.length < *length ? text->in.length : *length;
    struct bytes input = {(const uint8_t *)text->in.data, offered}, content;
    enum parse parse;
    *length = 0;
    do {
        parse = http_body_next(&passage->body, &input, &content);
        if (content.length)
            memcpy(out + *length, content.data, content.length);
        *length += content.length;
    } while (parse == PARSE_MORE && input.length > 0);
    buffer_drop(&text->in, offered - input.length);
    if (parse != PARSE_MORE || !stream_is_spent(text))
        return parse;
    return passage->body.framing == HTTP_FRAMED_BY_CLOSE && !text->reset ? PARSE_DONE
           : *length                                                     ? PARSE_MORE
                                                                         : PARSE_BAD;
}

static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *out, size_t room, uint32_t *flags,
                       UNUSED nghttp2_data_source *source, UNUSED void *owner)
{
    struct passage *passage = nghttp2_session_get_stream_user_data(session, id);
    size_t length = room;
    enum parse parse = passage ? take_content(passage, out, &length) : PARSE_BAD;
    if (parse == PARSE_BAD)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (parse == PARSE_DONE) {
        passage->end_sent = true;
        *flags |=
            NGHTTP2_DATA_FLAG_EOF | (send_trailers(session, passage) ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
    }
    passage->deferred = parse == PARSE_MORE && length == 0;
    return passage->deferred ? NGHTTP2_ERR_DEFERRED : (ssize_t)length;
}

bool passage_start_body(struct passage *passage, const struct http_head *head, nghttp2_data_provider *out)
{
    passage->head_sent = true;
    passage->end_sent = head->framing == HTTP_FRAMED_BY_LENGTH && head->body_length == 0;
    passage->body = http_body_start(head);
    passage->body.trailers = &passage->trailers;
    *out = (nghttp2_data_provider){.read_callback = provide};
    return !passage->end_sent;
}

bool passage_pump(struct passage *passage, nghttp2_session *session)
{
    struct stream *text = &passage->text;
    bool moved = stream_flush(text);
    moved |= stream_fill(text, passage->head_sent ? 1 : HTTP_HEAD_MAX_BYTES);
    if (passage->unconsumed && stream_is_flushed(text)) {
        nghttp2_session_consume_stream(session, passage->id, passage->unconsumed);
        passage->unconsumed = 0;
    }
    if (passage->deferred && (text->in.length > 0 || text->ended)) {
        passage->deferred = false;
        nghttp2_session_resume_data(session, passage->id);
        moved = true;
    }
    if (!passage->id)
        stream_rest(text);
    return moved;
}

bool frames_receive(nghttp2_session *session, struct stream *wire)
{
    bool moved = stream_fill(wire, 1);
    if (wire->in.length == 0)
        return moved;
    if (nghttp2_session_mem_recv(session, (const uint8_t *)wire->in.data, wire->in.length) < 0)
        wire->ended = wire->reset = true;
    buffer_truncate(&wire->in, 0);
    return true;
}

bool frames_send(nghttp2_session *session, struct stream *wire)
{
    bool moved = false;
    while (wire->out.length < WIRE_BYTES && !wire->shut) {
        const uint8_t *data;
        ssize_t length = nghttp2_session_mem_send(session, &data);
        if (length < 0)
            wire->ended = wire->reset = true;
        if (length <= 0)
            break;
        buffer_add(&wire->out, data, (size_t)length);
        moved = true;
    }
    return stream_flush(wire) || moved;
}

bool frames_are_over(nghttp2_session *session, const struct stream *wire)
{
    return stream_is_spent(wire) || (!nghttp2_session_want_read(session) &&
                                     !nghttp2_session_want_write(session) && stream_is_flushed(wire));
}
