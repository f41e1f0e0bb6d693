/* The session's way out: the gateway, its gates and its forwarded ports. Only an isolated session has one.
 * The functions of its life, down to network_describe(), do nothing for the others. */
#ifndef WEIR_SUPERVISOR_NETWORK_NETWORK_H
#define WEIR_SUPERVISOR_NETWORK_NETWORK_H

#include "../core/peers.h"
#include "weir/proto/gateway.h"
#include "weir/proto/judge.h"

enum {
    NETWORK_MAX_GATES = 64,
    NETWORK_SECRET_MAX_BYTES = 16 << 10,
};

int network_begin(struct session *session, struct error *err);
int network_start(struct session *session, struct error *err); /* once the container is up; it waits */
void network_hang_up(struct session *session);                 /* once nothing runs inside */
void network_finish(struct session *session);                  /* waits for the gateway's last totals */
void network_release(struct session *session);

/* Takes the decider's rulings to their connections. If the policy is new, closes what it no longer allows. */
void network_follow_up(struct session *session, bool policy_changed);
/* Tells the gateway what has been allowed. It comes last, so that a tripwire can freeze the session first. */
void network_send_grants(struct session *session);
void network_describe(const struct session *session, struct live_status *status);

/* When `done` is called, perhaps at once, no further byte is relayed in either direction. Connections stay
 * open, and go on after network_restore(). */
void network_cut(struct session *session, const char *reason, void (*done)(struct session *session));
void network_restore(struct session *session);

/* Forwards a port. A published one is served on a free port of the host's if the wanted one is taken. `done`
 * gets the forward as it stands, or a failure, perhaps at once. */
typedef void network_forwarded(struct session *session, void *owner, const struct forward *forward,
                               const struct error *failure);
void network_forward(struct session *session, struct forward forward, network_forwarded *done, void *owner);

/* Keeps the session's options in step, for a resume. */
int network_remember_forward(struct session *session, const struct forward *forward, bool wanted,
                             struct error *err);

/* Looks, soon, for servers that have started or stopped inside. Call it on any sign of activity, such as
 * output: it is cheap, and the kernel has no event for a new listener. */
void network_notice_activity(struct session *session);

struct network_gate {
    const char *name;
    const struct strings *hosts; /* rules, such as api.example.com */
    const struct strings *allow; /* request patterns; may be NULL */
    const char *placeholder;     /* NULL for a gate with no secret */
    const char *header;          /* where the placeholder may be, besides Authorization; or NULL */
    bool other_credentials;      /* requests that carry some other credential may pass */
    enum secret_form form;
    const char *service;    /* the file in config/services by which its requests are judged, or NULL */
    const char *repository; /* the project's on that service, as OWNER/NAME; or NULL */

    bool plain;         /* its secret may go over HTTP */
    uint16_t host_port; /* of the host's loopback, which it serves and the start forwards; or 0 */

    /* For a git gate, else NULL. Fetches from this repository ("/acme/shop.git") are allowed, and so are
     * pushes that touch only this ref. */
    const char *git_path;
    const char *git_ref;

    /* Both optional. The first runs before each request that carries the placeholder: on false, the request
     * waits for network_set_secret(). The second runs when the server answers such a request with 401. */
    bool (*secret_ready)(struct session *session, const char *gate);
    void (*secret_rejected)(struct session *session, const char *gate);
};

/* Copies the gate, and adds the rules for its hosts. It replaces one of the same name, and with no hosts it
 * closes that one. */
int network_set_gate(struct session *session, const struct network_gate *gate, struct error *err);

/* Moves a git gate to another branch, as after a rename. */
void network_set_gate_ref(struct session *session, const char *name, const char *ref);

/* NULL says that the secret could not be read, and fails the requests that wait for it. */
void network_set_secret(struct session *session, const char *name, const char *secret);

/* Makes the session's CA, which takes about 10 ms, and waits for its certificate, as PEM, to be freed. Its
 * key never leaves the gateway's memory. */
char *network_authority(struct session *session, struct error *err);
/* The same at no cost to the start: it is made when the gateway starts, for the first packet. */
void network_authority_later(struct session *session,
                             void (*made)(struct session *session, const char *certificate));

/* A question that is about no single connection. `done` is called from network_follow_up(); `why` is NULL
 * when it is allowed, and else a sentence for the agent. The outcome is logged under `gate`. */
struct ask;
typedef void ask_done(void *owner, const char *why);
struct ask *network_ask(struct session *session, const char *gate, const struct asking *asking,
                        ask_done *done, void *owner) RETURNS_NONNULL;
void network_cancel_ask(struct ask *ask);

/* Whether what passes with no question may pass now; it is then logged. If not, `err` says why. */
int network_permit(struct session *session, const char *gate, const char *action, const struct target *target,
                   struct error *err);
void refusals_add(struct session *session, const char *sentence); /* to SANDBOX_REFUSALS */

/* What a push would do, to be freed; or NULL if it changes only `own_ref`, which may be NULL. */
char *push_sentence(const struct filtered_call *push, const char *own_ref);
char *push_preview(const char *commits); /* names the first of them; or NULL */

/* `serve` takes over each socket that was connected to SANDBOX_SERVICES. */
void network_serve(struct session *session,
                   void (*serve)(struct session *session, uint16_t port, int socket));
request_handler network_on_report, network_on_forward, network_on_unforward, network_on_carry;

#endif
