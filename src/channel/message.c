/* Messages, sent and received by blocking. */
#include "transfer.h"

#include <errno.h>
#include <poll.h>

int message_send(int fd, struct outgoing message, struct error *err)
{
    AUTO_DOC struct doc *json = message_encode(NULL, message);
    struct sending *sending = sending_new(json, &message, err);
    if (!sending)
        return -1;
    enum parse state;
    while ((state = sending_step(sending, fd, err)) == PARSE_MORE)
        fd_wait(fd, POLLOUT, -1);
    sending_free(sending);
    return state == PARSE_DONE ? 0 : -1;
}

static int receive(int fd, const struct protocol *protocol, const struct message_kind *reply, int timeout_ms,
                   struct message *out, struct error *err)
{
    AUTO(incoming_release) struct incoming incoming = {0};
    if (incoming_wait(&incoming, fd, timeout_ms, out, err) < 0)
        return -1;
    return message_decode(out, protocol, reply, err);
}

int message_receive(int fd, const struct protocol *protocol, int timeout_ms, struct message *out,
                    struct error *err)
{
    return receive(fd, protocol, NULL, timeout_ms, out, err);
}

int message_answer(int fd, const struct message *call, int result, struct outgoing reply,
                   const struct error *failure)
{
    return message_send(fd, for_call(result < 0 ? FAILURE(failure) : reply, call->call), &(struct error){0});
}

int message_await(int fd, const struct message_kind *call, const struct interim *interim, int timeout_ms,
                  struct message *reply, struct error *err)
{
    if (receive(fd, interim ? interim->protocol : NULL, call->reply, timeout_ms, reply, err) < 0 ||
        message_failure(reply, err) < 0)
        return -1;
    if (interim && reply->kind != call->reply)
        interim->hear(interim->owner, reply);
    return reply->kind == call->reply;
}

int message_call(int fd, struct outgoing request, const struct interim *interim, int timeout_ms,
                 struct message *reply, struct error *err)
{
    /* A peer that refuses a caller says why and hangs up, perhaps before the request is written. */
    if (message_send(fd, request, err) < 0 && err->code != EPIPE)
        return -1;
    int state;
    while ((state = message_await(fd, request.kind, interim, timeout_ms, reply, err)) == 0)
        message_release(reply);
    return state < 0 ? -1 : 0;
}
