/* What watches over the boundary: the checks before a start, tripwires, and freezing. */
#ifndef WEIR_SUPERVISOR_GUARD_GUARD_H
#define WEIR_SUPERVISOR_GUARD_GUARD_H

#include "../core/peers.h"

/* checks.c, for an isolated session */

void checks_prepare(struct session *session);
int checks_run(struct session *session, struct error *err); /* once the container is up; it waits */

/* freeze.c */

/* Cuts the network and stops every process, and logs why. `by` is "user" or "weir". Freezing a frozen session
 * does nothing; one that cannot be frozen is ended. One that is starting does not start its command. */
void freeze_session(struct session *session, const char *reason, const char *by);
bool freeze_is_under_way(const struct session *session);
void freeze_describe(const struct session *session, struct live_status *status);
void freeze_release(struct session *session);

request_handler freeze_on_freeze, freeze_on_thaw;

/* tripwires.c */

void tripwires_begin(struct session *session);
void tripwires_hear(struct session *session, const struct message *event);
void tripwires_follow_up(struct session *session);
void tripwires_remove_decoy(struct session *session);
void tripwires_release(struct session *session);

#endif
