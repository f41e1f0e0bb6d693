/* Asking the writer, for the handlers that read or change a session's work. */
#ifndef WEIR_SERVICE_WRITER_H
#define WEIR_SERVICE_WRITER_H

#include "handlers.h"
#include "weir/work/workspaces.h"

/* Whether a request should go to it. A further workspace that ended with no work has no files. */
bool workspace_is_there(const struct work_place *place);

/* Passes the writer's words on to the client, and its events to the log of `session`; either may be NULL. The
 * writer gets a copy of `hold`, unless that is -1, so that the session stays paused even if this process is
 * killed. */
int writer_ask(const struct service_call *call, const struct record *session, struct outgoing request,
               int hold, struct message *reply, struct error *err);

/* Fails with ENOTEMPTY while some work has not landed. */
int session_check_landed(const struct service_call *call, const struct record *session, struct error *err);

/* As the configuration is now. Release them. */
int rules_of(const struct record *session, const struct work_place *place, struct work_rules *out,
             struct error *err);

/* transfer.c: what a land with these options would bring. */
int session_preview(struct service_call *call, const struct session_transfer *request,
                    struct work_arrival *out, struct error *err);
int check_checkpoint(const struct workspaces *workspaces, int64_t n, struct error *err); /* that it exists */
void work_arrival_release(struct work_arrival *arrival);

/* remarks.c: the user's own land, undo, sync or discard has changed the review's id by `moved`. If they had
 * seen all before, they still have. */
void look_follow(const struct service_call *call, const struct workspaces *workspaces, struct work_id moved);

/* check.c: returns 1 to go on, with `request` tied to what was checked, which `arrival` holds; or 0 with the
 * reply. */
int check_before_land(struct service_call *call, struct session_transfer *request,
                      struct work_arrival *arrival, struct error *err);

bool check_is_untrusted(const struct config *config);
#define CHECK_IS_UNTRUSTED "the [land] check in .weir.ini does not run until you have given it `weir trust`"

#endif
