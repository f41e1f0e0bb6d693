/* Messages, sent and received in an event loop. */
#include "transfer.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "weir/sys.h"

/* So that one busy peer cannot starve the rest of the loop. */
enum { MESSAGES_PER_TURN = 32 };

struct call {
    TAILQ_ENTRY(call) link;
    struct channel *channel;
    int64_t number;
    const struct message_kind *reply;
    struct event *deadline;
    int timeout_ms;
    call_done *done; /* NULL once nobody waits for it any more */
    void (*hear)(void *owner, const struct message *message);
    void *owner;
};

struct channel {
    int fd;
    const struct channel_handlers *handlers;
    void *owner;
    struct event *readable, *writable;
    struct incoming incoming;
    struct sending *first, *last;
    size_t backlog;
    TAILQ_HEAD(, call) calls; /* oldest first */
    int64_t calls_made;
    struct error *failure; /* why sending broke, until `closed` is called */
    bool deaf;             /* the peer reads no more; what it has sent is still delivered */
    bool paused, ended;
    bool in_handler, close_wanted;
};

static void drop_first(struct channel *channel)
{
    struct sending *first = channel->first;
    channel->first = first->next;
    channel->backlog -= first->data.length;
    sending_free(first);
}

static void stop_sending(struct channel *channel, const struct error *why)
{
    while (channel->first)
        drop_first(channel);
    event_del(channel->writable);
    channel->deaf = true;
    if (why->code == EPIPE || channel->failure || channel->ended)
        return;
    channel->failure = NEW(struct error);
    *channel->failure = *why;
    event_active(channel->readable, EV_READ, 0);
}

static void write_backlog(struct channel *channel)
{
    while (channel->first) {
        struct error err;
        enum parse state = sending_step(channel->first, channel->fd, &err);
        if (state == PARSE_MORE) {
            event_add(channel->writable, NULL);
            return;
        }
        if (state == PARSE_BAD)
            stop_sending(channel, &err);
        else
            drop_first(channel);
    }
}

void timer_start(struct event *timer, int64_t ms)
{
    event_add(timer, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

static void finish_call(struct call *call, struct message *reply, const struct error *failure)
{
    call_done *done = call->done;
    void *owner = call->owner;
    TAILQ_REMOVE(&call->channel->calls, call, link);
    event_free(call->deadline);
    free(call);
    if (done)
        done(owner, reply, failure);
}

static void fail_calls(struct channel *channel, const struct error *why)
{
    /* Not those that a `done` makes meanwhile: each of them fails in the next turn of the loop. */
    int64_t last = channel->calls_made;
    for (struct call *call; (call = TAILQ_FIRST(&channel->calls)) && call->number <= last;)
        finish_call(call, NULL, why);
}

static const struct error peer_has_gone = {EPIPE, "the other process has ended"};

static void end(struct channel *channel, const struct error *why)
{
    /* A peer of another release may not be able to read this, but its header tells it why. */
    if (why->code == EPROTONOSUPPORT || why->code == EPROTO)
        channel_send(channel, FAILURE(why));
    channel->ended = true;
    event_del(channel->readable);
    event_del(channel->writable);
    fail_calls(channel, why);
    if (channel->handlers->closed && !channel->close_wanted)
        channel->handlers->closed(channel->owner, why->code == EPIPE ? NULL : why);
}

/* A peer that does not repeat the numbers of calls answers them in order. */
static struct call *find_call(const struct channel *channel, int64_t number)
{
    struct call *call = TAILQ_FIRST(&channel->calls);
    while (call && number && call->number != number)
        call = TAILQ_NEXT(call, link);
    return call;
}

static int deliver(struct channel *channel, struct message *message, struct error *err)
{
    struct call *call = find_call(channel, doc_int(message->body, "call", 0));
    if (message_decode(message, channel->handlers->protocol, call ? call->reply : NULL, err) < 0)
        return -1;
    if (call && message_failure(message, err) < 0)
        finish_call(call, NULL, err);
    else if (call && message->kind == call->reply)
        finish_call(call, message, NULL);
    else if (call && message->call && call->hear)
        call->hear(call->owner, message);
    else if (channel->handlers->message)
        channel->handlers->message(channel->owner, message);
    return 0;
}

/* Returns whether there may be more to read. */
static bool deliver_one(struct channel *channel)
{
    if (channel->failure) {
        end(channel, channel->failure);
        return false;
    }
    if (channel->paused)
        return false;
    struct error err;
    AUTO_MESSAGE struct message message = {0};
    enum parse state = incoming_step(&channel->incoming, channel->fd, &message, &err);
    if (state == PARSE_DONE && deliver(channel, &message, &err) < 0)
        state = PARSE_BAD;
    if (state == PARSE_BAD)
        end(channel, &err);
    return state == PARSE_DONE;
}

static void on_readable(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct channel *channel = argument;
    channel->in_handler = true;
    for (int i = 0; i < MESSAGES_PER_TURN && !channel->ended && !channel->close_wanted; i++)
        if (!deliver_one(channel))
            break;
    channel->in_handler = false;
    if (channel->close_wanted)
        channel_close(channel);
}

static void on_writable(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct channel *channel = argument;
    write_backlog(channel);
    if (!channel->first && !channel->deaf && !channel->ended && channel->handlers->drained)
        channel->handlers->drained(channel->owner);
}

struct channel *channel_open(struct event_base *loop, int fd, const struct channel_handlers *handlers,
                             void *owner)
{
    struct channel *channel = NEW(struct channel);
    *channel = (struct channel){
        .fd = fd,
        .handlers = handlers,
        .owner = owner,
        .readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, channel),
        .writable = event_new(loop, fd, EV_WRITE, on_writable, channel),
    };
    TAILQ_INIT(&channel->calls);
    fd_set_nonblocking(fd, true);
    event_add(channel->readable, NULL);
    return channel;
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    if (channel->in_handler) {
        channel->close_wanted = true;
        return;
    }
    channel->in_handler = channel->ended = true; /* so that a `done` which closes it again does no harm */
    while (!TAILQ_EMPTY(&channel->calls))
        fail_calls(channel, &peer_has_gone);
    while (channel->first)
        drop_first(channel);
    event_free(channel->readable);
    event_free(channel->writable);
    incoming_release(&channel->incoming);
    fd_close(&channel->fd);
    free(channel->failure);
    free(channel);
}

void channel_send(struct channel *channel, struct outgoing message)
{
    if (channel->deaf)
        return;
    struct error err;
    struct sending *sending = NULL;
    AUTO_DOC struct doc *json = message_encode(NULL, message);
    if (channel->backlog > CHANNEL_MAX_BACKLOG_BYTES)
        error_format_set(&err, "the other process has stopped reading");
    else
        sending = sending_new(json, &message, &err);
    if (!sending) {
        stop_sending(channel, &err);
        return;
    }

    bool was_idle = !channel->first;
    *(was_idle ? &channel->first : &channel->last->next) = sending;
    channel->last = sending;
    channel->backlog += sending->data.length;
    if (was_idle)
        write_backlog(channel);
}

size_t channel_backlog(const struct channel *channel)
{
    return channel->backlog;
}

void channel_pause(struct channel *channel, bool paused)
{
    channel->paused = paused;
    if (channel->ended || channel->failure)
        return;
    if (paused)
        event_del(channel->readable);
    else
        event_add(channel->readable, NULL);
}

int channel_flush(struct channel *channel, int timeout_ms)
{
    int64_t deadline = clock_steady_ms() + timeout_ms;
    while (write_backlog(channel), channel->first)
        if (fd_wait(channel->fd, POLLOUT, timeout_ms < 0 ? -1 : clock_ms_until(deadline)) <= 0)
            return -1;
    return channel->deaf ? -1 : 0;
}

/* A call that has timed out keeps its place, so that its late reply is not taken for the next one's. */
static void on_deadline(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct call *call = argument;
    struct error late;
    call_done *done = call->done;
    if (call->channel->ended) {
        finish_call(call, NULL, &peer_has_gone);
        return;
    }
    (void)error_coded(&late, ETIMEDOUT, "no answer came within %s",
                      duration_label(call->timeout_ms / 1000).text);
    call_cancel(call);
    done(call->owner, NULL, &late);
}

struct call *channel_call(struct channel *channel, struct outgoing request, int timeout_ms, call_done *done,
                          void *owner)
{
    struct call *call = NEW(struct call);
    *call = (struct call){.channel = channel,
                          .number = ++channel->calls_made,
                          .reply = request.kind->reply,
                          .deadline = evtimer_new(event_get_base(channel->readable), on_deadline, call),
                          .timeout_ms = timeout_ms,
                          .done = done,
                          .owner = owner};
    TAILQ_INSERT_TAIL(&channel->calls, call, link);
    if (channel->ended || timeout_ms >= 0)
        timer_start(call->deadline, channel->ended ? 0 : timeout_ms);
    channel_send(channel, for_call(request, call->number));
    return call;
}

void call_listen(struct call *call, void (*hear)(void *owner, const struct message *message))
{
    call->hear = hear;
}

void call_cancel(struct call *call)
{
    call->done = NULL;
    call->hear = NULL;
    event_del(call->deadline);
}

void awaited_done(void *owner, struct message *reply, const struct error *failure)
{
    struct awaited *awaited = owner;
    awaited->done = true;
    awaited->failed = failure != NULL;
    if (failure) {
        awaited->failure = *failure;
    } else if (reply) {
        awaited->reply = *reply;
        *reply = (struct message){0};
    }
}

int call_await(struct event_base *loop, struct call *call, struct awaited *awaited, const bool *give_up,
               struct error *err)
{
    while (!awaited->done && !(give_up && *give_up))
        event_base_loop(loop, EVLOOP_ONCE);
    if (!awaited->done) {
        call_cancel(call);
        awaited_done(awaited, NULL, &(struct error){EINTR, "the wait was interrupted"});
    }
    if (awaited->failed)
        *err = awaited->failure;
    return awaited->failed ? -1 : 0;
}

void awaited_release(struct awaited *awaited)
{
    message_release(&awaited->reply);
}
