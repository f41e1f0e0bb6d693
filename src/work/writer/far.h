/* A session on another machine has a state and a store in both places, and files only there.
 *
 *     here                                        there
 *     the base, the review, the land              a mirror of the repository, the files, the checkpoints
 *                    ── shipment, three packs ──►        at a start, a sync, a rewind or a discard
 *                    ◄── far_work, one pack ──           at each checkpoint, and before each use here
 *
 * The base is never taken from there. Once the session has stopped and its work has come, the state here is
 * the whole of it: a land needs no connection, and a sync only changes what the next start ships.
 *
 * Say that a sync's connection drops. Here it is unknown whether the files have moved, so the new base waits
 * in the state, beside the shipment's token. The next fetch repeats that token if they did, and only then
 * does the base move too. */
#ifndef WEIR_WORK_WRITER_FAR_H
#define WEIR_WORK_WRITER_FAR_H

#include "journal.h"
#include "weir/machine.h"

#define FAR_MAX_PACK_BYTES ((uint64_t)16 << 30)

/* The order of a shipment's descriptors. */
enum { PACK_OF_HISTORY, PACK_OF_SETUP, PACK_OF_FILES, SHIPMENT_PACKS };

/* Here (far_fetch.c, far_ship.c). No lock but the machine's is held while it is waited for. */

enum fetch_need {
    FETCH_NEVER,
    FETCH_SAVED,       /* its last checkpoint */
    FETCH_IF_POSSIBLE, /* a new snapshot; else the work that has come so far serves, and the user is told */
    FETCH_SURELY,
    FETCH_LAST, /* it has stopped */
};

int far_lock(struct task *task, struct error *err);
int far_open(const struct task *task, bool retries, struct machine *out, struct error *err);
/* Call it with no lock, or only the machine's. */
int far_catch_up(struct task *task, enum fetch_need need, struct error *err);
int far_offer_work(struct task *task, const char *why, struct error *err); /* as session_snapshot() */

int far_take_copies(struct task *task, struct error *err); /* returns how many have changed */
int far_move(struct task *task, const struct change *change, struct error *err); /* as in journal.h */
task_handler task_dispatch;

/* There (mirror.c, hosted.c) */

task_handler task_mirror, task_receive, task_fetch, hosted_create, hosted_resume, hosted_move;

char *hosted_arrival_path(const struct task *task, const char *name); /* "" for the folder */
#define ARRIVED_SHIPMENT "shipment.json"
#define ARRIVED_PACK "files.pack"

#endif
