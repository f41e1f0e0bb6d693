/* What the files of the network part share. */
#ifndef WEIR_SUPERVISOR_NETWORK_STATE_H
#define WEIR_SUPERVISOR_NETWORK_STATE_H

#include "network.h"
#include "rules.h"
#include "session.h"
#include "weir/gateway/traffic.h"
#include "weir/proto/gateway.h"

/* A row of the table of hosts. */
struct host_row {
    struct target target;
    enum verdict verdict;
    const char *by;
    char *rule, *reason;
    uint64_t connections;
    size_t open;
    int64_t last;
    struct traffic traffic;
};

enum link_step { LINK_HOST, LINK_ADDRESS, LINK_REQUEST };

/* A connection of the gateway's, as the supervisor sees it. */
struct link {
    struct session *session;
    int64_t id;
    enum gateway_kind kind;
    struct target target;
    char *command;
    int64_t opened;
    uint64_t sent, received;
    struct host_row *row;

    enum link_step step; /* what is being decided, or was last */
    struct hold *hold;
    bool allowed; /* its host is */
    bool ended;   /* it was refused or closed, and gets nothing more */
    bool inspect;

    struct address addresses[GATEWAY_MAX_ADDRESSES];
    size_t address_count;
    bool resolved, pinned;

    char *method, *path, *gate; /* of the latest request */
    int64_t size;
    bool awaits_secret;

    bool once[LINK_REQUEST + 1]; /* by step: it was allowed with no rule behind it */
};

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
};

struct network {
    struct gateway_end *gateway;
    bool cut;
    char *authority;

    struct link *links[GATEWAY_MAX_CONNECTIONS];
    size_t slots_used, open;
    struct address *own_addresses;
    size_t own_address_count;
    int64_t own_addresses_read;
    int64_t search_debt_until; /* searches of /proc are paid for with rests */

    struct host_row **rows;
    size_t row_count;
    struct traffic traffic;
    int64_t revision;
    struct strings refusals;

    struct gate_entry *gates;
    size_t gate_count;

    struct forward_entry forwards[GATEWAY_MAX_FORWARDS];
    size_t forward_count;
    struct doc *listening; /* an array of ports */
    struct event *survey;
};

/* part_network.c */
void network_hear(struct session *session, const struct message *message);
void network_changed(struct session *session);

/* network_gateway.c, in the order of a session's life */
int gateway_open(struct session *session, struct error *err);
int gateway_await_use(struct session *session, struct error *err); /* once the container is up */
bool gateway_is_open(const struct session *session);               /* until it ends or is hung up on */
void gateway_send(struct session *session, struct doc *message);   /* and frees it */
struct doc *gateway_call(struct session *session, struct doc *request, struct error *err);
void gateway_kill(struct session *session);
void gateway_hang_up(struct session *session);
void gateway_hear_out(struct session *session); /* its last connections and totals */
void gateway_free(struct gateway_end *gateway);

/* network_links.c: the gateway's messages about connections */
void links_on_connect(struct session *session, const struct doc *message);
void links_on_addresses(struct session *session, const struct doc *message);
void links_on_request(struct session *session, const struct doc *message);
void links_on_problem(struct session *session, const struct doc *message);
void links_on_traffic(struct session *session, const struct doc *message);
void links_on_closed(struct session *session, const struct doc *message);
void link_end(struct link *link); /* records its totals, and frees it */

/* network_decide.c */
void link_decide_host(struct link *link);
void link_decide_addresses(struct link *link);
void link_decide_request(struct link *link, const char *detail);
void link_recheck(struct link *link);
void link_close(struct link *link, const char *why);

/* network_answer.c */
struct doc *link_event(const struct link *link, const char *name);
int link_record(struct link *link, const struct ruling *ruling, const char *reason);
void link_record_unreachable(const struct link *link, const char *reason);
void link_grant(struct link *link);
void link_refuse(struct link *link, const char *sentence, bool quiet);
char *link_sentence(const struct link *link, const char *outcome, const char *why);
char *ruling_explanation(const struct ruling *ruling);

/* network_hosts.c */
struct host_row *hosts_row(struct network *network, const struct target *target);
void hosts_report(const struct network *network, struct doc *reply);
void hosts_release(struct network *network);

/* network_refusals.c */
int refusals_prepare(struct session *session, struct error *err);
void refusals_add(struct session *session, const char *sentence);

/* network_gates.c */
void gate_names_for(const struct network *network, const struct target *target, struct strings *out);
struct gate_entry *gate_named(const struct network *network, const char *name);
char *gate_request_detail(const struct link *link,
                          const struct doc *request); /* NULL unless it must be asked */
void gate_grant_request(struct link *link);           /* once its secret is there */
void gate_entries_release(struct network *network);

/* network_ports.c */
int ports_start(struct session *session, struct error *err);
void ports_follow_config(struct session *session);
int ports_on_forward(struct session *session, struct request *request, struct error *err);
int ports_on_unforward(struct session *session, struct request *request, struct error *err);
void ports_on_servers(struct session *session, const struct doc *message);
void ports_describe(const struct network *network, struct doc *status);
bool ports_serve(const struct network *network, enum gateway_kind kind, uint16_t port);

#endif
