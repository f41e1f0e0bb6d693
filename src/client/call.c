/* Calls to the service, and the control sockets that some of them bring. */
#include "transport.h"
#include "weir/service.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

static const struct error cut_short = {.message = "the service ended before it was done"};

static void say_notices(UNUSED void *owner, const struct message *report)
{
    if (report->kind == &service_says_notice)
        say("%s", BODY(report, service_says_notice)->text);
}

static int call_far(int interrupt, struct outgoing request, const struct interim *interim,
                    struct message *reply, struct error *err)
{
    AUTO_FD int socket = transport_open(request, err);
    if (socket < 0 || message_send(socket, MESSAGE(service_tie), err) < 0 ||
        message_send(socket, request, err) < 0)
        return -1;
    for (;; message_release(reply)) {
        struct pollfd waits[] = {{socket, POLLIN}, {interrupt, POLLIN}};
        if (poll(waits, ARRAY_LENGTH(waits), -1) > 0 && !waits[0].revents)
            return error_coded(err, EINTR, "the start was interrupted");
        int state = message_await(socket, request.kind, interim, -1, reply, err);
        if (state < 0 && !reply->type)
            *err = cut_short;
        if (state != 0)
            return state < 0 ? -1 : 0;
    }
}

int client_call_until(int interrupt, struct outgoing request, const struct interim *interim,
                      struct message *reply, struct error *err)
{
    static const struct interim plain = {&service_reports, say_notices};
    AUTO_MESSAGE struct message unwanted = {0};
    if (client_is_remote())
        return call_far(interrupt, request, interim ?: &plain, reply ?: &unwanted, err);
    return service_call(request, interim ?: &plain, interrupt, reply ?: &unwanted, err);
}

int client_call(struct outgoing request, const struct interim *interim, struct message *reply,
                struct error *err)
{
    return client_call_until(-1, request, interim, reply, err);
}

/* From an event loop */

struct client_ask {
    const struct ask_handlers *handlers;
    void *owner;
    struct channel *channel;
    struct call *call;
};

static void on_done(void *owner, struct message *reply, const struct error *failure)
{
    const struct client_ask ask = *(struct client_ask *)owner;
    free(owner);
    channel_close(ask.channel);
    ask.handlers->done(ask.owner, reply, failure && failure->code == EPIPE ? &cut_short : failure);
}

static void on_report(void *owner, const struct message *report)
{
    const struct client_ask *ask = owner;
    if (ask->handlers->hear)
        ask->handlers->hear(ask->owner, report);
}

struct client_ask *client_ask(struct event_base *loop, struct outgoing request,
                              const struct ask_handlers *handlers, void *owner, struct error *err)
{
    static const struct channel_handlers channel_handlers = {.protocol = &service_reports};
    int socket = transport_open(request, err);
    if (socket < 0)
        return NULL;
    struct client_ask *ask = NEW(struct client_ask);
    *ask = (struct client_ask){handlers, owner, channel_open(loop, socket, &channel_handlers, ask)};
    ask->call = channel_call(ask->channel, request, -1, on_done, ask);
    call_listen(ask->call, on_report);
    return ask;
}

void client_hang_up(struct client_ask *ask)
{
    if (!ask)
        return;
    call_cancel(ask->call);
    channel_close(ask->channel);
    free(ask);
}

/* Control sockets */

int control_wait(int socket, struct ending *out, struct error *err)
{
    AUTO_MESSAGE struct message message = {0};
    if (message_receive(socket, &control_reports, -1, &message, err) < 0) {
        if (err->code == EPIPE && client_is_remote())
            return error_set(err, "the connection to the session has ended; its work is kept, and `weir ls` "
                                  "shows whether it still runs");
        return err->code != EPIPE ? -1
                                  : error_set(err, "the session's supervisor was killed, and the session "
                                                   "with it; its work is kept: see `weir ls`");
    }
    if (message.kind == &session_says_notice)
        say("%s", BODY(&message, session_says_notice)->text);
    if (message.kind != &session_says_ended)
        return message_failure(&message, err);
    COPY(ending, &BODY(&message, session_says_ended)->ending, out);
    return 1;
}

void control_tell(int socket, struct outgoing message)
{
    message_send(socket, message, &(struct error){0});
}
