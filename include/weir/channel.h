/* Messages between weir's processes: frames on a unix socket, with descriptors beside them. The blocking
 * functions serve helpers that do one thing at a time; `struct channel` serves an event loop, in which
 * nothing may wait. A socket can go from the first to the second, because a blocking read takes only one
 * message. Throughout, a timeout of -1 is for ever. */
#ifndef WEIR_CHANNEL_H
#define WEIR_CHANNEL_H

#include "weir/proto/message.h"

struct event;
struct event_base;

/* Blocking. Reading fails with EPIPE when the peer has gone and with ETIMEDOUT; after either, the socket is
 * of no more use. */

int message_send(int fd, struct outgoing message, struct error *err);
int message_receive(int fd, const struct protocol *protocol, int timeout_ms, struct message *out,
                    struct error *err);

/* Answers a call: with `reply`, or with `failure` when `result` is negative. */
int message_answer(int fd, const struct message *call, int result, struct outgoing reply,
                   const struct error *failure);

/* Hears what a peer says before its reply. */
struct interim {
    const struct protocol *protocol;
    void (*hear)(void *owner, const struct message *message);
    void *owner;
};

/* Sends a call and waits for its reply; an error in its place becomes `err`. `interim` may be NULL. The
 * timeout is for each message. */
int message_call(int fd, struct outgoing request, const struct interim *interim, int timeout_ms,
                 struct message *reply, struct error *err);

/* One step of that, after the sending: returns 1 for the reply, and 0 for anything before it. */
int message_await(int fd, const struct message_kind *call, const struct interim *interim, int timeout_ms,
                  struct message *reply, struct error *err);

/* Starts a supervisor for a session of weir's own, and returns the socket to it. `streams` are the command's
 * three, or NULL. */
struct start_request;
int session_start_own(const struct start_request *request, const int *streams, struct error *err);

/* In an event loop */

struct channel;

/* A peer that lets more than this pile up is dropped. Watch channel_backlog() long before. */
enum { CHANNEL_MAX_BACKLOG_BYTES = 128 << 20 };

/* Called only from the loop, never from inside channel_send(). Any of them may close the channel. */
struct channel_handlers {
    void (*message)(void *owner, struct message *message); /* optional: all but the replies to calls */
    /* Optional: the peer has gone (`why` is NULL) or broken the protocol. Nothing follows; close the channel.
     * Until then, what is sent and flushed still reaches a peer that has only stopped writing. */
    void (*closed)(void *owner, const struct error *why);
    void (*drained)(void *owner);    /* optional: a backlog has all been written */
    const struct protocol *protocol; /* of what arrives */
};

/* Takes over `fd`, and makes it non-blocking. `handlers` must outlive the channel. */
struct channel *channel_open(struct event_base *loop, int fd, const struct channel_handlers *handlers,
                             void *owner) RETURNS_NONNULL;
/* Drops what is not yet written, and fails the open calls with EPIPE. NULL is fine. */
void channel_close(struct channel *channel);

/* Writes at once what the socket takes, and queues the rest. A failure shows as `closed`. */
void channel_send(struct channel *channel, struct outgoing message);

size_t channel_backlog(const struct channel *channel);
void channel_pause(struct channel *channel, bool paused);   /* stops and resumes reading */
int channel_flush(struct channel *channel, int timeout_ms); /* blocks; for a process that is about to end */

/* A call: the one way to ask another process something without waiting for it. */
struct call;

/* Gets either the reply or the failure: the peer's own error, ETIMEDOUT, or EPIPE when the channel has
 * closed. It is called exactly once, unless the call is cancelled, and never before channel_call() returns.
 */
typedef void call_done(void *owner, struct message *reply, const struct error *failure);

struct call *channel_call(struct channel *channel, struct outgoing request, int timeout_ms, call_done *done,
                          void *owner) RETURNS_NONNULL;
/* Messages that carry the call's number, and are not its reply, then go to `hear`. */
void call_listen(struct call *call, void (*hear)(void *owner, const struct message *message));
void call_cancel(struct call *call); /* a reply that still comes is dropped */

/* For code that reads as a sequence, and runs outside every handler: it turns the loop while it waits, so all
 * else goes on. Pass awaited_done() and a zeroed `struct awaited` to anything that takes a call_done. */
struct awaited {
    bool done, failed;
    struct message reply;
    struct error failure;
};
call_done awaited_done;
/* Returns the call's result. Once `*give_up` (optional) is true, cancels the call and fails with EINTR. */
int call_await(struct event_base *loop, struct call *call, struct awaited *awaited, const bool *give_up,
               struct error *err);
void awaited_release(struct awaited *awaited);
#define AUTO_AWAITED AUTO(awaited_release)

void timer_start(struct event *timer, int64_t ms);

#endif
