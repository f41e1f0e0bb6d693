/* Stops every descendant of this process.
 *
 * A thread attaches to each with ptrace, and lets go by ending. Unlike SIGSTOP, that is invisible to a
 * shell's job control, and neither a sibling's SIGCONT nor a timer's undoes it. SIGSTOP remains for those
 * that cannot be traced, such as the program under a debugger. */
#ifndef WEIR_SANDBOX_PROCESS_FREEZER_H
#define WEIR_SANDBOX_PROCESS_FREEZER_H

#include "weir/base.h"

struct freezer;

/* *escaped is the number of threads that could not be stopped. */
struct freezer *freezer_start(size_t *escaped, struct error *err);

int64_t freezer_since(const struct freezer *freezer); /* by clock_steady_ms() */

/* Lets them run again. Does nothing for NULL. */
void freezer_end(struct freezer *freezer);

/* Kills every descendant, and returns once they have ended. Those that are frozen never run again. */
void freezer_kill_all(struct freezer *freezer);

#endif
