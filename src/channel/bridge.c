/* One end of a bridge. It uses poll() and no libevent, because init has it too. */
#include "weir/channel/bridge.h"

#include "weir/proto/bridge.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STEP_BYTES = 64 << 10, FROM_PEER = STDIN_FILENO, TO_PEER = STDOUT_FILENO, CHANNEL = HELPER_FD };

struct stream {
    bool used;
    int id; /* 0 for the channel; above 0 if it began here, else below */
    int fd;
    bool is_socket;
    bool reading, writing; /* `fd` */
    bool ending;           /* nothing follows what waits */
    size_t in_flight;
    struct buffer waiting; /* to be written */
    /* Descriptors that go with some bytes of `waiting`, oldest first. */
    struct carried {
        uint64_t at;
        int fd;
    } carried[BRIDGE_MAX_STREAMS];
    size_t carried_count;
    uint64_t written;
};

struct bridge {
    struct buffer received, to_send;
    int last_id;
    struct stream streams[BRIDGE_MAX_STREAMS];
};

static void tell(struct bridge *bridge, struct outgoing message)
{
    AUTO_DOC struct doc *json = message_encode(NULL, message);
    frame_write(json, message.payload.length, 0, &bridge->to_send, &(struct error){0});
    buffer_add(&bridge->to_send, message.payload.data, message.payload.length);
}

/* Takes over `fd`. Returns NULL when there are too many. */
static struct stream *add_stream(struct bridge *bridge, int id, int fd, enum stream_kind kind)
{
    struct stat status;
    for (struct stream *stream = bridge->streams; stream < bridge->streams + BRIDGE_MAX_STREAMS; stream++) {
        if (stream->used)
            continue;
        *stream = (struct stream){true,
                                  id,
                                  fd,
                                  fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode),
                                  kind != STREAM_WRITABLE,
                                  kind != STREAM_READABLE};
        return stream;
    }
    close(fd);
    return NULL;
}

static void stop_writing(struct stream *stream)
{
    stream->writing = false;
    buffer_release(&stream->waiting);
    while (stream->carried_count)
        fd_close(&stream->carried[--stream->carried_count].fd);
    if (stream->is_socket)
        shutdown(stream->fd, SHUT_WR);
}

static void close_if_done(struct stream *stream)
{
    if (stream->writing && stream->ending && !stream->waiting.length)
        stop_writing(stream);
    /* Only a socket can be closed in one direction. A pty hangs up when its user has gone. */
    if (stream->writing || (stream->reading && (stream->is_socket || !stream->ending)))
        return;
    fd_close(&stream->fd);
    stream->used = false;
}

static bool read_stream(struct bridge *bridge, struct stream *stream)
{
    uint8_t bytes[STEP_BYTES];
    int fds[SOCKET_MAX_FDS];
    struct bridge_bytes data = {stream->id};
    ssize_t length = stream->is_socket
                         ? socket_receive(stream->fd, bytes, sizeof bytes, fds, &data.carried_count)
                         : read(stream->fd, bytes, sizeof bytes);
    if (length <= 0) {
        stream->reading = length < 0 && errno == EAGAIN;
        if (!stream->reading)
            tell(bridge, MESSAGE(bridge_end, stream->id));
        return true;
    }
    for (size_t i = 0; i < data.carried_count; i++) {
        /* Output and errors that share a pipe stay one stream, which keeps their order. */
        if (i && data.carried[i - 1].kind == STREAM_WRITABLE && fd_same_file(fds[i - 1], fds[i]) &&
            (fcntl(fds[i], F_GETFL) & O_ACCMODE) == O_WRONLY) {
            data.carried[i] = data.carried[i - 1];
            close(fds[i]);
            continue;
        }
        int mode = fcntl(fds[i], F_GETFL) & O_ACCMODE;
        enum stream_kind kind = mode == O_RDONLY   ? STREAM_READABLE
                                : mode == O_WRONLY ? STREAM_WRITABLE
                                                   : STREAM_BOTH_WAYS;
        data.carried[i] = (struct carried_stream){++bridge->last_id, kind};
        if (!add_stream(bridge, bridge->last_id, fds[i], kind))
            return false;
    }
    stream->in_flight += (size_t)length;
    tell(bridge, with_payload(MESSAGE_OF(bridge_data, &data), (struct bytes){bytes, (size_t)length}));
    return true;
}

/* Others may share a pipe that was passed, so it stays blocking: poll() has promised room for PIPE_BUF. */
static ssize_t write_some(int fd, struct bytes bytes)
{
    return write(fd, bytes.data, bytes.length < PIPE_BUF ? bytes.length : PIPE_BUF);
}

static void write_stream(struct bridge *bridge, struct stream *stream)
{
    struct bytes bytes = buffer_bytes(&stream->waiting);
    int fds[SOCKET_MAX_FDS];
    size_t count = 0;
    for (; count < stream->carried_count && stream->carried[count].at == stream->written; count++)
        fds[count] = stream->carried[count].fd;
    if (stream->carried_count)
        bytes.length = count ? 1 : stream->carried[0].at - stream->written;

    ssize_t length =
        stream->is_socket ? socket_send(stream->fd, bytes, fds, count) : write_some(stream->fd, bytes);
    if (length < 0 && errno != EAGAIN) {
        stop_writing(stream);
        tell(bridge, MESSAGE(bridge_deaf, stream->id));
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
    tell(bridge, MESSAGE(bridge_taken, stream->id, (uint64_t)length));
}

/* Returns the descriptor that stands for a far one here, or -1. */
static int make_stand_in(struct bridge *bridge, const struct carried_stream *carried)
{
    int ends[2];
    if (carried->id <= 0 || (carried->kind == STREAM_BOTH_WAYS ? socket_pair(ends, &(struct error){0})
                                                               : pipe2(ends, O_CLOEXEC)) < 0)
        return -1;
    bool readable = carried->kind == STREAM_READABLE;
    enum stream_kind ours = readable                           ? STREAM_WRITABLE
                            : carried->kind == STREAM_WRITABLE ? STREAM_READABLE
                                                               : STREAM_BOTH_WAYS;
    return add_stream(bridge, -carried->id, ends[readable], ours) ? ends[!readable] : -1;
}

/* A socket delivers descriptors with a byte. The last one is surely of the message that they belong to. */
static bool take_data(struct bridge *bridge, struct stream *stream, const struct bridge_bytes *data,
                      struct bytes bytes)
{
    if (!bytes.length ||
        (stream && (stream->waiting.length + bytes.length > BRIDGE_WINDOW_BYTES + STEP_BYTES ||
                    stream->carried_count + data->carried_count > BRIDGE_MAX_STREAMS)))
        return false;
    bool wanted = stream && stream->writing;
    if (wanted)
        buffer_add(&stream->waiting, bytes.data, bytes.length);
    int last = -1;
    for (size_t i = 0; i < data->carried_count; i++) {
        bool repeats = wanted && i && data->carried[i].id == data->carried[i - 1].id;
        AUTO_FD int fd = last =
            repeats ? fcntl(last, F_DUPFD_CLOEXEC, 0) : make_stand_in(bridge, &data->carried[i]);
        if (fd < 0)
            return false;
        if (wanted)
            stream->carried[stream->carried_count++] =
                (struct carried){stream->written + stream->waiting.length - 1, fd_take(&fd)};
    }
    return true;
}

static bool take_message(struct bridge *bridge, const struct message *message, struct bytes payload)
{
    if (!message->kind || message->kind == &any_error)
        return true;
    const struct bridge_bytes *data = BODY_IF(message, bridge_data);
    const struct bridge_mark *mark = message->content; /* unless it is data */
    struct stream *stream = NULL;
    for (size_t i = 0; i < BRIDGE_MAX_STREAMS && !stream; i++)
        if (bridge->streams[i].used && -bridge->streams[i].id == (data ? data->stream : mark->stream))
            stream = &bridge->streams[i];

    if (data)
        return take_data(bridge, stream, data, payload);
    if (stream && message->kind == &bridge_taken)
        stream->in_flight -= mark->bytes < stream->in_flight ? mark->bytes : stream->in_flight;
    else if (stream && message->kind == &bridge_end)
        stream->ending = true;
    else if (stream)
        stream->reading = false;
    return true;
}

/* Returns false when the peer has gone or broken the protocol. */
static bool read_peer(struct bridge *bridge)
{
    ssize_t length = read(FROM_PEER, buffer_reserve(&bridge->received, STEP_BYTES), STEP_BYTES);
    if (length <= 0)
        return length < 0 && errno == EAGAIN;
    buffer_commit(&bridge->received, (size_t)length);
    for (;;) {
        struct error err;
        struct frame_header header;
        struct bytes rest = buffer_bytes(&bridge->received);
        enum parse state = frame_parse_header(rest, &header, &err);
        rest = bytes_from(rest, FRAME_HEADER_BYTES);
        if (state == PARSE_MORE ||
            (state == PARSE_DONE && rest.length < header.json_length + header.payload_length))
            return true;
        AUTO_MESSAGE struct message message = {0};
        if (state == PARSE_BAD ||
            !(message.body = frame_parse_body((struct bytes){rest.data, header.json_length}, &err)) ||
            message_decode(&message, &bridge_messages, NULL, &err) < 0) {
            say("%s", err.message);
            return false;
        }
        if (!take_message(bridge, &message,
                          (struct bytes){rest.data + header.json_length, header.payload_length}))
            return false;
        buffer_drop(&bridge->received, FRAME_HEADER_BYTES + header.json_length + header.payload_length);
    }
}

static void write_peer(struct bridge *bridge)
{
    ssize_t length = write(TO_PEER, bridge->to_send.data, bridge->to_send.length);
    if (length > 0 || errno != EAGAIN)
        buffer_drop(&bridge->to_send, length > 0 ? (size_t)length : bridge->to_send.length);
}

/* Fills in one wait for each stream, and returns whether any stream is left. */
static bool choose_waits(struct bridge *bridge, bool peer_open, struct pollfd *waits)
{
    bool any = false;
    for (size_t i = 0; i < BRIDGE_MAX_STREAMS; i++) {
        struct stream *stream = &bridge->streams[i];
        stream->reading &= peer_open;
        stream->ending |= !peer_open;
        if (stream->used)
            close_if_done(stream);
        short events = (short)((stream->reading && stream->in_flight < BRIDGE_WINDOW_BYTES ? POLLIN : 0) |
                               (stream->waiting.length ? POLLOUT : 0));
        /* With no event asked for, a pipe still reports that its reader has gone. */
        bool waited = stream->used && (events || (stream->writing && !stream->reading));
        waits[i] = (struct pollfd){waited ? stream->fd : -1, events};
        any |= stream->used;
    }
    return any;
}

static bool serve_stream(struct bridge *bridge, struct stream *stream, const struct pollfd *wait)
{
    if (wait->revents & ~POLLIN && stream->waiting.length) {
        write_stream(bridge, stream);
    } else if (wait->revents && !wait->events) {
        stop_writing(stream);
        tell(bridge, MESSAGE(bridge_deaf, stream->id));
    }
    return !(wait->revents & ~POLLOUT && wait->events & POLLIN && stream->reading) ||
           read_stream(bridge, stream);
}

static void run(struct bridge *bridge)
{
    const struct stream *channel = add_stream(bridge, 0, CHANNEL, STREAM_BOTH_WAYS);
    struct pollfd waits[BRIDGE_MAX_STREAMS + 2];
    struct pollfd *from = &waits[BRIDGE_MAX_STREAMS], *to = from + 1;
    for (bool peer_open = true;
         choose_waits(bridge, peer_open, waits) || (peer_open && bridge->to_send.length);) {
        bool unwritten = false;
        for (size_t i = 0; i < BRIDGE_MAX_STREAMS; i++)
            unwritten |= bridge->streams[i].waiting.length ||
                         (peer_open && bridge->streams[i].used && bridge->streams[i].in_flight);
        /* A peer that does not read is not read either, which bounds what is kept for it. */
        bool backed_up =
            bridge->to_send.length > (size_t)BRIDGE_MAX_STREAMS * (BRIDGE_WINDOW_BYTES + STEP_BYTES);
        *from = (struct pollfd){peer_open && !backed_up ? FROM_PEER : -1, POLLIN};
        *to = (struct pollfd){bridge->to_send.length ? TO_PEER : -1, POLLOUT};
        bool channel_open = channel->used && channel->id == 0;
        if (poll(waits, ARRAY_LENGTH(waits), channel_open || unwritten ? -1 : BRIDGE_LINGER_MS) == 0)
            return;
        for (size_t i = 0; i < BRIDGE_MAX_STREAMS; i++)
            peer_open &= serve_stream(bridge, &bridge->streams[i], &waits[i]);
        if (from->revents)
            peer_open &= read_peer(bridge);
        if (bridge->to_send.length)
            write_peer(bridge);
    }
}

int bridge_start(int from_peer, int to_peer, struct process *out, struct error *err)
{
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    if (process_fork((const int[]){from_peer, to_peer, STDERR_FILENO, theirs}, 4, out, err) < 0)
        return -1;
    if (out->pid)
        return fd_take(&ours);

    /* Ctrl-C is for its owner, who may have more to say to the far end. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    fd_set_nonblocking(TO_PEER, true);
    run(NEW(struct bridge));
    _exit(0);
}
