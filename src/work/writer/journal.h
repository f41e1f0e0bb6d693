/* Changes to the checkout or to a session's files that are all or nothing, whatever is killed and when.
 *
 * The change is written down first. Until it is marked as made, whoever next takes the lock takes it back;
 * after that, they finish it. Taking back never touches a file that someone has edited since.
 *
 * Say that a land changes a and b, and is killed after writing a. The user then edits b. The next writer
 * finds the record unmarked, sees that a holds the land's content and restores it, and leaves b alone. */
#ifndef WEIR_WORK_WRITER_JOURNAL_H
#define WEIR_WORK_WRITER_JOURNAL_H

#include "task.h"

#define LAST_LAND_FILE "last-land.json"

struct move {
    git_oid from, to;
};

struct change {
    const char *what; /* "land", "undo", "sync", "rewind" or "discard" */
    struct move files, head;
    struct move index;    /* the checkout's, as trees */
    const char *head_ref; /* what HEAD named */
    struct merge_base before, after;
    git_oid tree, commit; /* the session's snapshot and HEAD, for undoing a land after its session has gone */
    const char *token;    /* of the shipment that another machine has ordered it with */
};

struct change change_read(const struct doc *record); /* borrows from it */

struct work_place recorded_place(const struct task *task,
                                 const struct doc *record); /* wherever the checkout is now */

/* Each returns 1, or 0 with the result "conflict" when something is in the way. They save the state. */
int journal_change_checkout(struct task *task, const struct change *change, struct error *err);
int journal_change_session(struct task *task, const struct change *change, struct error *err);

/* sync.c */
struct change change_of(const struct task *task, const char *what); /* that changes nothing yet */
int check_agent_idle(const struct task *task, struct error *err);

int journal_recover_checkout(struct task *task, struct error *err);
int journal_recover_session(struct task *task, struct error *err);

int task_would_do(struct task *task); /* the end of a dry run; returns 0 */

/* The result "conflict" on these paths. Returns 0. */
int task_conflict(struct task *task, const struct strings *paths, const char *why, const char *advice);

/* Undo data. It is in the store of the session that landed, and in the project's once that session has gone.
 */
void undo_roots(const struct task *task, struct roots *out); /* of this session's land, if it was the last */
int undo_keep(struct task *task, const struct roots *roots, struct error *err);
int undo_open_store(struct task *task, struct error *err); /* for a task whose session has gone */

#endif
