/* What the commands that change files share. */
#ifndef WEIR_CLI_SHARED_OUTCOME_H
#define WEIR_CLI_SHARED_OUTCOME_H

#include "command.h"

/* Makes a request whose reply is a work_outcome, says how it went, and returns the exit status, or -1. If
 * flagged files have stood in the way, `confirmation` (optional) gets what lets them land. */
int work_command(struct outgoing request, struct work_id *confirmation, struct error *err);

#endif
