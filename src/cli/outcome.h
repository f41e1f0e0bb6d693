/* What the commands that change files share. */
#ifndef WEIR_CLI_OUTCOME_H
#define WEIR_CLI_OUTCOME_H

#include "command.h"
#include "weir/client/work.h"

/* Opens the console, and returns a listener that prints to it. */
struct work_listener console_for_work(struct console *console);

/* Clears the console. Unless `result` is a failure, says how it went, and returns the exit status. */
int outcome_report(struct console *console, int result, const struct work_outcome *outcome);

#endif
