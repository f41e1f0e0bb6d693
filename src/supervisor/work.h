/* The session's files, for the core and the other parts. */
#ifndef WEIR_SUPERVISOR_WORK_H
#define WEIR_SUPERVISOR_WORK_H

#include "session.h"

/* Starts the writer before the session is known: every session needs one, and it is the slowest to load. */
void work_preload(struct session *session);
void work_release(struct session *session); /* if the work part has not, for want of having begun */

/* Returns once the worktree is whole. Until the work part's `ready`, it may still be being written. */
int work_await(struct session *session, struct error *err);

#endif
