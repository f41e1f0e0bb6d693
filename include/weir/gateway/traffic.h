/* Byte counts and forwarded ports, as they pass from a supervisor to its clients. */
#ifndef WEIR_GATEWAY_TRAFFIC_H
#define WEIR_GATEWAY_TRAFFIC_H

#include "weir/base/doc.h"
#include "weir/config.h"
#include "weir/proto/gateway.h"

enum { TRAFFIC_HISTORY_SECONDS = 32 };

/* Bytes moved, both ways, in each second up to `second`; oldest first. */
struct traffic_history {
    int64_t second; /* Unix */
    uint64_t bytes[TRAFFIC_HISTORY_SECONDS];
};

struct traffic {
    uint64_t sent, received; /* out of the session, and into it */
    struct traffic_history history;
};

/* Moves the history on to `second`, as before drawing it. */
void traffic_advance(struct traffic_history *history, int64_t second);
void traffic_add(struct traffic *traffic, uint64_t sent, uint64_t received);
void traffic_encode(const struct traffic *traffic, struct doc *object);
void traffic_decode(const struct doc *object, struct traffic *out);

struct forward {
    enum gateway_kind kind; /* GATEWAY_HOST_PORT or GATEWAY_PUBLISHED */
    struct port_pair ports;
};

void forward_encode(const struct forward *forward, struct doc *object);
bool forward_decode(const struct doc *object, struct forward *out);

#endif
