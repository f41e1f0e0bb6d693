/* The client's side. Each stream gets a lane, and a lane whose exchange ended cleanly serves the next. */
#include <stdlib.h>
#include <string.h>

#include "http2.h"
#include "passage.h"

enum {
    MAX_STREAMS = 100,
    STREAM_WINDOW_BYTES = 256 << 10,
    CONNECTION_WINDOW_BYTES = 16 << 20,
    FIRST_FINAL_STATUS = 200,
};

struct lane {
    struct passage passage; /* first, so that a stream's user data is its lane too */
    int64_t connection;
    char *method;
    bool reused;
    bool spent; /* it serves no further stream */
    struct lane *next;
};

struct front {
    struct connection *connection;
    nghttp2_session *session;
    struct lane *lanes;
};

static void on_lane_ready(void *connection)
{
    connection_run(connection);
}

static void lane_free(const struct front *front, struct lane *lane)
{
    struct connection *connection = connection_find(front->connection->gateway, lane->connection);
    bool cut_short = lane->spent || lane->passage.id;
    if (connection)
        (cut_short ? connection_abort : connection_close)(connection);
    passage_forget_stream(&lane->passage);
    stream_close(&lane->passage.text);
    free(lane->method);
    free(lane);
}

static bool is_idle(const struct lane *lane)
{
    const struct stream *text = &lane->passage.text;
    return !lane->passage.id && !lane->spent && !text->ended && text->in.length == 0;
}

static struct lane *take_lane(struct front *front)
{
    for (struct lane *lane = front->lanes; lane; lane = lane->next) {
        if (is_idle(lane)) {
            lane->reused = true;
            return lane;
        }
    }
    struct lane *lane = NEW(struct lane);
    stream_open_in_memory(&lane->passage.text, front->connection->gateway->loop, on_lane_ready,
                          front->connection);
    const struct connection *connection = connection_open_lane(front->connection, &lane->passage.text);
    lane->connection = connection ? connection->id : -1;
    if (!connection) {
        lane_free(front, lane);
        return NULL;
    }
    lane->next = front->lanes;
    front->lanes = lane;
    return lane;
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *front)
{
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct lane *lane = take_lane(front);
    if (!lane)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    lane->passage.id = frame->hd.stream_id;
    str_replace(&lane->method, NULL);
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, lane);
}

/* The lane parses this anew, and judges what it finds. */
static void write_request(struct lane *lane, bool has_body)
{
    const struct http_head *fields = &lane->passage.fields;
    AUTO_HEAD struct http_head head = {str_copy(http_header(fields, ":method") ?: ""),
                                       str_copy(http_header(fields, ":path") ?: "")};
    str_replace(&lane->method, head.method);
    http_header_set(&head, "Host", http_header(fields, ":authority") ?: http_header(fields, "host"));
    passage_write_head(&lane->passage, &head, has_body);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, UNUSED void *front)
{
    struct lane *lane = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (!lane || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!lane->passage.head_written)
        write_request(lane, !ends);
    if (ends)
        passage_write_end(&lane->passage);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, UNUSED uint32_t error, UNUSED void *front)
{
    struct lane *lane = nghttp2_session_get_stream_user_data(session, id);
    if (!lane)
        return 0;
    lane->spent |=
        !lane->passage.end_written || !lane->passage.end_sent || !stream_is_flushed(&lane->passage.text);
    passage_forget_stream(&lane->passage);
    return 0;
}

/* A server may close a kept connection just as a request leaves. The client can repeat one that only reads.
 */
static void give_up(const struct front *front, struct lane *lane)
{
    bool repeatable = lane->reused && (str_equal(lane->method, "GET") || str_equal(lane->method, "HEAD"));
    lane->passage.head_sent = lane->spent = true;
    nghttp2_submit_rst_stream(front->session, NGHTTP2_FLAG_NONE, lane->passage.id,
                              repeatable ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR);
}

static bool send_response_head(const struct front *front, struct lane *lane)
{
    struct passage *passage = &lane->passage;
    AUTO_HEAD struct http_head head = {0};
    enum parse parse =
        http_response_parse(buffer_bytes(&passage->text.in), lane->method, &head, &(struct error){0});
    if (parse == PARSE_MORE && !passage->text.ended)
        return false;
    if (parse != PARSE_DONE) {
        give_up(front, lane);
        return true;
    }
    buffer_drop(&passage->text.in, head.wire_length);
    lane->spent |= !head.minor_version || strcasestr(http_header(&head, "Connection") ?: "", "close");

    AUTO_FREE char *status = str_format("%u", head.status);
    struct field_list fields = passage_fields((const char *[]){":status", status, NULL}, &head);
    nghttp2_data_provider body;
    if (head.status < FIRST_FINAL_STATUS)
        nghttp2_submit_headers(front->session, NGHTTP2_FLAG_NONE, passage->id, NULL, fields.items,
                               fields.count, NULL);
    else
        nghttp2_submit_response(front->session, passage->id, fields.items, fields.count,
                                passage_start_body(passage, &head, &body) ? &body : NULL);
    free(fields.items);
    return true;
}

static bool pump_lanes(struct front *front)
{
    bool moved = false;
    for (struct lane **link = &front->lanes, *lane; (lane = *link);) {
        if (!lane->passage.id && !is_idle(lane)) {
            *link = lane->next;
            lane_free(front, lane);
            continue;
        }
        moved |= passage_pump(&lane->passage, front->session);
        if (lane->passage.head_written && !lane->passage.head_sent)
            moved |= send_response_head(front, lane);
        link = &lane->next;
    }
    return moved;
}

static struct front *front_new(struct connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
    };
    struct front *front = NEW(struct front);
    front->connection = connection;
    nghttp2_session_callbacks *callbacks = passage_callbacks();
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_option *options;
    if (nghttp2_option_new(&options) != 0)
        abort();
    nghttp2_option_set_no_auto_window_update(options, true);
    if (nghttp2_session_server_new2(&front->session, callbacks, front, options) != 0)
        abort();
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(front->session, NGHTTP2_FLAG_NONE, settings, ARRAY_LENGTH(settings));
    nghttp2_session_set_local_window_size(front->session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW_BYTES);
    return front;
}

enum step front_step(struct connection *connection)
{
    struct front *front = connection->front = connection->front ?: front_new(connection);
    bool moved = frames_receive(front->session, &connection->client);
    moved |= pump_lanes(front);
    moved |= frames_send(front->session, &connection->client);
    bool over = frames_are_over(front->session, &connection->client) || connection->client.shut;
    return over ? STEP_FINISHED : step_of(moved);
}

void front_free(struct front *front)
{
    if (!front)
        return;
    nghttp2_session_del(front->session);
    while (front->lanes) {
        struct lane *lane = front->lanes;
        front->lanes = lane->next;
        lane_free(front, lane);
    }
    free(front);
}
