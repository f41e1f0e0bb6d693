/* What the files of this folder share. Each uses only those that stand above it here. */
#ifndef WEIR_SUPERVISOR_NETWORK_STATE_H
#define WEIR_SUPERVISOR_NETWORK_STATE_H

#include "../rules/rules.h"
#include "network.h"
#include "weir/config/ini.h"

#define UNLOGGED_REASON "weir cannot write its log, so the network is closed until the developer makes room"

/* A connection is decided in steps: its host, the addresses of that host, and each of its requests. */
enum step { STEP_HOST, STEP_ADDRESS, STEP_REQUEST };

struct connection;

/* A question that must be settled before a request's own. */
struct doubt {
    struct target target;
    char *detail;        /* or NULL, to put the target to the policy, */
    char *method, *path; /* with these if it has request rules */
    bool asks_of_host;   /* its open question is not yet about those */
};

/* What is known of a connection's latest request. */
struct examination {
    bool under_way; /* no verdict has been reached */
    bool secure, credential, upgrade;
    unsigned status; /* of its refusal; 0 for the usual one */
    enum body_kind kind;
    bool is_model, reads;
    char *push; /* what it would do, if it is a push */
    bool push_is_free, deletes;

    bool awaits_body, judged;
    struct judgement judgement;
    struct errand *errand; /* to the judge */
    bool repository_sought;

    bool doubts_listed;
    struct strings age_sources; /* URLs that are yet to be tried */
    bool seeks_age;
    struct doubt *doubts;
    size_t doubt_count, doubts_settled;
    struct ask *ask;
    void (*resume)(struct connection *connection);
};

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
    int64_t parent; /* of a lane; else 0 */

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
    struct examination examination;
};

static inline bool connection_is_held(const struct connection *connection)
{
    return connection->hold || connection->naming || connection->examination.errand ||
           connection->examination.ask;
}

struct gate_entry {
    char *name;
    struct pattern *hosts;
    size_t host_count;
    struct strings requests;
    struct strings git_paths; /* the remote's, and those to which its server has redirected */
    char *git_ref;
    char *service, *repository, *repository_id;
    bool has_secret;
    bool (*secret_ready)(struct session *session, const char *gate);
    void (*secret_rejected)(struct session *session, const char *gate);
    uint16_t host_port;
};

struct forward_entry {
    struct forward forward;
    bool configured; /* it goes when its line does */
    bool opening;    /* the gateway has not yet answered */
};

struct network {
    uint64_t carrier; /* the peer that carries a hosted session's ports */
    struct gateway_end *gateway;
    bool cut;      /* by a freeze */
    bool unlogged; /* closed, because the log cannot be written */
    void (*cut_done)(struct session *session);
    void (*authority_made)(struct session *session, const char *certificate); /* while it is yet to be made */
    void (*serve)(struct session *session, uint16_t port, int socket);

    struct ini known; /* config/services/bodies.ini, once it is needed */
    struct judge *judge;
    LIST_HEAD(, ask) asks;
    int64_t asks_made;
    struct tokens tokens;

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

/* verdict.c */

struct event_connection connection_in_log(const struct connection *connection);
int connection_record(struct connection *connection, const struct ruling *ruling, const char *reason);
void connection_record_unreachable(const struct connection *connection, const char *reason);
void connection_grant(struct connection *connection);
void connection_deny(struct connection *connection, const char *sentence, bool quiet);
void connection_refuse_for(struct connection *connection, enum ruled_by by,
                           const char *why); /* records it too */
void connection_cut(struct connection *connection, enum ruled_by by,
                    const char *why); /* silently, without `why` */
char *connection_sentence(const struct connection *connection, const char *outcome, const char *why);
char *ruling_explanation(const struct ruling *ruling);

/* gates.c */

void gate_names_for(const struct network *network, const struct target *target, struct strings *out);
struct gate_entry *gate_named(const struct network *network, const char *name);
bool gate_serves(const struct gate_entry *gate, const struct target *target);
bool gate_borrows_allowance(const struct connection *connection);
/* Whether a git gate serves the connection. `own_ref` is set if the push is to that gate's repository. */
bool gate_guards_push(const struct connection *connection, const char **own_ref);
void gates_on_redirect(struct session *session, const struct message *message);
void gate_grant_request(struct connection *connection); /* once its secret is there */
void gate_entries_release(struct network *network);

/* asks.c */

void asks_settle(struct session *session, int64_t id, const struct ruling *ruling);

/* judge.c. With a failure, these return NULL, or later call `done` with NULL. */

typedef void errand_done(struct connection *connection, struct judgement *judgement);
struct errand *judge_ask(struct connection *connection, const struct judge_request *request, int body,
                         errand_done *done);
/* Judges the response to a GET of `url`, which may be a path on the connection's host. It fails unless the
 * policy allows that. */
struct errand *judge_fetch(struct connection *connection, const struct judge_request *request,
                           const char *url, errand_done *done);
void errand_cancel(struct errand *errand);
void judge_free(struct session *session);
void known_list(struct network *network, const char *section, const char *key, struct strings *out);

/* doubts.c */

bool packages_guard(struct session *session, const struct target *target); /* it must be opened for them */
bool package_is_refused(struct connection *connection);
void package_record(const struct connection *connection);
/* Goes as far as it can. When it must wait it returns true, and calls `resume` later unless it has refused.
 */
bool doubts_wait(struct connection *connection, void (*resume)(struct connection *connection));
void examination_release(struct examination *examination);

/* steps.c */

void connection_decide_host(struct connection *connection);
void connection_decide_addresses(struct connection *connection);
struct query connection_request_query(const struct connection *connection);
void connection_decide_request(struct connection *connection, const char *detail);
void connection_settle(struct connection *connection, const struct ruling *ruling);
void connection_recheck(struct connection *connection);

/* requests.c */

void request_examine(struct connection *connection, const struct request_report *report);
void request_take_body(struct connection *connection, bool whole, int body);
struct request_terms request_terms(const struct connection *connection); /* once it is allowed */

/* ports.c */

int ports_start(struct session *session, struct error *err);
void ports_follow_config(struct session *session);
void ports_on_dial(struct session *session, const struct message *message);
void ports_on_servers(struct session *session, const struct message *message);
void ports_describe(const struct network *network, struct network_status *status);
bool ports_serve(const struct network *network, enum gateway_kind kind, uint16_t port);

/* connections.c: the gateway's reports about them */

void connections_on_connect(struct session *session, const struct message *message);
void connections_on_lane(struct session *session, const struct message *message);
void connections_on_addresses(struct session *session, const struct message *message);
void connections_on_request(struct session *session, const struct message *message);
void connections_on_problem(struct session *session, const struct message *message);
void connections_on_traffic(struct session *session, const struct message *message);
void connections_on_closed(struct session *session, const struct message *message);
void connection_end(struct connection *connection); /* logs its totals, and frees it */

#endif
