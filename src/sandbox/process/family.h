/* A process's descendants, through /proc. */
#ifndef WEIR_SANDBOX_PROCESS_FAMILY_H
#define WEIR_SANDBOX_PROCESS_FAMILY_H

#include <sys/types.h>

#include "weir/base.h"

struct pids {
    pid_t *items;
    size_t count;
};

void pids_release(struct pids *pids);

#define AUTO_PIDS AUTO(pids_release)

/* Each appends what it finds; a process that has gone has nothing. */
void family_threads(pid_t process, struct pids *out);
void family_descendants(pid_t process, struct pids *out); /* parents before their children */

/* The state letter of /proc/PID/stat, or 'X' for a thread that has gone. */
char family_state(pid_t thread);

/* Signals every descendant of this process, once. */
void family_signal(int signal);

/* Kills and reaps every descendant of this process, which must be a subreaper with SIGCHLD blocked. It leaves
 * those that it may not signal. */
void family_end(void);

#endif
