/* What the deputy's files share. */
#ifndef WEIR_SUPERVISOR_DEPUTY_STATE_H
#define WEIR_SUPERVISOR_DEPUTY_STATE_H

#include "deputy.h"
#include "weir/audit.h"
#include "weir/machine.h"

enum { DEPUTY_MAX_QUESTIONS = 4 * DECIDE_MAX_QUESTIONS };

#define STOP_WISH_FILE "stop-wanted" /* in the session's folder, from a stop until the next start */

/* A question's number here, and what it has been shown as. */
struct known_question {
    char *id, *far_id;
    struct audit_digest subject; /* empty until a status has held it */
    struct saved_rule saved;
    enum origin origin; /* of the file that has that */
    bool was_there;     /* the file had the rule before */
};

struct published_port {
    struct session *session;
    struct port_pair wanted;
    uint16_t port; /* on which it listens here */
    struct event *listeners[2];
};

struct deputy {
    const char *machine;

    /* remote.c */
    struct channel *link;
    struct greeting greeting;
    bool joined, rejoining;
    struct error *refusal; /* of a join that does not wait */
    char *problem;         /* why the machine cannot be reached; or NULL */
    struct event *retry;
    int retry_ms;
    struct channel *far; /* to the supervisor there */
    bool follows;        /* it may run there, so a lost connection is made again */
    bool heard; /* it has answered there, so calls can follow: the first would take a refusal for its own */
    bool started, ended, stop_sent;
    struct session_report report; /* the last; its record is not kept */
    struct live_status live;
    struct session_rules rules;
    unsigned rules_due; /* calls that will bring newer ones */

    /* lending.c */
    char *policy; /* as it was last sent */
    struct event *tending;

    LIST_HEAD(, passage) passages;
    struct known_question questions[DEPUTY_MAX_QUESTIONS];
    size_t question_count; /* ever; the oldest make room */
    struct published_port *ports[GATEWAY_MAX_FORWARDS];
    struct event *work_changes;

    /* log.c */
    struct audit_copy *log;
    struct channel *log_reading, *screen_reading;
    bool log_is_whole, log_is_refused, logged_exit;
};

/* remote.c */

/* A socket on which `first` has been sent to the far service; NULL, and why, while that cannot be reached. */
struct channel *remote_open(struct session *session, const struct outgoing *first,
                            const struct channel_handlers *handlers, void *owner, struct error *err);
int remote_start(struct session *session, const struct start_request *request, const int *streams,
                 struct error *err);
int remote_check(const struct session *session, struct error *err); /* that it can be reached */
int remote_reconnect(struct session *session, struct error *err);   /* one try, for which it waits */
void remote_tell(struct session *session, struct outgoing request); /* a call's reply is not heard */
void remote_ask_rules(struct session *session);

/* passages.c */

/* Sees the far supervisor's reply, and may change it, before the client gets it. */
typedef void reply_hook(struct session *session, const struct message *request, struct message *reply);
reply_hook rules_have_changed;
int passage_send(struct session *session, struct caller caller, struct outgoing request, reply_hook *hook,
                 struct error *err);
void passages_close(struct session *session);

/* lending.c */

void lending_follow_up(struct session *session, bool policy_changed);
/* Sends the policy, with an answer that it now holds or no longer does. `done` may be NULL. */
void lending_send_policy(struct session *session, struct policy_change change, call_done *done, void *owner);

/* questions.c */

const char *question_number(struct session *session, const char *far_id);
void far_questions_take(struct session *session, struct inbox *inbox);
void far_questions_release(struct deputy *deputy);

/* ports.c */

void far_ports_follow(struct session *session);
void far_ports_dial(struct session *session, const struct carried_connection *wanted);
void far_ports_correct(const struct session *session, struct network_status *status);
void far_ports_close(struct deputy *deputy);

/* log.c */

int far_log_begin(struct session *session, bool is_new, struct error *err);
void far_log_follow(struct session *session);

#endif
