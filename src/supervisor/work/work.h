/* The session's files: its worktree, checkpoints while it runs, and the clean-up. */
#ifndef WEIR_SUPERVISOR_WORK_WORK_H
#define WEIR_SUPERVISOR_WORK_WORK_H

#include "../core/peers.h"

/* The start, in order. All but the first two wait. */
void work_preload(
    struct session *session); /* before the session is known: the writer is the slowest to load */
/* Of `agents`, the local files and the secrets count. */
int work_begin(struct session *session, const struct work_rules *agents, struct error *err);
int work_add_mounts(struct session *session, struct error *err); /* the files may still be being written */
int work_add_shares(struct session *session, struct error *err); /* [files] read, and the home's caches */
/* Starts the container, as soon as the writer has come far enough. */
int work_start_container(struct session *session, struct error *err);
int work_watch(struct session *session, struct error *err); /* the worktree is whole by then */
int work_await(struct session *session,
               struct error *err); /* until it is; from any step after work_begin() */

/* Appends lines that change with the content of the files that match. It waits. */
int work_fingerprint(struct session *session, const struct strings *patterns, struct strings *out,
                     struct error *err);

/* Saves the work, or clears up if there is none, and sets `keeps_work` and `exit_summary`. It waits. */
void work_finish(struct session *session);
void work_release(struct session *session);

void work_follow_up(struct session *session);
/* Returns once the session's branch exists. A session that nobody waits for gets that with its first
 * checkpoint. */
void work_anchor(struct session *session);

void work_describe(const struct session *session, struct live_status *status);
/* Renames the branch after the session, and then answers `caller`. */
void work_follow_name(struct session *session, struct caller caller);

/* A client that is about to write the session's files pauses it for as long as its connection lasts. */
request_handler work_on_hold, work_on_let_go;
void work_peer_left(struct session *session, uint64_t peer);

/* For a deputy, which has no reader. The first waits. */
int work_dispatch(struct session *session, struct work_dispatch order, struct mirror_state *out,
                  struct error *err);
void work_save_soon(struct session *session);
void work_read_summary(struct session *session);

#endif
