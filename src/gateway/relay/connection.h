/* One TCP connection, from its accept to its close. It is a state machine: each phase has a step function,
 * which does what can be done without waiting, and which is run again on any event. */
#ifndef WEIR_GATEWAY_RELAY_CONNECTION_H
#define WEIR_GATEWAY_RELAY_CONNECTION_H

#include "sites.h"
#include "state.h"

enum phase {
    PHASE_ASKING,        /* for the supervisor's verdict */
    PHASE_RESOLVING,     /* the host's name */
    PHASE_FINDING_PROXY, /* resolving the proxy's */
    PHASE_DIALLING,
    PHASE_TUNNELLING, /* through the proxy */
    PHASE_SERVER_TLS,
    PHASE_SNIFFING, /* until the client's first bytes say what it speaks */
    PHASE_CLIENT_TLS,
    PHASE_CLIENT_HTTP2, /* its streams run in lanes */
    PHASE_SERVER_HTTP2, /* which the server has chosen, and which is about to be set up */
    PHASE_HTTP,
    PHASE_RAW,
    PHASE_DNS,
    PHASE_REFUSING, /* until it is known in which protocol to say no */
    PHASE_CLOSING,
    PHASE_COUNT,
};

enum step { STEP_BLOCKED, STEP_MOVED, STEP_FINISHED };

static inline enum step step_of(bool moved)
{
    return moved ? STEP_MOVED : STEP_BLOCKED;
}

/* The HTTP status of a refusal. */
enum refusal { REFUSAL_MALFORMED = 400, REFUSAL_FORBIDDEN = 403, REFUSAL_UNREACHABLE = 502 };

struct connection {
    struct gateway *gateway;
    int64_t id;
    enum gateway_kind kind;
    struct target target;
    struct sockaddr_storage local, peer; /* of the client's socket, as accepted */
    uint32_t client_inode;
    struct stream client, server;
    bool secure;  /* the client's TLS ends in the gateway, so the server's starts there */
    bool is_lane; /* of an HTTP/2 connection */

    enum phase phase;
    struct event *timer;
    bool late;       /* the phase's deadline has passed */
    bool awake;      /* it has work to do, with no event to say so */
    bool known;      /* to the supervisor */
    bool held;       /* the verdict waits for a person */
    bool answer_due; /* in PHASE_DNS */

    /* From the verdict */
    struct site *site;
    struct addresses addresses;
    bool resolved; /* the supervisor has been told of the addresses */
    bool inspect;
    struct strings gates;
    const struct proxy *proxy;
    struct request_terms terms; /* of the latest request */
    enum refusal refusal;
    char *reason;

    const struct site *awaited; /* its lookup */
    struct dial *dial;
    struct front *front;             /* while its client speaks HTTP/2 */
    struct back *back;               /* while its server does */
    struct exchange *exchange;       /* once it speaks HTTP */
    const struct http_head *request; /* the exchange's current one */
    char *path;                      /* the request's, normalised, on an inspected connection */
    struct buffer passed;            /* the start of client.in, sent on before it was known to be HTTP */
    uint64_t metered, reported;
    uint64_t moved; /* bytes, at the last sweep */
    unsigned stalled_sweeps;
};

/* The step of each phase. It is given from above, where the protocols are known. */
struct phases {
    enum step (*steps[PHASE_COUNT])(struct connection *connection);
    bool (*pump)(struct connection *connection);    /* before each step; says whether anything moved */
    void (*release)(struct connection *connection); /* what the steps have made */
};

/* Takes over `fd`. For a forwarded port, `port` is the one to reach. */
void connection_accept(struct gateway *gateway, int fd, enum gateway_kind kind, uint16_t port);
/* One whose client is `client`, a stream in memory that speaks HTTP/1. It has yet to be reported. NULL at the
 * limit. */
struct connection *connection_open_inner(struct gateway *gateway, const struct target *target, bool secure,
                                         struct stream *client);
struct connection *connection_open_lane(const struct connection *parent, struct stream *client);
void connection_close(struct connection *connection);
void connection_abort(struct connection *connection); /* both sides see a reset */
struct connection *connection_find(const struct gateway *gateway, int64_t id);

/* Runs its steps, now or on the next turn of the loop. Running may close it. */
void connection_run(struct connection *connection);
void connection_wake(struct connection *connection);

void connections_start(struct gateway *gateway);
void connections_stop(struct gateway *gateway);
void connections_wake(struct gateway *gateway,
                      const struct site *site); /* those with this site; NULL for all */

/* For step functions. Those with a result return STEP_MOVED. */
enum step connection_enter(struct connection *connection, enum phase phase);
void connection_set_deadline(struct connection *connection, int64_t ms);
void connection_open_server(struct connection *connection, int fd);
/* Makes `outer` the server's socket, and `inner` the far end of the connection's `server`. */
void connection_wrap_server(struct connection *connection, struct stream *outer, struct stream *inner);
bool connection_client_has_left(struct connection *connection);
bool connection_is_on_web_port(const struct connection *connection);

/* Whether the gateway must understand every request, and so dials only when it has one. */
bool connection_needs_http(const struct connection *connection);

/* verdict.c: the talk with the supervisor */
void verdict_ask_connect(struct connection *connection);
enum step verdict_ask(struct connection *connection, struct outgoing report);
void verdict_apply(struct connection *connection, const struct connection_verdict *verdict);
void verdict_hold(struct connection *connection);

/* Has the refusal recorded, and then tells the client. The text continues "HOST:PORT was refused: ". */
enum step connection_refuse(struct connection *connection, enum refusal refusal, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* dial.c: leads to PHASE_HTTP when a request waits, else to PHASE_SNIFFING or PHASE_RAW */
void dial_prepare(struct gateway *gateway);             /* makes the next socket ahead; it sends nothing */
void dial_carry(struct connection *connection, int fd); /* takes it over; -1 for a refusal */
enum step dial_start(struct connection *connection);
enum step dial_done(struct connection *connection);
void dial_free(struct dial *dial);

/* The steps, by file */
enum step verdict_step_asking(struct connection *connection);
enum step verdict_step_resolving(struct connection *connection);
enum step dial_step_finding_proxy(struct connection *connection);
enum step dial_step_dialling(struct connection *connection);
enum step dial_step_tunnelling(struct connection *connection);
enum step tls_step_server(struct connection *connection);
enum step tls_step_client(struct connection *connection);

#endif
