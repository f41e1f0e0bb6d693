/* One side of a connection: a non-blocking socket, plain or under TLS, or one of a pair in memory.
 * Nothing here fails: an error ends the stream. A `bool` result says whether anything happened. */
#ifndef WEIR_GATEWAY_RELAY_STREAM_H
#define WEIR_GATEWAY_RELAY_STREAM_H

#include <event2/event.h>

#include "weir/base.h"

/* Pipes count against a quota of the user's, so a stream has one only while bytes are in it. */
struct pipe_pool {
    unsigned lent;
    bool has_spare;
    int spare[2];
};

struct stream {
    int fd;              /* -1 in memory, and when not open */
    struct stream *twin; /* in memory, until that closes */
    struct ssl_st *tls;
    struct event *event;
    void (*ready)(void *owner);
    void *owner;

    bool readable, writable; /* since the last edge */
    bool ended;              /* nothing more will be read */
    bool reset;              /* it ended with an error */
    bool shut;               /* nothing more can be written */

    struct buffer in, out;
    struct pipe_pool *pool;
    int pipe[2];
    size_t piped; /* bytes in the pipe, which go out before `out` */
    uint64_t written;
};

/* Takes over `fd`. `written` goes on counting from an earlier socket. */
void stream_open(struct stream *stream, int fd, struct event_base *loop, struct pipe_pool *pool,
                 void (*ready)(void *owner), void *owner);
/* Opens a stream in memory. Join two before using either: each then reads what the other writes. */
void stream_open_in_memory(struct stream *stream, struct event_base *loop, void (*ready)(void *owner),
                           void *owner);
void stream_join(struct stream *a, struct stream *b);
void stream_move(struct stream *to, struct stream *from); /* a socket; `from` is left closed */
bool stream_is_open(const struct stream *stream);
void stream_close(struct stream *stream);
void stream_abort(struct stream *stream); /* closes it with a reset */

bool stream_fill(struct stream *stream, size_t limit); /* reads, unless `in` holds `limit` bytes */
bool stream_flush(struct stream *stream);
bool stream_shut(struct stream *stream); /* ends the output, if it has all been written */

bool stream_is_flushed(const struct stream *stream);
bool stream_is_spent(const struct stream *stream); /* it has ended, and `in` is empty */

/* Moves some bytes, at most `*limit`, which it reduces. Between plain sockets they stay in the kernel. */
bool stream_pass(struct stream *from, struct stream *to, uint64_t *limit);

/* Frees the buffers that are empty. */
void stream_rest(struct stream *stream);

#endif
