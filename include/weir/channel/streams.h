/* Many streams on one byte stream, with messages between them. Each stream joins a descriptor here to one at
 * the far end, and one that is not read holds up no other. A bridge and a microVM's link are made of this.
 *
 *     while (!streams.peer_gone) {
 *         streams_turn(&streams, own_waits, count, timeout);
 *         while (streams_receive(&streams, &protocol, &message))
 *             ...
 *     }

 *
 * It uses poll() and no libevent, because init has it too. Nothing that the far end sends is trusted. */
#ifndef WEIR_CHANNEL_STREAMS_H
#define WEIR_CHANNEL_STREAMS_H

#include <poll.h>

#include "weir/proto/bridge.h"

enum { STREAM_WINDOW_BYTES = 256 << 10 }; /* of one stream, sent and not yet written out at the far end */

enum stream_medium { STREAM_FILE, STREAM_UNIX, STREAM_TCP };

/* Its owner may read the first part. */
struct stream {
    int id; /* above 0 if it began here, below 0 if it began there; 0 is a bridge's channel */
    int fd;
    enum stream_medium medium;
    bool reading, writing; /* `fd` */
    uint64_t sent,
        taken; /* bytes read from `fd`; and those that the far end has written out, or never will */

    bool ending;           /* nothing follows what waits */
    bool broken;           /* a TCP connection was reset, at either end */
    struct buffer waiting; /* to be written */
    /* Descriptors that go with some bytes of `waiting`, oldest first. */
    struct carried {
        uint64_t at;
        int fd;
    } * carried;
    size_t carried_count;
    uint64_t written;
};

/* Set the first four, and make both descriptors non-blocking unless others share them. */
struct streams {
    int from_peer, to_peer;
    size_t most;
    bool carry_descriptors; /* those that pass on a unix socket become streams of their own */

    struct stream **items;
    size_t count;
    int last_id;
    bool peer_gone; /* or it has broken the protocol */
    struct buffer received, to_send;
};

/* Both take over `fd`, and return NULL when there are too many. `kind` says what can be done with it. */
struct stream *streams_begin(struct streams *streams, int fd, enum stream_kind kind);
struct stream *streams_join(struct streams *streams, int far_id, int fd, enum stream_kind kind);

/* Joins a new pipe or socket, and returns its other end; or -1. */
int streams_stand_in(struct streams *streams, const struct carried_stream *far);
/* The reverse: begins a stream for each descriptor, and takes them over. Returns false for too many. */
bool streams_carry(struct streams *streams, int *fds, size_t count, struct carried_stream *out);

void streams_refuse(struct streams *streams, int far_id);          /* in place of joining it */
void streams_drop(struct streams *streams, struct stream *stream); /* what comes for it has no reader */
struct stream *streams_find(const struct streams *streams, int id);

/* It arrives after all that has been read from any stream so far. */
void streams_tell(struct streams *streams, struct outgoing message);

/* Each turn starts with these two. */
void streams_tidy(struct streams *streams);  /* closes those that are over */
void streams_flush(struct streams *streams); /* sends what the far end has room for */

/* Waits for the streams and for `own`, and moves what can be moved. Returns 0 if the time has run out. */
int streams_turn(struct streams *streams, struct pollfd *own, size_t own_count, int timeout_ms);

/* Acts on what has arrived, up to the next message of `protocol`, which may be NULL. False if none is left.
 */
bool streams_receive(struct streams *streams, const struct protocol *protocol, struct message *out);

void streams_release(struct streams *streams);

#endif
