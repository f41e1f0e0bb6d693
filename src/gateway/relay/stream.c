#include "stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "weir/channel.h"
#include "weir/sys.h"

enum {
    READ_BYTES = 60 << 10,
    PIPE_BYTES = 256 << 10,
    PIPES_MAX = 8,
    TWIN_BYTES = 64 << 10, /* with this much unread, a stream in memory takes no more */
};

static bool borrow_pipe(struct stream *stream)
{
    struct pipe_pool *pool = stream->pool;
    if (pool->has_spare) {
        stream->pipe[0] = pool->spare[0];
        stream->pipe[1] = pool->spare[1];
        pool->has_spare = false;
    } else {
        if (pool->lent == PIPES_MAX || pipe2(stream->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
            return false;
        /* Past the user's quota this fails, and the pipe is only slower. */
        fcntl(stream->pipe[0], F_SETPIPE_SZ, PIPE_BYTES);
    }
    pool->lent++;
    return true;
}

static void return_pipe(struct stream *stream)
{
    struct pipe_pool *pool = stream->pool;
    if (stream->piped > 0 || pool->has_spare) {
        close(stream->pipe[0]);
        close(stream->pipe[1]);
    } else {
        pool->spare[0] = stream->pipe[0];
        pool->spare[1] = stream->pipe[1];
        pool->has_spare = true;
    }
    stream->piped = 0;
    pool->lent--;
}

static void on_edge(UNUSED evutil_socket_t fd, short what, void *context)
{
    struct stream *stream = context;
    /* TLS may need to write in order to read, and the reverse. */
    stream->readable |= stream->tls || what & EV_READ;
    stream->writable |= stream->tls || what & EV_WRITE;
    stream->ready(stream->owner);
}

void stream_open(struct stream *stream, int fd, struct event_base *loop, struct pipe_pool *pool,
                 void (*ready)(void *owner), void *owner)
{
    *stream = (struct stream){
        .fd = fd, .ready = ready, .owner = owner, .writable = true, .pool = pool, .written = stream->written};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    stream->event = event_new(loop, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_edge, stream);
    if (event_add(stream->event, NULL) < 0)
        stream->ended = stream->reset = stream->shut = true;
}

void stream_open_in_memory(struct stream *stream, struct event_base *loop, void (*ready)(void *owner),
                           void *owner)
{
    *stream = (struct stream){.fd = -1, .ready = ready, .owner = owner, .written = stream->written};
    stream->event = evtimer_new(loop, on_edge, stream);
}

void stream_join(struct stream *a, struct stream *b)
{
    a->twin = b;
    b->twin = a;
}

void stream_move(struct stream *to, struct stream *from)
{
    struct event_base *loop = event_get_base(from->event);
    *to = *from;
    *from = (struct stream){.fd = -1, .written = from->written};
    event_free(to->event);
    to->event = event_new(loop, to->fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST, on_edge, to);
    if (event_add(to->event, NULL) < 0)
        to->ended = to->reset = to->shut = true;
}

bool stream_is_open(const struct stream *stream)
{
    return stream->event;
}

static void wake(const struct stream *stream)
{
    timer_start(stream->event, 0);
}

/* Where `to` is empty, nothing is copied. */
static void move_all(struct buffer *from, struct buffer *to)
{
    if (to->length == 0) {
        struct buffer empty = *to;
        *to = *from;
        *from = empty;
        return;
    }
    buffer_add(to, from->data, from->length);
    buffer_truncate(from, 0);
}

static void give_to_twin(struct stream *stream)
{
    stream->written += stream->out.length;
    move_all(&stream->out, &stream->twin->in);
}

void stream_close(struct stream *stream)
{
    if (!stream_is_open(stream))
        return;
    if (stream->twin) {
        stream->twin->twin = NULL;
        stream->twin->ended = stream->twin->shut = true;
        wake(stream->twin);
    }
    if (stream->piped > 0)
        return_pipe(stream);
    event_free(stream->event);
    if (stream->tls)
        SSL_free(stream->tls);
    fd_close(&stream->fd);
    buffer_release(&stream->in);
    buffer_release(&stream->out);
    *stream = (struct stream){.fd = -1, .written = stream->written};
}

void stream_abort(struct stream *stream)
{
    if (stream->twin)
        stream->twin->reset = true;
    if (stream->fd >= 0)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    stream_close(stream);
}

/* Gives the result of a TLS read or write the form that a socket's has. */
static ssize_t tls_result(const struct stream *stream, int result)
{
    if (result > 0)
        return result;
    int why = SSL_get_error(stream->tls, result);
    ERR_clear_error();
    errno = why == SSL_ERROR_WANT_READ || why == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return why == SSL_ERROR_ZERO_RETURN ? 0 : -1;
}

/* Returns whether the read changed anything. */
static bool note_read(struct stream *stream, ssize_t result)
{
    if (result < 0 && errno == EAGAIN) {
        stream->readable = false;
        return false;
    }
    stream->ended = result <= 0;
    stream->reset = result < 0;
    return true;
}

bool stream_fill(struct stream *stream, size_t limit)
{
    if (stream->twin && stream->twin->out.length > 0 && stream->in.length < limit) {
        give_to_twin(stream->twin);
        wake(stream->twin);
        return true;
    }
    if (stream->fd < 0 || !stream->readable || stream->ended || stream->in.length >= limit)
        return false;

    /* Most reads bring little or nothing, and are not worth a large allocation. */
    char borrowed[READ_BYTES];
    bool in_place = stream->in.capacity - stream->in.length > READ_BYTES / 2;
    char *room = in_place ? buffer_reserve(&stream->in, READ_BYTES) : borrowed;
    size_t length = 0;
    bool changed = false;
    /* TLS gives one record a call. */
    do {
        ssize_t got =
            stream->tls ? tls_result(stream, SSL_read(stream->tls, room + length, (int)(READ_BYTES - length)))
                        : recv(stream->fd, room, READ_BYTES, 0);
        changed |= note_read(stream, got);
        length += got > 0 ? (size_t)got : 0;
    } while (stream->tls && stream->readable && !stream->ended &&
             length + SSL3_RT_MAX_PLAIN_LENGTH <= READ_BYTES);
    if (in_place)
        buffer_commit(&stream->in, length);
    else if (length > 0)
        buffer_add(&stream->in, borrowed, length);
    return changed;
}

/* Returns the number of bytes written. */
static size_t note_write(struct stream *stream, ssize_t result)
{
    if (result > 0) {
        stream->written += (size_t)result;
        return (size_t)result;
    }
    if (result < 0 && errno == EAGAIN)
        stream->writable = false;
    else
        stream->shut = true;
    return 0;
}

static void flush_pipe(struct stream *stream)
{
    while (stream->piped > 0 && stream->writable && !stream->shut)
        stream->piped -= note_write(
            stream, splice(stream->pipe[0], NULL, stream->fd, NULL, stream->piped, SPLICE_F_NONBLOCK));
    if (stream->piped == 0 || stream->shut)
        return_pipe(stream);
}

static void flush_buffer(struct stream *stream)
{
    if (stream->twin && !stream->shut && stream->twin->in.length < TWIN_BYTES) {
        give_to_twin(stream);
        wake(stream->twin);
    }
    size_t done = 0;
    while (done < stream->out.length && stream->fd >= 0 && stream->writable && !stream->shut) {
        struct bytes rest = bytes_from(buffer_bytes(&stream->out), done);
        done += note_write(
            stream, stream->tls ? tls_result(stream, SSL_write(stream->tls, rest.data, (int)rest.length))
                                : send(stream->fd, rest.data, rest.length, MSG_NOSIGNAL));
    }
    buffer_drop(&stream->out, stream->shut ? stream->out.length : done);
}

bool stream_flush(struct stream *stream)
{
    size_t before = stream->piped + stream->out.length;
    if (stream->piped > 0)
        flush_pipe(stream);
    if (stream->piped == 0 && stream->out.length > 0)
        flush_buffer(stream);
    return stream->piped + stream->out.length != before;
}

bool stream_shut(struct stream *stream)
{
    if (stream->shut || !stream_is_flushed(stream))
        return false;
    if (stream->tls && SSL_is_init_finished(stream->tls) &&
        tls_result(stream, SSL_shutdown(stream->tls) < 0 ? -1 : 1) < 0 && errno == EAGAIN)
        return false;
    if (stream->twin) {
        stream->twin->ended = true;
        wake(stream->twin);
    } else {
        shutdown(stream->fd, SHUT_WR);
    }
    stream->shut = true;
    return true;
}

bool stream_is_flushed(const struct stream *stream)
{
    return stream->piped == 0 && stream->out.length == 0;
}

bool stream_is_spent(const struct stream *stream)
{
    return stream->ended && stream->in.length == 0;
}

static bool pass_through_pipe(struct stream *from, struct stream *to, uint64_t *limit)
{
    size_t wanted = *limit < PIPE_BYTES ? (size_t)*limit : PIPE_BYTES;
    ssize_t got = splice(from->fd, NULL, to->pipe[1], NULL, wanted, SPLICE_F_NONBLOCK);
    bool changed = note_read(from, got);
    to->piped = got > 0 ? (size_t)got : 0;
    *limit -= to->piped;
    flush_pipe(to);
    return changed;
}

bool stream_pass(struct stream *from, struct stream *to, uint64_t *limit)
{
    if (*limit == 0 || to->shut || !stream_is_flushed(to))
        return false;
    bool plain = from->fd >= 0 && to->fd >= 0 && !from->tls && !to->tls;
    if (plain && from->in.length == 0 && from->readable && !from->ended && borrow_pipe(to))
        return pass_through_pipe(from, to, limit);

    bool changed = stream_fill(from, 1);
    size_t length = from->in.length < *limit ? from->in.length : (size_t)*limit;
    if (length == 0)
        return changed;
    if (length == from->in.length) {
        move_all(&from->in, &to->out);
    } else {
        buffer_add(&to->out, from->in.data, length);
        buffer_drop(&from->in, length);
    }
    *limit -= length;
    stream_flush(to);
    return true;
}

void stream_rest(struct stream *stream)
{
    if (stream->in.length == 0)
        buffer_release(&stream->in);
    if (stream->out.length == 0)
        buffer_release(&stream->out);
}
