/* Format 1, in which a session's objects were in the user's repository, under refs/weir/. */
#ifndef WEIR_WORK_WRITER_LEGACY_H
#define WEIR_WORK_WRITER_LEGACY_H

#include "task.h"

/* For a session that still runs under release 0.1, whose supervisor and reader know no other format. */
int legacy_save(struct task *task, struct error *err);

/* Each moves objects out of the user's repository, and may be killed and begun again at any step. */
int legacy_migrate(struct task *task, struct error *err);
int undo_migrate(struct task *task, struct error *err);

#endif
