/* The files and hunks that a request selects. */
#ifndef WEIR_WORK_WRITER_SELECTION_H
#define WEIR_WORK_WRITER_SELECTION_H

#include "task.h"

enum selecting {
    SELECTED_ONTO_BASE,   /* the base, with only the selected changes */
    SELECTED_OFF_SESSION, /* the session's snapshot, without them */
};

bool selection_given(const struct task *task);
int selection_apply(struct task *task, enum selecting selecting, git_oid *out,
                    struct error *err); /* none means all */

#endif
