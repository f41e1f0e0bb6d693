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

/* As the configuration is now. Release them. */
int rules_of(const struct record *session, const struct work_place *place, struct work_rules *out,
             struct error *err);

#endif
