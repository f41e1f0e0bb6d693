/* One message on its way in or out, a step at a time. No step blocks. */
#ifndef WEIR_CHANNEL_TRANSFER_H
#define WEIR_CHANNEL_TRANSFER_H

#include "weir/channel.h"

/* Zeroed is ready. It reads no further than its own message, so descriptors cannot be mismatched. */
struct incoming {
    struct buffer head; /* the header, then the JSON */
    struct frame_header header;
    struct message message;
};

/* On PARSE_DONE, moves the message to `out` and is ready again. EPIPE when the peer has gone. */
enum parse incoming_step(struct incoming *incoming, int fd, struct message *out, struct error *err);
int incoming_wait(struct incoming *incoming, int fd, int timeout_ms, struct message *out, struct error *err);
void incoming_release(struct incoming *incoming);

struct sending {
    struct buffer data;
    size_t sent;
    int fds[FRAME_MAX_FDS]; /* its own copies */
    size_t fd_count;
    struct sending *next;
};

struct sending *sending_new(const struct doc *body, const struct outgoing *extra, struct error *err);
enum parse sending_step(struct sending *sending, int fd, struct error *err);
void sending_free(struct sending *sending);

#endif
