/* Reviewing, landing and rewinding a session's work. Every call blocks, and works on running and on stopped
 * sessions. All text in the results is the agent's: escape it before showing it. `listener` may be NULL.
 *
 * For the live counts, use work_summary_read(doc_get(status, "work")) on a running session's status, and
 * work_stored_load() on a stopped one's folder. The latter also lists the checkpoints. */
#ifndef WEIR_CLIENT_WORK_H
#define WEIR_CLIENT_WORK_H

#include "weir/work.h"

struct record;

/* Two snapshots, and the files that differ. */
struct work_changes {
    struct work_id from, to;
    struct work_files files;
    int64_t commits;         /* the agent's, not yet landed */
    struct strings warnings; /* what the snapshot does not hold, as sentences */
};

/* Takes a snapshot, and compares the base with it. */
int work_changes_load(const struct record *session, struct work_changes *out, struct error *err);

/* Compares two snapshots that exist, such as a checkpoint's `base` and `tree`, or a summary's. Quick. */
int work_changes_between(const struct record *session, struct work_id from, struct work_id to,
                         struct work_changes *out, struct error *err);
void work_changes_release(struct work_changes *changes);

#define AUTO_WORK_CHANGES AUTO(work_changes_release)

/* Writes all of `changes` to `fd`, as a patch that `git apply` takes; binary files only with `binary`. */
int work_patch_write(const struct record *session, const struct work_changes *changes, bool binary, int fd,
                     struct error *err);

int work_diff_load(const struct record *session, const struct work_changes *changes,
                   const struct work_file *file, struct work_diff *out, struct error *err);
void work_diff_release(struct work_diff *diff);

/* A file, a folder or a glob, from the project's root; or some hunks of one file. */
struct work_pick {
    const char *path;
    const char *old_path; /* a renamed file's, or NULL */
    const size_t *hunks;  /* indexes into its work_diff; none means the whole file */
    size_t hunk_count;
};

/* No picks means everything. With `seen`, the call fails if what is picked has changed since. */
struct work_selection {
    const struct work_pick *picks;
    size_t count;
    const struct work_changes *seen; /* needed for hunks; only `from` and `to` are read */
};

struct work_land_options {
    struct work_selection selection; /* picked work lands uncommitted */
    bool squash, markers;
    const char *branch;
    bool yes;                 /* whatever is flagged may land */
    struct work_id confirmed; /* or: the `confirmation` of an earlier try, which the user has accepted */
};

void work_outcome_release(struct work_outcome *outcome);

#define AUTO_WORK_OUTCOME AUTO(work_outcome_release)

/* All or nothing. Those that write the session's files pause it meanwhile, and take a checkpoint first. */
int work_land(const struct record *session, const struct work_land_options *options,
              const struct work_listener *listener, struct work_outcome *out, struct error *err);
int work_sync(const struct record *session, bool markers, const struct work_listener *listener,
              struct work_outcome *out, struct error *err);
int work_discard(const struct record *session, const struct work_selection *selection,
                 const struct work_listener *listener, struct work_outcome *out, struct error *err);
int work_rewind(const struct record *session, int64_t n, const struct work_listener *listener,
                struct work_outcome *out, struct error *err);

/* Takes back the last land in the project whose checkout is at `root`. */
int work_undo(const char *root, const struct work_listener *listener, struct work_outcome *out,
              struct error *err);

/* Stops the session and removes all of it but its log. Without `force`, fails with err->code ENOTEMPTY, and
 * leaves it as it was, while it has work that has not landed. */
int work_remove(const struct record *session, bool force, struct error *err);

/* Fails as work_remove() would, and removes nothing. */
int work_check_landed(const struct record *session, struct error *err);

/* Renames the branch of a stopped session that has been renamed, and saves the record. Hold its lock. */
int work_rename(struct record *session, struct error *err);

/* What the checkout has that the session lacks. Scans the checkout, so run it as a job. */
struct work_behind {
    int64_t commits, files;
};

int work_behind_load(const struct record *session, struct work_behind *out, struct error *err);

/* Appends the paths that both have changed. */
void work_overlap(const struct work_stored *a, const struct work_stored *b, struct strings *paths);

/* The bytes that the session's folder takes. Walks it, so run it as a job. */
uint64_t work_disk_use(const struct record *session);

#endif
