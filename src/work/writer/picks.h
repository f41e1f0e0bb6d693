/* The files and hunks that a request picks. */
#ifndef WEIR_WORK_WRITER_PICKS_H
#define WEIR_WORK_WRITER_PICKS_H

#include "task.h"

enum picking {
    PICKED_ONTO_BASE,   /* the base, with only the picked changes */
    PICKED_OFF_SESSION, /* the session's snapshot, without them */
};

bool picks_given(const struct task *task);
int picks_apply(struct task *task, enum picking picking, git_oid *out,
                struct error *err); /* none means all */

#endif
