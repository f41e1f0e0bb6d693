/* What `weir run` and `weir resume` share. */
#ifndef WEIR_CLI_SHARED_LAUNCH_H
#define WEIR_CLI_SHARED_LAUNCH_H

#include "command.h"

/* Starts the session. Detached, prints its name. On a terminal, becomes the dashboard. Otherwise stays
 * with the command. Returns an exit status, or -1. */
int launch(struct launch_request request, bool detach, struct error *err);
/* The same for any request that starts a session. `extent` is in it. */
int launch_session(struct outgoing request, struct terminal_extent *extent, bool detach, struct error *err);

/* Runs another command in a running session, with this terminal or these streams, and returns its status. */
int launch_inside(struct session_exec *request, struct error *err);

#endif
