/* Three-way merges, in memory. */
#ifndef WEIR_WORK_WRITER_MERGE_H
#define WEIR_WORK_WRITER_MERGE_H

#include "../objects.h"

enum on_conflict {
    CONFLICT_STOPS,
    CONFLICT_IS_MARKED, /* in text files; of a changed and a deleted file, the changed one stays */
    CONFLICT_GOES_TO_THEIRS,
};

struct merge {
    git_oid ancestor, ours, theirs;
    enum on_conflict on_conflict;
    const char *our_label, *their_label; /* for markers */
};

struct merged {
    git_oid tree;             /* unless there are conflicts */
    struct strings conflicts; /* paths that could not be merged */
    struct strings resolved;  /* paths whose conflicts were marked, or went to theirs */
};

int merge_trees(git_repository *repo, const struct merge *merge, struct merged *out, struct error *err);
void merged_release(struct merged *merged);

#define AUTO_MERGED AUTO(merged_release)

/* One path. Returns 1, or 0 for a conflict. */
int merge_leaves(git_repository *repo, struct leaf ancestor, struct leaf ours, struct leaf theirs,
                 struct leaf *out, struct error *err);

#endif
