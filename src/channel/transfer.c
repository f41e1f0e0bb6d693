#include "transfer.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "weir/sys.h"

/* Memory grows with what arrives, not with what a header claims. */
enum { STEP_MAX_BYTES = 256 << 10 };

static enum parse failed_io(struct error *err)
{
    if (errno == EAGAIN)
        return PARSE_MORE;
    if (errno == EPIPE || errno == ECONNRESET)
        (void)error_coded(err, EPIPE, "the other process has ended");
    else
        error_format_errno(err, "cannot talk to the other process");
    return PARSE_BAD;
}

static enum parse fill(int fd, struct buffer *buffer, size_t length, struct message *message,
                       struct error *err)
{
    while (buffer->length < length) {
        size_t step = length - buffer->length < STEP_MAX_BYTES ? length - buffer->length : STEP_MAX_BYTES;
        ssize_t got =
            socket_receive(fd, buffer_reserve(buffer, step), step, message->fds, &message->fd_count);
        if (got == 0)
            errno = EPIPE;
        if (got <= 0)
            return failed_io(err);
        buffer_commit(buffer, got);
    }
    return PARSE_DONE;
}

enum parse incoming_step(struct incoming *incoming, int fd, struct message *out, struct error *err)
{
    struct message *message = &incoming->message;
    const struct frame_header *header = &incoming->header;
    enum parse state = fill(fd, &incoming->head, FRAME_HEADER_BYTES, message, err);
    if (state == PARSE_DONE)
        state = frame_parse_header(buffer_bytes(&incoming->head), &incoming->header, err);
    if (state == PARSE_DONE)
        state = fill(fd, &incoming->head, FRAME_HEADER_BYTES + header->json_length, message, err);
    if (state == PARSE_DONE)
        state = fill(fd, &message->payload, header->payload_length, message, err);
    if (state != PARSE_DONE)
        return state;

    if (message->fd_count != header->fd_count) {
        error_format_set(err, "a message lost its descriptors; the limit on open files may be too low");
        return PARSE_BAD;
    }
    message->body = frame_parse_body(bytes_from(buffer_bytes(&incoming->head), FRAME_HEADER_BYTES), err);
    if (!message->body)
        return PARSE_BAD;
    message->type = doc_string(message->body, "type", "");
    *out = *message;
    *message = (struct message){0};
    incoming_release(incoming);
    return PARSE_DONE;
}

int incoming_wait(struct incoming *incoming, int fd, int timeout_ms, struct message *out, struct error *err)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    enum parse state;
    while ((state = incoming_step(incoming, fd, out, err)) == PARSE_MORE)
        if (fd_wait(fd, POLLIN, timeout_ms < 0 ? -1 : clock_ms_until(deadline)) <= 0)
            return error_coded(err, ETIMEDOUT, "no answer came within %s",
                               duration_label(timeout_ms / 1000).text);
    return state == PARSE_DONE ? 0 : -1;
}

void incoming_release(struct incoming *incoming)
{
    buffer_release(&incoming->head);
    message_release(&incoming->message);
}

struct sending *sending_new(const struct doc *body, const struct outgoing *extra, struct error *err)
{

    struct sending *sending = NEW(struct sending);
    int result = frame_write(body, extra->payload.length, extra->fd_count, &sending->data, err);
    for (size_t i = 0; result == 0 && i < extra->fd_count; i++)
        if ((sending->fds[sending->fd_count++] = fcntl(extra->fds[i], F_DUPFD_CLOEXEC, 0)) < 0)
            result = error_errno(err, "cannot pass a descriptor");
    if (result < 0) {
        sending_free(sending);
        return NULL;
    }
    buffer_add(&sending->data, extra->payload.data, extra->payload.length);
    return sending;
}

enum parse sending_step(struct sending *sending, int fd, struct error *err)
{
    while (sending->sent < sending->data.length) {
        ssize_t sent = socket_send(fd, bytes_from(buffer_bytes(&sending->data), sending->sent), sending->fds,
                                   sending->sent ? 0 : sending->fd_count);
        if (sent < 0)
            return failed_io(err);
        sending->sent += sent;
    }
    return PARSE_DONE;
}

void sending_free(struct sending *sending)
{
    for (size_t i = 0; i < sending->fd_count; i++)
        fd_close(&sending->fds[i]);
    buffer_release(&sending->data);
    free(sending);
}
