/* What previewing, landing and undoing share. A step returns 1 to go on, or 0 once it has given a result. */
#ifndef WEIR_WORK_WRITER_LAND_H
#define WEIR_WORK_WRITER_LAND_H

#include "journal.h"
#include "replay.h"

/* land.c */

bool project_is_plain_folder(const struct task *task);
int land_plan_index(struct task *task, struct change *change, struct error *err);
int land_report(struct task *task, struct move trees, git_oid head, const struct oids *commits,
                const char *branch);

/* land_branch.c */

int land_aim_at_branch(struct task *task, const char *branch, struct replay *out,
                       struct error *err); /* for a preview */
int land_forget_lost_branch(struct task *task,
                            struct error *err); /* if the user has deleted it, the work is unlanded again */
int land_on_branch(struct task *task, const char *branch, struct error *err);

/* preview.c: offers what the request says was shown, if it says so. That fails if the base has moved since.
 */
int land_offer_shown(struct task *task, struct error *err);

/* land_flags.c: judges the move of the files, and every commit that the move of HEAD brings. */

int land_check_flags(struct task *task, struct move files, struct move head, const struct replay *replay,
                     struct error *err);
/* Leaves out what is flagged in the files as well. */
int land_flag_commits(struct task *task, struct move files, struct move head, const struct replay *replay,
                      struct work_files *out, struct error *err);

#endif
