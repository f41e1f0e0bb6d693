/* Messages between weir's processes: frames on a unix socket, with descriptors beside them.
 * Blocking calls serve start-up and short-lived helpers; `struct channel` serves an event loop. A socket
 * may go from the first to the second, because a blocking read takes no more than one message. */
#ifndef WEIR_CHANNEL_H
#define WEIR_CHANNEL_H

#include "weir/proto/frame.h"

struct event_base;

/* What was received. It owns all of it: keep a descriptor with fd_take(), or the body with TAKE(). */
struct message {
    const char *type; /* borrowed from the body */
    struct doc *body;
    struct buffer payload;
    int fds[FRAME_MAX_FDS];
    size_t fd_count;
};

void message_release(struct message *message);

#define AUTO_MESSAGE AUTO(message_release)

/* What may travel beside a body. It is copied; the sender keeps its descriptors. */
struct attachment {
    struct bytes payload;
    const int *fds;
    size_t fd_count;
};

/* A message of type "error" that carries `err`, and its way back: -1 and `err` for such a message, else 0. */
struct doc *message_of_error(const struct error *err);
int message_check(const struct message *message, struct error *err);

/* Blocking. `attachment` may be NULL, and a timeout of -1 is for ever. Reading fails with EPIPE when the
 * peer has gone and with ETIMEDOUT; after either, the socket is of no more use. */
int message_write(int fd, const struct doc *body, const struct attachment *attachment, struct error *err);
int message_read(int fd, int timeout_ms, struct message *out, struct error *err);

/* Reads one message, and fails unless it has this type. An "error" message becomes `err`. */
int message_expect(int fd, const char *type, int timeout_ms, struct message *out, struct error *err);

/* In an event loop */

struct channel;

/* A peer that lets more than this pile up is dropped. Watch channel_backlog() long before. */
enum { CHANNEL_MAX_BACKLOG_BYTES = 128 << 20 };

/* Called only from the loop, never from inside channel_send(). Any of them may close the channel. */
struct channel_handlers {
    void (*message)(void *owner, struct message *message);
    /* The peer has gone (`why` is NULL) or broken the protocol. Nothing follows; close the channel.
     * Until then, what is sent and flushed still reaches a peer that has only stopped writing. */
    void (*closed)(void *owner, const struct error *why);
    void (*drained)(void *owner); /* optional: a backlog has all been written */
};

/* Takes over `fd`, and makes it non-blocking. `handlers` must outlive the channel. */
struct channel *channel_open(struct event_base *loop, int fd, const struct channel_handlers *handlers,
                             void *owner) RETURNS_NONNULL;

/* Drops what is not yet written. NULL is fine. */
void channel_close(struct channel *channel);

/* Writes at once what the socket takes, and queues the rest. A failure shows as `closed`. */
void channel_send(struct channel *channel, const struct doc *body);
void channel_send_with(struct channel *channel, const struct doc *body, const struct attachment *attachment);

size_t channel_backlog(const struct channel *channel);
bool channel_peer_has_left(const struct channel *channel); /* known even while the loop does not run */
void channel_pause(struct channel *channel, bool paused);  /* stops and resumes reading */

/* Outside the loop, as at shutdown. The first writes the backlog. The second also waits for one message
 * and hands it to the caller, not to the handlers. */
int channel_flush(struct channel *channel, int timeout_ms);
int channel_receive(struct channel *channel, int timeout_ms, struct message *out, struct error *err);

#endif
