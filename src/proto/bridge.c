#include "weir/proto/bridge.h"

WORD_SHAPE(stream_kind, STREAM_WRITABLE, ONE_OF("both", "readable", "writable"))
SHAPE(carried_stream, REQUIRED(id), REQUIRED_AS(kind, stream_kind))
SHAPE(bridge_bytes, REQUIRED(stream), ARRAY(carried, carried_count, carried_stream))
SHAPE(bridge_mark, REQUIRED(stream), OPTIONAL(bytes), OPTIONAL(broken))

DEFINE_PROTOCOL(bridge_messages, BRIDGE_MESSAGES, "Between the ends of a bridge")
