#include "weir/channel/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STEP_BYTES = 64 << 10 };

void streams_tell(struct streams *streams, struct outgoing message)
{
    AUTO_DOC struct doc *json = message_encode(NULL, message);
    if (frame_write(json, message.payload.length, 0, &streams->to_send, &(struct error){0}) < 0)
        streams->peer_gone = true;
    buffer_add(&streams->to_send, message.payload.data, message.payload.length);
}

/* Beginning and ending */

static enum stream_medium medium_of(int fd)
{
    int domain;
    if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) < 0)
        return STREAM_FILE;
    return domain == AF_UNIX ? STREAM_UNIX : STREAM_TCP;
}

static struct stream *add_stream(struct streams *streams, int id, int fd, enum stream_kind kind)
{
    if (streams->count == streams->most || streams_find(streams, id)) {
        close(fd);
        return NULL;
    }
    struct stream *stream = NEW(struct stream);
    *stream = (struct stream){id, fd, medium_of(fd), kind != STREAM_WRITABLE, kind != STREAM_READABLE};
    if (stream->medium == STREAM_TCP)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (!streams->items)
        streams->items = mem_zeroed(streams->most, sizeof(struct stream *));
    return streams->items[streams->count++] = stream;
}

struct stream *streams_begin(struct streams *streams, int fd, enum stream_kind kind)
{
    streams->last_id = streams->last_id % INT_MAX + 1;
    return add_stream(streams, streams->last_id, fd, kind);
}

struct stream *streams_join(struct streams *streams, int far_id, int fd, enum stream_kind kind)
{
    if (far_id >= 0)
        return add_stream(streams, -far_id, fd, kind);
    close(fd);
    return NULL;
}

struct stream *streams_find(const struct streams *streams, int id)
{
    for (size_t i = 0; i < streams->count; i++)
        if (streams->items[i]->id == id)
            return streams->items[i];
    return NULL;
}

int streams_stand_in(struct streams *streams, const struct carried_stream *far)
{
    int ends[2];
    if (far->id <= 0 ||
        (far->kind == STREAM_BOTH_WAYS ? socket_pair(ends, &(struct error){0}) : pipe2(ends, O_CLOEXEC)) < 0)
        return -1;
    bool readable = far->kind == STREAM_READABLE;
    enum stream_kind ours = readable                       ? STREAM_WRITABLE
                            : far->kind == STREAM_WRITABLE ? STREAM_READABLE
                                                           : STREAM_BOTH_WAYS;
    AUTO_FD int theirs = ends[!readable];
    fd_set_nonblocking(ends[readable], true);
    return streams_join(streams, far->id, ends[readable], ours) ? fd_take(&theirs) : -1;
}

bool streams_carry(struct streams *streams, int *fds, size_t count, struct carried_stream *out)
{
    bool room = streams->count + count <= streams->most;
    for (size_t i = 0; room && i < count; i++) {
        int mode = fcntl(fds[i], F_GETFL) & O_ACCMODE;
        const struct stream *last = i ? streams_find(streams, out[i - 1].id) : NULL;
        /* Output and errors that share a pipe stay one stream, which keeps their order. */
        if (last && out[i - 1].kind == STREAM_WRITABLE && mode == O_WRONLY &&
            fd_same_file(last->fd, fds[i])) {
            out[i] = out[i - 1];
            continue;
        }
        enum stream_kind kind = mode == O_RDONLY   ? STREAM_READABLE
                                : mode == O_WRONLY ? STREAM_WRITABLE
                                                   : STREAM_BOTH_WAYS;
        room = streams_begin(streams, fd_take(&fds[i]), kind) != NULL;
        out[i] = (struct carried_stream){streams->last_id, kind};
    }
    for (size_t i = 0; i < count; i++)
        fd_close(&fds[i]);
    return room;
}

void streams_refuse(struct streams *streams, int far_id)
{
    if (far_id > 0)
        streams_tell(streams, MESSAGE(bridge_end, -far_id, .broken = true));
}

/* Not all that `fd` gives has come out at the far end yet. */
static bool is_sending(const struct stream *stream)
{
    return stream->reading || stream->taken < stream->sent;
}

static void stop_reading(struct stream *stream)
{
    stream->reading = false;
    stream->taken = stream->sent;
}

static void stop_writing(struct stream *stream)
{
    stream->writing = false;
    buffer_release(&stream->waiting);
    while (stream->carried_count)
        fd_close(&stream->carried[--stream->carried_count].fd);
    free(TAKE(stream->carried));
    /* Any other is about to be closed, and a reset must not follow an orderly end. */
    if (stream->medium != STREAM_FILE && is_sending(stream) && !stream->broken)
        shutdown(stream->fd, SHUT_WR);
}

void streams_drop(struct streams *streams, struct stream *stream)
{
    stop_writing(stream);
    streams_tell(streams, MESSAGE(bridge_deaf, stream->id));
}

static void free_stream(struct stream *stream)
{
    stop_writing(stream);
    if (stream->broken)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(stream->fd);
    free(stream);
}

void streams_tidy(struct streams *streams)
{
    size_t kept = 0;
    for (size_t i = 0; i < streams->count; i++) {
        struct stream *stream = streams->items[i];
        if (streams->peer_gone) {
            stop_reading(stream);
            stream->ending = true;
        }
        if (stream->writing && stream->ending && !stream->waiting.length)
            stop_writing(stream);
        /* Only a socket can be closed in one direction. A pty hangs up when its user has gone. */
        if (stream->writing || (is_sending(stream) && (stream->medium != STREAM_FILE || !stream->ending)))
            streams->items[kept++] = stream;
        else
            free_stream(stream);
    }
    streams->count = kept;
}

void streams_release(struct streams *streams)
{
    while (streams->count)
        free_stream(streams->items[--streams->count]);
    free(TAKE(streams->items));
    buffer_release(&streams->received);
    buffer_release(&streams->to_send);
}

/* The descriptors here */

/* A reset is passed on as one, so that half an answer is not taken for a whole one. */
static void end_reading(struct streams *streams, struct stream *stream, bool failed)
{
    stream->reading = false;
    stream->broken |= failed && stream->medium == STREAM_TCP;
    streams_tell(streams, MESSAGE(bridge_end, stream->id, .broken = stream->broken));
    if (stream->broken) {
        stop_reading(stream);
        stop_writing(stream);
    }
}

static void read_stream(struct streams *streams, struct stream *stream)
{
    uint8_t bytes[STEP_BYTES];
    int fds[SOCKET_MAX_FDS];
    struct bridge_bytes data = {stream->id};
    ssize_t length = stream->medium == STREAM_UNIX && streams->carry_descriptors
                         ? socket_receive(stream->fd, bytes, sizeof bytes, fds, &data.carried_count)
                         : read(stream->fd, bytes, sizeof bytes);
    if (length <= 0) {
        if (length == 0 || errno != EAGAIN)
            end_reading(streams, stream, length < 0);
        return;
    }
    if (!streams_carry(streams, fds, data.carried_count, data.carried)) {
        streams->peer_gone = true;
        return;
    }
    stream->sent += (size_t)length;
    streams_tell(streams,
                 with_payload(MESSAGE_OF(bridge_data, &data), (struct bytes){bytes, (size_t)length}));
}

/* Others may share a pipe that was passed, so it stays blocking: poll() has promised room for PIPE_BUF. */
static ssize_t write_some(int fd, struct bytes bytes)
{
    bool all = bytes.length < PIPE_BUF || fcntl(fd, F_GETFL) & O_NONBLOCK;
    return write(fd, bytes.data, all ? bytes.length : PIPE_BUF);
}

static void write_stream(struct streams *streams, struct stream *stream)
{
    struct bytes bytes = buffer_bytes(&stream->waiting);
    int fds[SOCKET_MAX_FDS];
    size_t count = 0;
    for (; count < stream->carried_count && stream->carried[count].at == stream->written; count++)
        fds[count] = stream->carried[count].fd;
    if (stream->carried_count)
        bytes.length = count ? 1 : stream->carried[0].at - stream->written;

    ssize_t length = stream->medium == STREAM_FILE ? write_some(stream->fd, bytes)
                                                   : socket_send(stream->fd, bytes, fds, count);
    if (length < 0 && errno != EAGAIN) {
        stream->broken |= errno == ECONNRESET && stream->medium == STREAM_TCP;
        streams_drop(streams, stream);
    }
    if (length <= 0)
        return;
    stream->carried_count -= count;
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    for (size_t i = 0; i < stream->carried_count; i++)
        stream->carried[i] = stream->carried[i + count];
    stream->written += (uint64_t)length;
    buffer_drop(&stream->waiting, (size_t)length);
    streams_tell(streams, MESSAGE(bridge_taken, stream->id, (uint64_t)length));
}

static struct pollfd wait_of(const struct stream *stream)
{
    short events =
        (short)((stream->reading && stream->sent - stream->taken < STREAM_WINDOW_BYTES ? POLLIN : 0) |
                (stream->waiting.length ? POLLOUT : 0));
    /* With no event asked for, a pipe still reports that its reader has gone. */
    return (struct pollfd){events || (stream->writing && !stream->reading) ? stream->fd : -1, events};
}

static void serve_stream(struct streams *streams, struct stream *stream, const struct pollfd *wait)
{
    if (wait->revents & ~POLLIN && stream->waiting.length)
        write_stream(streams, stream);
    else if (wait->revents && !wait->events)
        streams_drop(streams, stream);
    if (wait->revents & ~POLLOUT && wait->events & POLLIN && stream->reading)
        read_stream(streams, stream);
}

/* The far end */

/* A socket delivers descriptors with a byte. The last one is surely of the message that they belong to. */
static bool take_data(struct streams *streams, struct stream *stream, const struct bridge_bytes *data,
                      struct bytes bytes)
{
    if (!bytes.length || (data->carried_count && !streams->carry_descriptors) ||
        (stream && (stream->waiting.length + bytes.length > STREAM_WINDOW_BYTES + STEP_BYTES ||
                    stream->carried_count + data->carried_count > streams->most)))
        return false;
    bool wanted = stream && stream->writing;
    if (wanted)
        buffer_add(&stream->waiting, bytes.data, bytes.length);
    int last = -1;
    for (size_t i = 0; i < data->carried_count; i++) {
        bool repeats = wanted && i && data->carried[i].id == data->carried[i - 1].id;
        AUTO_FD int fd = last =
            repeats ? fcntl(last, F_DUPFD_CLOEXEC, 0) : streams_stand_in(streams, &data->carried[i]);
        if (fd < 0)
            return false;
        if (!wanted)
            continue;
        stream->carried = mem_resize(stream->carried, stream->carried_count + 1, sizeof *stream->carried);
        stream->carried[stream->carried_count++] =
            (struct carried){stream->written + stream->waiting.length - 1, fd_take(&fd)};
    }
    return true;
}

static bool take_message(struct streams *streams, const struct message *message, struct bytes payload)
{
    const struct bridge_bytes *data = BODY_IF(message, bridge_data);
    const struct bridge_mark *mark = message->content; /* unless it is data */
    int far_id = data ? data->stream : mark->stream;
    struct stream *stream = far_id == INT_MIN ? NULL : streams_find(streams, -far_id);
    if (data)
        return take_data(streams, stream, data, payload);
    if (!stream)
        return true;
    uint64_t in_flight = stream->sent - stream->taken;
    if (message->kind == &bridge_taken)
        stream->taken += mark->bytes < in_flight ? mark->bytes : in_flight;
    stream->ending |= message->kind == &bridge_end;
    stream->broken |= mark->broken;
    if (message->kind == &bridge_deaf || mark->broken)
        stop_reading(stream);
    return true;
}

/* The payload stays in `received`, up to `*end`. */
static enum parse next_message(const struct streams *streams, struct message *out, struct bytes *payload,
                               size_t *end, struct error *err)
{
    struct frame_header header;
    struct bytes rest = bytes_from(buffer_bytes(&streams->received), *end);
    enum parse state = frame_parse_header(rest, &header, err);
    if (state != PARSE_DONE)
        return state;
    rest = bytes_from(rest, FRAME_HEADER_BYTES);
    if (rest.length < header.json_length + header.payload_length)
        return PARSE_MORE;
    *payload = (struct bytes){rest.data + header.json_length, header.payload_length};
    *end += FRAME_HEADER_BYTES + header.json_length + header.payload_length;
    out->body = frame_parse_body((struct bytes){rest.data, header.json_length}, err);
    return out->body && message_decode(out, &bridge_messages, NULL, err) == 0 ? PARSE_DONE : PARSE_BAD;
}

bool streams_receive(struct streams *streams, const struct protocol *protocol, struct message *out)
{
    size_t end = 0;
    bool found = false;
    while (!found) {
        struct error err = {.message = "the far end sent more than it may"};
        struct bytes payload = {0};
        AUTO_MESSAGE struct message message = {0};
        enum parse state = next_message(streams, &message, &payload, &end, &err);
        if (state == PARSE_MORE)
            break;
        bool own = message.kind && message.kind != &any_error;
        if (state == PARSE_BAD || (own && !take_message(streams, &message, payload)) ||
            (!message.kind && protocol && message_decode(&message, protocol, NULL, &err) < 0)) {
            say("%s", err.message);
            streams->peer_gone = true;
            end = streams->received.length;
            break;
        }
        found = !own && protocol && message.kind && message.kind != &any_error;
        if (found) {
            buffer_add(&message.payload, payload.data, payload.length);
            *out = message;
            message = (struct message){0};
        }
    }
    buffer_drop(&streams->received, end);
    return found;
}

static void read_peer(struct streams *streams)
{
    ssize_t length = read(streams->from_peer, buffer_reserve(&streams->received, STEP_BYTES), STEP_BYTES);
    if (length > 0)
        buffer_commit(&streams->received, (size_t)length);
    else if (length == 0 || errno != EAGAIN)
        streams->peer_gone = true;
}

void streams_flush(struct streams *streams)
{
    if (!streams->to_send.length)
        return;
    ssize_t length = write(streams->to_peer, streams->to_send.data, streams->to_send.length);
    if (length > 0 || errno != EAGAIN)
        buffer_drop(&streams->to_send, length > 0 ? (size_t)length : streams->to_send.length);
}

int streams_turn(struct streams *streams, struct pollfd *own, size_t own_count, int timeout_ms)
{
    streams_tidy(streams);
    streams_flush(streams);
    size_t count = streams->count, all = count + own_count + 2;
    AUTO_FREE struct pollfd *waits = mem_zeroed(all, sizeof *waits);
    for (size_t i = 0; i < count + own_count; i++)
        waits[i] = i < count ? wait_of(streams->items[i]) : own[i - count];
    /* A peer that does not read is not read either, which bounds what is kept for it. */
    bool backed_up = streams->to_send.length >
                     (count + 1) * (STREAM_WINDOW_BYTES + STEP_BYTES) + (size_t)FRAME_MAX_JSON_BYTES;
    waits[all - 2] = (struct pollfd){streams->peer_gone || backed_up ? -1 : streams->from_peer, POLLIN};
    waits[all - 1] = (struct pollfd){streams->to_send.length ? streams->to_peer : -1, POLLOUT};

    int ready = poll(waits, all, timeout_ms);
    for (size_t i = 0; i < own_count; i++)
        own[i].revents = waits[count + i].revents;
    for (size_t i = 0; i < count; i++)
        serve_stream(streams, streams->items[i], &waits[i]);
    if (waits[all - 2].revents)
        read_peer(streams);
    if (waits[all - 1].revents)
        streams_flush(streams);
    return ready != 0;
}
