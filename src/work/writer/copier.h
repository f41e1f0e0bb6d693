/* Copying a file or a tree, from several threads. No link is followed, holes stay holes, and times are kept,
 * since package managers compare them. What is hidden, unreadable, or no file, link or folder is passed over.
 */
#ifndef WEIR_WORK_COPIER_H
#define WEIR_WORK_COPIER_H

#include <stdatomic.h>

#include "../globs.h"
#include "task.h"

struct copier {
    struct task *task;
    struct globs hidden;
    atomic_size_t files; /* that are in the copies now */
    atomic_uint_least64_t bytes;
    atomic_bool has_written;
};

/* `from` and `to` are the folders that hold `path`'s last name. `known` has the stamps of the originals from
 * which the copy was made, or is zeroed if there is no copy, and is brought up to date with it. Only the
 * originals are looked at, so nothing else may have changed that copy. */
int copier_bring(struct copier *copier, int from, int to, const char *path, struct stamped *known,
                 struct error *err);

#endif
