/* What a supervisor and its gateway say to each other. The gateway answers the session's lookups and relays
 * its connections, but decides nothing: it reports each step, and the connection waits for a verdict. It may
 * start after an upgrade, so it must also serve the supervisors of earlier releases. */
#ifndef WEIR_PROTO_GATEWAY_H
#define WEIR_PROTO_GATEWAY_H

#include "weir/proto/message.h"

enum {
    /* A connection's id, modulo this, is its slot: no two open connections share one. */
    GATEWAY_MAX_CONNECTIONS = 4096,
    GATEWAY_MAX_ADDRESSES = 16, /* of one name */
    GATEWAY_MAX_FORWARDS = 64,
    GATEWAY_MAX_SERVERS = 64,
    GATEWAY_BODY_MAX_BYTES = 32 << 20, /* that can be judged, or fetched */
    GATEWAY_PARTING_MS = 2000, /* to report its last connections, once the supervisor has stopped writing */
};

enum gateway_kind {
    GATEWAY_OUTBOUND,
    GATEWAY_HOST_PORT, /* from inside, to the host's loopback */
    GATEWAY_PUBLISHED, /* from the host's loopback, to inside */
};

struct addresses {
    struct address items[GATEWAY_MAX_ADDRESSES];
    size_t count;
};

struct gateway_setup {
    struct hello hello;
    struct strings variables; /* those that name proxies and authorities */
    bool lanes;               /* the supervisor knows report_lane, so HTTP/2 can be offered */
    bool carried; /* forwarded ports lead to another machine: their connections come by order_carry */
};

/* The first is for supervisors of release 0.1, which hear replies on a socket of their own. */
enum socket_role { SOCKET_ANSWERS, SOCKET_TCP, SOCKET_DNS, SOCKET_DIAG, SOCKET_FACTORY };

struct gateway_socket {
    enum socket_role role;
};

struct gateway_settings {
    uint64_t upload_step; /* 0: uploads are not reported */
};

struct connection_id {
    int64_t id;
};

/* What the supervisor wants to see of a request's body before it decides. */
enum body_wish { BODY_NOT, BODY_START, BODY_WHOLE };

/* How one request goes on. */
struct request_terms {
    enum body_wish body; /* if any, this is no verdict yet: report the request again */
    bool read_only;      /* only the headers that reading needs may pass */
    bool counts_tokens;
    unsigned status; /* of a refusal; 0 for the usual one */
};

struct tokens {
    uint64_t input, output, cached; /* the input does not include the cached */
};

struct connection_verdict {
    int64_t id;
    bool allow;
    bool inspect;       /* each request needs a verdict of its own */
    const char *reason; /* for the agent; NULL when allowed */
    struct strings gates;
    struct addresses addresses; /* the only ones that may be dialled; with none, the name is looked up */
    bool pinned;                /* they come from [resolve], so no proxy is used */
    struct request_terms terms;
};

struct lookup_verdict {
    int64_t id;
    bool allow;
};

struct upload {
    const char *host;
    uint64_t sent;
};

/* Where a gate's secret goes. */
enum secret_form {
    SECRET_AS_IT_IS,
    SECRET_BASIC_PAIR, /* it is USER:PASSWORD, and replaces both */
    SECRET_SIGNS_AWS,  /* it is "ID KEY" or "ID KEY TOKEN", and signs the request again */
};

struct gate_setup {
    const char *name;
    const char *placeholder; /* NULL for a gate with no secret */
    const char *header;      /* where the placeholder may be, besides Authorization; or NULL */
    bool other_credentials;  /* requests that carry some other credential may pass */
    enum secret_form form;
    bool plain; /* its secret may go over HTTP */
};

/* As a gate's header: any in which services commonly take a credential. */
#define GATE_ANY_HEADER "*"

/* A GET of weir's own. It is reported, and decided, like any connection. */
struct fetch_order {
    const char *host;
    uint16_t port;
    bool secure;
    const char *path;
    int64_t like; /* a connection whose Authorization it carries, if that has the same target */
};

/* Each stream of an HTTP/2 connection runs in a lane, which counts as a connection with the same verdict. */
struct lane_report {
    int64_t id, parent;
};

struct redirect_report {
    int64_t id;
    const char *location;
};

struct service_report {
    uint16_t port;
};

struct gate_secret {
    const char *gate;
    const char *secret; /* NULL in a report */
};

struct gateway_pause {
    bool paused;
};

struct client_socket {
    uint32_t inode; /* 0 if unknown */
};

struct authority_certificate {
    const char *certificate; /* PEM */
};

struct forwarding {
    enum gateway_kind kind;
    uint16_t port; /* the one to reach */
    uint16_t listen_port;
};

struct carried_connection {
    uint16_t port;
    int64_t dial; /* the connection that has asked for it; 0 for one to a published port */
};

struct forwarded {
    uint16_t listen_port;
};

struct connect_report {
    int64_t id;
    enum gateway_kind kind;
    const char *host;
    uint16_t port;
    const struct addresses *addresses; /* NULL unless the gateway knows them already */
};

struct addresses_report {
    int64_t id;
    struct addresses addresses;
};

struct request_report {
    int64_t id;
    const char *method, *path;
    int64_t size;        /* of its body; -1 if unknown */
    const char *gate;    /* whose placeholder it carries, or NULL */
    struct strings refs; /* that a git push would change */
    bool push_options;
    struct strings deleted; /* those of them that it would delete */
    bool credential, upgrade, secure;
    bool whole;          /* with a descriptor, which has the head and then the body: that is all of it */
    const char *commits; /* to which a push would move its refs; or NULL */
};

struct problem_report {
    int64_t id;
    const char *reason;
    bool refused;              /* by the gateway itself; otherwise the server was not reached */
    const char *method, *path; /* or NULL */
};

struct connection_totals {
    int64_t id;
    uint64_t sent, received;
};

struct traffic_report {
    struct connection_totals *connections;
    size_t count;
};

struct lookup_report {
    const char *host;
    const char *record; /* its type, such as AAAA */
    int64_t id;         /* -1 when it needs no verdict */
};

struct listening_ports {
    uint16_t ports[GATEWAY_MAX_SERVERS + GATEWAY_MAX_FORWARDS];
    size_t count;
};

struct overflow_report {
    uint64_t limit, refused;
};

/* clang-format off */
#define GATEWAY_ORDERS(TELL, CALL) \
    TELL(order_setup, "setup", gateway_setup, "Comes first, and once.") \
    TELL(order_socket, "socket", gateway_socket, "Brings a socket of the session's network.") \
    TELL(order_settings, "settings", gateway_settings, "Follows each change of the configuration.") \
    TELL(order_verdict, "verdict", connection_verdict, "Answers connect, addresses, request and problem.") \
    TELL(order_held, "held", connection_id, "The verdict waits for a person: watch if the client leaves.") \
    TELL(order_close, "close", connection_id, "Resets both sides of a connection.") \
    TELL(order_lookup, "lookup", lookup_verdict, "Whether a lookup may leave the machine.") \
    TELL(order_upload, "upload", upload, "Relay to this host again.") \
    TELL(order_gate, "gate", gate_setup, "Adds a gate.") \
    TELL(order_secret, "secret", gate_secret, "Replaces a gate's secret.") \
    TELL(order_servers, "servers", nothing, "Report the ports that listen inside.") \
    TELL(order_unforward, "unforward", forwarding, "Stops listening for a forwarded port.") \
    TELL(order_carry, "carry", carried_connection, "Brings a connection of a forwarded port, unless refused.") \
    CALL(order_pause, "pause", gateway_pause, nothing, "Once paused, no byte is relayed either way.") \
    CALL(order_client, "client", connection_id, client_socket, "Names the connection's socket inside.") \
    CALL(order_authority, "authority", nothing, authority_certificate, "Makes the session's CA.") \
    CALL(order_fetch, "fetch", fetch_order, nothing, "The reply brings the response, as head and body.") \
    CALL(order_forward, "forward", forwarding, forwarded, "Listens for a forwarded port.")

#define GATEWAY_REPORTS(TELL, CALL) \
    TELL(report_connect, "connect", connect_report, "A new connection waits.") \
    TELL(report_lane, "lane", lane_report, "A connection has a further lane.") \
    TELL(report_tokens, "tokens", tokens, "What a model's response has cost.") \
    TELL(report_redirect, "redirect", redirect_report, "A server has sent git elsewhere.") \
    TELL(report_service, "service", service_report, "Brings a connection to one of weir's own services.") \
    TELL(report_dial, "dial", carried_connection, "An allowed connection to a host port waits for carry.") \
    TELL(report_addresses, "addresses", addresses_report, "What an allowed name resolved to.") \
    TELL(report_request, "request", request_report, "A request on an inspected connection waits.") \
    TELL(report_problem, "problem", problem_report, "The gateway will not, or cannot, serve a connection.") \
    TELL(report_traffic, "traffic", traffic_report, "Totals so far.") \
    TELL(report_closed, "closed", traffic_report, "Totals of connections that have closed.") \
    TELL(report_lookup, "lookup", lookup_report, "The session has looked a name up.") \
    TELL(report_upload, "upload", upload, "Another upload_step has gone to a host, which now waits.") \
    TELL(report_rejected, "rejected", gate_secret, "A server has answered a gate's secret with 401.") \
    TELL(report_servers, "servers", listening_ports, "The ports that listen inside.") \
    TELL(report_overflow, "overflow", overflow_report, "Connections past the limit were refused.")
/* clang-format on */

DECLARE_PROTOCOL(gateway_orders, GATEWAY_ORDERS)
DECLARE_PROTOCOL(gateway_reports, GATEWAY_REPORTS)

/* The same orders from a supervisor that says no hello, and that leaves `inspect` out when it is false. */
extern const struct protocol gateway_orders_without_hello;

shape_getter gateway_kind_shape, tokens_shape;

#endif
