/* What the files of this folder share. Each uses only those that stand above it here. */
#ifndef WEIR_SUPERVISOR_NETWORK_STATE_H
#define WEIR_SUPERVISOR_NETWORK_STATE_H

#include "../rules/rules.h"
#include "network.h"

#define UNLOGGED_REASON "weir cannot write its log, so the network is closed until the developer makes room"

/* A connection is decided in steps: its host, the addresses of that host, and each of its requests. */
enum step { STEP_HOST, STEP_ADDRESS, STEP_REQUEST };

/* A connection of the gateway's, as the supervisor sees it. */
struct connection {
    struct session *session;
    int64_t id;
    enum gateway_kind kind;
    struct target target;
    char *command; /* the chain that made it, once it has had to ask */
    int64_t opened;
    uint64_t sent, received;
    struct network_host *row;

    enum step step; /* what is being decided, or was last */
    bool allowed;   /* its host is */
    bool ended;     /* it was refused or closed, and gets nothing more */
    bool inspect;
    bool once[STEP_REQUEST + 1]; /* by step: it was allowed with no rule behind it */

    /* What it waits for, if anything */
    struct call *naming; /* its socket's number, by which to find its command */
    struct query query;  /* that it will ask then */
    char *detail;
    struct hold *hold;
    bool awaits_secret;
    bool granted; /* the gateway is about to hear so */

    struct addresses addresses;
    bool resolved, pinned;

    char *method, *path, *gate; /* of the latest request */
    int64_t size;
};

static inline bool connection_is_held(const struct connection *connection)
{
    return connection->hold || connection->naming;
}

struct gate_entry {
    char *name;
    struct pattern *hosts;
    size_t host_count;
    struct strings requests;
    char *git_path, *git_ref;
    bool has_secret;
    bool (*secret_ready)(struct session *session, const char *gate);
    void (*secret_rejected)(struct session *session, const char *gate);
};

struct forward_entry {
    struct forward forward;
    bool configured; /* it goes when its line does */
    bool opening;    /* the gateway has not yet answered */
};

struct network {
    struct gateway_end *gateway;
    bool cut;      /* by a freeze */
    bool unlogged; /* closed, because the log cannot be written */
    void (*cut_done)(struct session *session);
    bool has_authority;

    struct connection *connections[GATEWAY_MAX_CONNECTIONS];
    size_t slots_used, open;
    int64_t *grants; /* connections, for network_send_grants() */
    size_t grant_count;
    struct strings uploads; /* hosts to which the gateway may relay again, likewise */

    struct address *own_addresses;
    size_t own_address_count;
    int64_t own_addresses_read;
    int64_t search_debt_until; /* no searching in /proc while this lies far ahead */

    struct network_host **rows;
    size_t row_count;
    struct traffic traffic;
    int64_t revision;
    struct strings refusals;

    struct gate_entry *gates;
    size_t gate_count;

    struct forward_entry forwards[GATEWAY_MAX_FORWARDS];
    size_t forward_count;
    struct listening_ports listening;
    struct event *server_search;
};

static inline void network_changed(struct session *session)
{
    session->network->revision++;
    session_changed_lazily(session);
}

static inline struct connection *connection_find(const struct session *session, int64_t id)
{
    struct connection *connection =
        id < 0 ? NULL : session->network->connections[id % GATEWAY_MAX_CONNECTIONS];
    return connection && connection->id == id ? connection : NULL;
}

/* gateway.c, in the order of a session's life */

int gateway_open(struct session *session, void (*hear)(struct session *session, const struct message *report),
                 struct error *err);
int gateway_await_use(struct session *session, struct error *err); /* once the container is up */
bool gateway_is_open(const struct session *session);               /* until it ends or is hung up on */
void gateway_send(struct session *session, struct outgoing order);
/* Starts the gateway if need be. If there is none, `done` fails at once and this returns NULL. */
struct call *gateway_call(struct session *session, struct outgoing order, call_done *done, void *owner);
void gateway_kill(struct session *session);
void gateway_hang_up(struct session *session);
void gateway_hear_out(struct session *session); /* its last connections and totals */
void gateway_free(struct session *session);

/* hosts.c */

struct network_host *hosts_row(struct network *network, const struct target *target);
void hosts_report(const struct network *network, struct network_report *out);
void hosts_release(struct network *network);

/* refusals.c */

int refusals_prepare(struct session *session, struct error *err);
void refusals_add(struct session *session, const char *sentence);

/* verdict.c */

struct event_connection connection_in_log(const struct connection *connection);
int connection_record(struct connection *connection, const struct ruling *ruling, const char *reason);
void connection_record_unreachable(const struct connection *connection, const char *reason);
void connection_grant(struct connection *connection);
void connection_deny(struct connection *connection, const char *sentence, bool quiet);
void connection_cut(struct connection *connection, enum ruled_by by,
                    const char *why); /* silently, without `why` */
char *connection_sentence(const struct connection *connection, const char *outcome, const char *why);
char *ruling_explanation(const struct ruling *ruling);

/* gates.c */

void gate_names_for(const struct network *network, const struct target *target, struct strings *out);
struct gate_entry *gate_named(const struct network *network, const char *name);
/* What the request would do, if that must be asked whatever the rules say; else NULL. */
char *gate_request_detail(const struct connection *connection, const struct request_report *request);
void gate_grant_request(struct connection *connection); /* once its secret is there */
void gate_entries_release(struct network *network);

/* steps.c */

void connection_decide_host(struct connection *connection);
void connection_decide_addresses(struct connection *connection);
void connection_decide_request(struct connection *connection, const char *detail);
void connection_settle(struct connection *connection, const struct ruling *ruling);
void connection_recheck(struct connection *connection);

/* ports.c */

int ports_start(struct session *session, struct error *err);
void ports_follow_config(struct session *session);
void ports_on_servers(struct session *session, const struct message *message);
void ports_describe(const struct network *network, struct network_status *status);
bool ports_serve(const struct network *network, enum gateway_kind kind, uint16_t port);

/* connections.c: the gateway's reports about them */

void connections_on_connect(struct session *session, const struct message *message);
void connections_on_addresses(struct session *session, const struct message *message);
void connections_on_request(struct session *session, const struct message *message);
void connections_on_problem(struct session *session, const struct message *message);
void connections_on_traffic(struct session *session, const struct message *message);
void connections_on_closed(struct session *session, const struct message *message);
void connection_end(struct connection *connection); /* logs its totals, and frees it */

#endif
