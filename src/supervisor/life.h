/* The top of the supervisor, which knows every feature. */
#ifndef WEIR_SUPERVISOR_LIFE_H
#define WEIR_SUPERVISOR_LIFE_H

#include "core/peers.h"

/* identity.c: which session this is. Fills in the record, the configuration and the command, and takes the
 * lock. */
int identity_establish(struct session *session, const struct start_request *request, struct error *err);
request_handler identity_on_rename;

/* status.c */
void status_describe(struct session *session); /* brings record.status up to date */
/* It borrows from the session. */
struct session_report status_report(const struct session *session);
void status_publish(struct session *session);
request_handler status_on_status, status_on_subscribe;

/* requests.c */
extern const struct peer_handlers request_handlers;
/* Serves the requests that have waited for the start to be over. */
void requests_serve_waiting(struct session *session);

/* deputy_life.c: what a deputy does in place of the start and the end below. */
int deputy_life_start(struct session *session, const struct start_request *request, struct error *err);
void deputy_life_follow_up(struct session *session);
void deputy_life_finish(struct session *session);

/* life.c: the steps that the two share. */
int life_open_doors(struct session *session, struct error *err); /* the sockets, the log and the rules */
int life_begin_work(struct session *session, struct error *err);
void life_announce_start(struct session *session);
void life_add_to_exit_summary(struct session *session, const char *text);
void life_close_doors(struct session *session); /* saves the record, and lets go of the lock */

/* All of it, from the start message on `socket` to the last word. */
void life_run(int socket, struct message *start);

#endif
