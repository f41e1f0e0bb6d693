/* One HTTP/2 stream, joined to HTTP/1 text. Both directions are here; the front and the back add the heads.
 */
#ifndef WEIR_GATEWAY_HTTP2_PASSAGE_H
#define WEIR_GATEWAY_HTTP2_PASSAGE_H

#include <nghttp2/nghttp2.h>

#include "../relay/stream.h"
#include "weir/parse/http.h"

/* It is its stream's user data. */
struct passage {
    struct stream text;
    int32_t id; /* of its stream; 0 between two */

    /* From frames to text */
    struct http_head fields; /* of the block that is arriving, pseudo-headers too */
    size_t field_bytes;
    bool head_written, end_written;
    enum http_framing framing;
    size_t unconsumed; /* bytes for which the peer has yet to get new room */

    /* From text to frames */
    bool head_sent, end_sent, deferred;
    struct http_body body;
    struct buffer trailers;
};

/* With the callbacks for fields and data. Free it with nghttp2_session_callbacks_del(). */
nghttp2_session_callbacks *passage_callbacks(void);
void passage_forget_stream(struct passage *passage);

/* Writes a head whose first line is filled in, with the fields that have arrived. */
void passage_write_head(struct passage *passage, struct http_head *head, bool has_body);
void passage_write_end(struct passage *passage); /* any fields that have arrived are trailers */

/* The fields for a head: `first` are names and values, up to a NULL. They borrow from both. */
struct field_list {
    nghttp2_nv *items;
    size_t count;
};
struct field_list passage_fields(const char *const *first, const struct http_head *head);

/* Starts on the body that follows `head` in the text. False when there is none. */
bool passage_start_body(struct passage *passage, const struct http_head *head, nghttp2_data_provider *out);

/* Moves what can be moved. Each says whether anything was. A session that fails ends `wire`. */
bool passage_pump(struct passage *passage, nghttp2_session *session);
bool frames_receive(nghttp2_session *session, struct stream *wire);
bool frames_send(nghttp2_session *session, struct stream *wire);
bool frames_are_over(nghttp2_session *session, const struct stream *wire);

#endif
