/* Gives the session's decider its world: the log, the clock, the files and the clients' requests. */
#ifndef WEIR_SUPERVISOR_RULES_RULES_H
#define WEIR_SUPERVISOR_RULES_RULES_H

#include "../core/peers.h"

int rules_begin(struct session *session, struct error *err); /* makes session->decider */
int rules_log_policy(struct session *session);               /* unless the log has this one already */
void rules_watch_files(struct session *session);
void rules_release(struct session *session);

/* As decider_decide(), with the configuration's files kept in view. */
struct ruling rules_decide(struct session *session, const struct query *query);

void rules_hear(struct session *session, const struct message *event);
/* Saves and reports what the decider has changed, and sets its timer. Returns whether the policy is new. */
bool rules_follow_up(struct session *session);
void rules_describe(const struct session *session, struct live_status *status);

request_handler rules_on_answer, rules_on_take_back, rules_on_add_rule, rules_on_revoke, rules_on_list,
    rules_on_open, rules_on_dismiss, rules_on_reload;
struct decide_world rules_world(struct session *session);
request_handler rules_on_policy;

#endif
