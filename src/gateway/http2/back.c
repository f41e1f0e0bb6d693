/* The server's side. To its lane it is a server that speaks HTTP/1, and that hangs up when anything fails. */
#include <stdlib.h>

#include "http2.h"
#include "passage.h"

/* The socket is read only as fast as the lane takes it, so the window holds nothing in memory. */
enum { WINDOW_BYTES = 32 << 20, STATUS_MAX = 999, FIRST_FINAL_STATUS = 200 };

struct back {
    struct passage passage;
    struct stream wire;
    nghttp2_session *session;
    bool asked_for_head; /* the request is a HEAD */
    bool over;
};

static void write_response(struct back *back, bool ends)
{
    struct passage *passage = &back->passage;
    int64_t status = 0;
    number_parse(http_header(&passage->fields, ":status") ?: "", 0, STATUS_MAX, &status);
    AUTO_HEAD struct http_head head = {.status = (unsigned)status};
    bool bodiless = back->asked_for_head || status < FIRST_FINAL_STATUS || status == 204 || status == 304;
    if (ends && !bodiless)
        http_header_set(&passage->fields, "content-length", "0");
    passage_write_head(passage, &head, !ends && !bodiless);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct back *back = owner;
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (!nghttp2_session_get_stream_user_data(session, frame->hd.stream_id) ||
        (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!back->passage.head_written)
        write_response(back, ends);
    if (ends)
        passage_write_end(&back->passage);
    return 0;
}

static int on_close(UNUSED nghttp2_session *session, int32_t id, UNUSED uint32_t error, void *owner)
{
    struct back *back = owner;
    if (id != back->passage.id)
        return 0;
    back->over |= !back->passage.end_written || !back->passage.end_sent;
    passage_forget_stream(&back->passage);
    return 0;
}

static bool send_request_head(struct back *back)
{
    struct passage *passage = &back->passage;
    AUTO_HEAD struct http_head head = {0};
    enum parse parse = http_request_parse(buffer_bytes(&passage->text.in), &head, &(struct error){0});
    back->over |= parse == PARSE_BAD;
    if (parse != PARSE_DONE)
        return false;
    buffer_drop(&passage->text.in, head.wire_length);
    back->asked_for_head = str_equal(head.method, "HEAD");
    const char *const first[] = {":method", head.method,  ":scheme",
                                 "https",   ":authority", http_header(&head, "Host") ?: "",
                                 ":path",   head.target,  NULL};
    struct field_list fields = passage_fields(first, &head);
    nghttp2_data_provider body;
    passage->id = nghttp2_submit_request(back->session, NULL, fields.items, fields.count,
                                         passage_start_body(passage, &head, &body) ? &body : NULL, passage);
    back->over |= passage->id < 0;
    free(fields.items);
    return true;
}

bool back_pump(struct connection *connection)
{
    struct back *back = connection->back;
    if (!back)
        return false;
    struct stream *text = &back->passage.text;
    bool moved = stream_flush(text);
    if (stream_is_flushed(text) && !back->over)
        moved |= frames_receive(back->session, &back->wire);
    moved |= passage_pump(&back->passage, back->session);
    if (!back->passage.id && !back->over)
        moved |= send_request_head(back);
    moved |= frames_send(back->session, &back->wire);
    back->over |= frames_are_over(back->session, &back->wire);
    if (text->twin && !(back->over && stream_is_flushed(text)))
        return moved;
    back_free(TAKE(connection->back));
    return true;
}

enum step back_step(struct connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, false},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES},
    };
    back_free(connection->back);
    struct back *back = connection->back = NEW(struct back);
    connection_wrap_server(connection, &back->wire, &back->passage.text);
    nghttp2_session_callbacks *callbacks = passage_callbacks();
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    if (nghttp2_session_client_new(&back->session, callbacks, back) != 0)
        abort();
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(back->session, NGHTTP2_FLAG_NONE, settings, ARRAY_LENGTH(settings));
    nghttp2_session_set_local_window_size(back->session, NGHTTP2_FLAG_NONE, 0, WINDOW_BYTES);
    return connection_enter(connection, PHASE_HTTP);
}

void back_free(struct back *back)
{
    if (!back)
        return;
    nghttp2_session_del(back->session);
    passage_forget_stream(&back->passage);
    stream_close(&back->passage.text);
    stream_close(&back->wire);
    free(back);
}
