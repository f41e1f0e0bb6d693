/* What the parts of the gateway share. */
#ifndef WEIR_GATEWAY_RELAY_STATE_H
#define WEIR_GATEWAY_RELAY_STATE_H

#include <event2/event.h>

#include "proxy.h"
#include "stream.h"
#include "weir/channel.h"
#include "weir/proto/gateway.h"
#include "weir/sandbox/diag.h"

struct gateway {
    struct event_base *loop;
    struct channel *supervisor;
    int answers; /* for a supervisor that wants its replies on a socket of their own; else -1 */
    struct strings variables;
    bool paused;
    bool lanes;   /* the supervisor knows them, so clients may speak HTTP/2 */
    bool carried; /* as in struct gateway_setup */
    uint64_t upload_step;

    struct diag diag; /* of the session's network */
    int factory;      /* makes sockets there */

    struct inside *inside; /* made on first use */
    struct sites *sites;
    int spare_socket;
    struct meter *meter;
    struct resolver *resolver;
    struct lookups *lookups; /* made on first use, as `tls` is */
    struct tls *tls;
    struct gate *gates;
    struct fetch *fetches;
    struct listener *listeners;
    struct pending_forward *forwards; /* orders that wait for sockets of the session's */
    size_t forward_count;
    void (*on_sockets)(struct gateway *gateway); /* called when inside_take() will succeed */
    struct proxies proxies;
    struct pipe_pool pipes;

    const struct phases *phases;
    size_t connection_limit;
    bool crowded;      /* the limit has refused a connection */
    size_t slots_used; /* no connection has this slot or a later one */
    int64_t connections_made;
    struct event *sweep; /* looks for stalled ones */
    struct event *wake;  /* runs the connections that have work left */
    struct connection *connections[GATEWAY_MAX_CONNECTIONS];
};

#endif
