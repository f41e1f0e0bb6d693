/* Taking a snapshot: a tree of a folder's exact bytes. It reads no index and no git configuration, runs no
 * filter and follows no link, so it is the same for the checkout and for the agent's files. Submodules and
 * nested repositories are plain folders to it, without their .git. */
#ifndef WEIR_WORK_SCAN_H
#define WEIR_WORK_SCAN_H

#include "beneath.h"
#include "globs.h"
#include "stamps.h"
#include "state.h"
#include <string.h>

enum left_out { LEFT_IGNORED, LEFT_TOO_LARGE, LEFT_EMPTY };

struct scan {
    git_repository *repo;           /* receives new objects */
    const struct work_state *state; /* says what to leave out; an ignored file in its base is kept */
    git_oid head_tree;              /* more ignored files to keep; optional */
    bool everything;                /* reads even the folders that are fresh */

    bool drops_base;  /* being in the base does not keep an ignored file */
    bool only_hashes; /* no file's content is stored */

    /* Optional. Paths are from the root. */
    /* git's own answer, which then replaces the ignore rules; for a folder, whether it lists anything there.
     */
    bool (*is_listed)(struct scan *scan, const char *path, bool is_folder);
    bool (*is_foreign)(struct scan *scan, int parent, const char *path); /* a folder to pass over */
    bool (*is_tracked)(struct scan *scan, const char *path); /* yet more to keep, or a folder with some */
    bool (*watch)(struct scan *scan, const char *path); /* called before a folder is read; true if watched */
    void (*left_out)(struct scan *scan, const char *path, bool is_folder, enum left_out why);

    size_t entries; /* how many were looked at */
    size_t hashed;  /* how many files had to be read */
    uint64_t hashed_bytes;
    bool hashed_shared; /* one of them has other names, which no event announces */
};

/* Brings `root` up to date with the folder, and so root->leaf.id, the snapshot. */
int scan_folder(struct scan *scan, int folder, struct stamped *root, struct error *err);

/* Appends sentences on what the snapshot does not hold, though it is neither ignored nor hidden. */
void scan_omissions(const struct stamped *root, struct strings *out);

/* Reads a file, or a link's target, that `status` describes. Returns its mode in git, or -1. */
int leaf_read(int folder, const char *name, const struct stat *status, struct buffer *out, struct error *err);

#endif
