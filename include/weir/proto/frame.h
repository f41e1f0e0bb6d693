/* weir's own protocol: length-prefixed, versioned frames on a byte stream.
 *
 *   'W'  version  descriptors  0    JSON length (4, big-endian)    payload length (4)    JSON    payload
 *
 * The JSON is an object with a "type". Within a version, types and keys are only added, and a reader
 * ignores the keys that it does not know. */
#ifndef WEIR_PROTO_FRAME_H
#define WEIR_PROTO_FRAME_H

#include "weir/base/doc.h"
#include "weir/sys.h"

enum {
    FRAME_VERSION = 1,
    FRAME_HEADER_BYTES = 12,
    FRAME_MAX_JSON_BYTES = 16 << 20,
    FRAME_MAX_PAYLOAD_BYTES = 64 << 20,
    FRAME_MAX_FDS = SOCKET_MAX_FDS,
};

struct frame_header {
    size_t fd_count;
    size_t json_length;
    size_t payload_length;
};

enum parse frame_parse_header(struct bytes received, struct frame_header *out, struct error *err);

/* The JSON part, checked to be an object with a type. */
struct doc *frame_parse_body(struct bytes json, struct error *err);

/* Appends the header and the JSON; the caller sends the payload after them. Fails past a limit. */
int frame_write(const struct doc *body, size_t payload_length, size_t fd_count, struct buffer *out,
                struct error *err);

#endif
