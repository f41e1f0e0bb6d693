/* A bridge carries a channel, descriptors included, over a plain byte stream such as ssh's or a VM's:
 *
 *     client ── socket ── bridge ══ bytes ══ bridge ── socket ── service
 *
 * Each descriptor that passes becomes a numbered stream, and comes out as a new pipe or socket. So neither
 * end needs to know that the other is far away. A stream that is not read holds up no other. */
#ifndef WEIR_CHANNEL_BRIDGE_H
#define WEIR_CHANNEL_BRIDGE_H

#include "weir/sys.h"

enum {
    BRIDGE_MAX_STREAMS = 2048,
    BRIDGE_LINGER_MS = 1000, /* of silence, for the other streams once the channel has closed */
};

/* Starts one end, in a child that takes copies of the stream's two descriptors. Returns the channel's socket,
 * which closes when the stream does or the far end breaks the protocol. */
int bridge_start(int from_peer, int to_peer, struct process *out, struct error *err);

#endif
