/* A deputy is the supervisor here of a session that runs on another machine. To the service it is a
 * supervisor like any other, and to the far one a client. It answers what it knows at once, however slow the
 * machine is, and passes the rest on. It owns the record, the ids of questions, the text of saved rules, the
 * secrets and the ports of this machine, and takes none of them from the far side.
 *
 * The session does not need it. If it ends, as at a reboot, the next command starts another, which rejoins.
 */
#ifndef WEIR_SUPERVISOR_DEPUTY_DEPUTY_H
#define WEIR_SUPERVISOR_DEPUTY_DEPUTY_H

#include "../core/peers.h"

int deputy_check_options(struct session *session, struct error *err); /* for what cannot travel */
void deputy_begin(struct session *session);

/* These wait. The first learns who the machine is. The second sends the work and the plan, and returns once
 * the command runs, or once it is unknown whether it does: then the starter has been told so. */
int deputy_reach(struct session *session, struct error *err);
int deputy_launch(struct session *session, const struct start_request *request, struct error *err);
void deputy_rejoin(struct session *session);       /* in place of both; it does not wait */
void deputy_await_rejoin(struct session *session); /* for its first try */

void deputy_follow_up(struct session *session, bool policy_changed);
void deputy_hear(struct session *session, const struct message *event);
void deputy_describe(struct session *session, struct live_status *status);
void deputy_report(const struct session *session, struct session_report *report);

/* Once it has ended there, or been given up. */
void deputy_ask_for_the_rest(struct session *session);
void deputy_await_the_rest(struct session *session); /* of the log, and the screen */
void deputy_clear_machine(struct session *session);  /* as far as the session needs nothing there */
void deputy_release(struct session *session);

request_handler deputy_on_passing, deputy_on_stop, deputy_on_abandon, deputy_on_rules, deputy_on_dismiss,
    deputy_on_answer, deputy_on_take_back, deputy_on_forward;
void deputy_peer_left(struct session *session, uint64_t peer);

#endif
