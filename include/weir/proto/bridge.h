/* What the two ends of a bridge say to each other. weir/channel/bridge.h explains bridges. */
#ifndef WEIR_PROTO_BRIDGE_H
#define WEIR_PROTO_BRIDGE_H

#include "weir/proto/message.h"

/* What the receiver of a descriptor can do with it. */
enum stream_kind { STREAM_BOTH_WAYS, STREAM_READABLE, STREAM_WRITABLE };

struct carried_stream {
    int id;
    enum stream_kind kind;
};

struct bridge_bytes {
    int stream;
    struct carried_stream carried[SOCKET_MAX_FDS]; /* descriptors that came with the last byte */
    size_t carried_count;
};

struct bridge_mark {
    int stream;
    uint64_t bytes;
    bool broken; /* a TCP connection was reset */
};

/* clang-format off */
#define BRIDGE_MESSAGES(TELL, CALL) \
    TELL(bridge_data, "data", bridge_bytes, \
         "The payload is the next bytes of a stream. Stream 0 is the channel itself.") \
    TELL(bridge_taken, "taken", bridge_mark, \
         "So many bytes were written out, so as many more may be sent.") \
    TELL(bridge_end, "end", bridge_mark, "No more bytes will come.") \
    TELL(bridge_deaf, "deaf", bridge_mark, "Nobody reads the stream any more.")
/* clang-format on */

DECLARE_PROTOCOL(bridge_messages, BRIDGE_MESSAGES)

shape_getter carried_stream_shape;

#endif
