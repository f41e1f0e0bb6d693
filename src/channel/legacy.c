/* Messages, sent and received by blocking. */
#include "transfer.h"

#include <poll.h>

#include "weir/sys.h"

struct doc *message_of_error(const struct error *err)
{
    struct doc *body = doc_message("error");
    doc_set_string(body, "message", err->message);
    doc_set_int(body, "code", err->code);
    return body;
}

int message_check(const struct message *message, struct error *err)
{
    if (!str_equal(message->type, "error"))
        return 0;
    return error_coded(err, (int)doc_int(message->body, "code", 0), "%s",
                       doc_string(message->body, "message", "an unknown failure"));
}

int message_write(int fd, const struct doc *body, const struct attachment *attachment, struct error *err)
{
    struct sending *sending = sending_new(body,
                                          attachment ? &(struct outgoing){.payload = attachment->payload,
                                                                          .fds = attachment->fds,
                                                                          .fd_count = attachment->fd_count}
                                                     : &(struct outgoing){0},
                                          err);
    if (!sending)
        return -1;
    enum parse state;
    while ((state = sending_step(sending, fd, err)) == PARSE_MORE)
        fd_wait(fd, POLLOUT, -1);
    sending_free(sending);
    return state == PARSE_DONE ? 0 : -1;
}

int message_read(int fd, int timeout_ms, struct message *out, struct error *err)
{
    AUTO(incoming_release) struct incoming incoming = {0};
    return incoming_wait(&incoming, fd, timeout_ms, out, err);
}

int message_expect(int fd, const char *type, int timeout_ms, struct message *out, struct error *err)
{
    if (message_read(fd, timeout_ms, out, err) < 0 || message_check(out, err) < 0)
        return -1;
    if (!str_equal(out->type, type))
        return error_set(err, "expected the message '%s', but got '%s'", type, out->type);
    return 0;
}
