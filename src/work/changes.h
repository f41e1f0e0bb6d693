/* Describing the difference between two snapshots to a person. */
#ifndef WEIR_WORK_CHANGES_H
#define WEIR_WORK_CHANGES_H

#include "globs.h"
#include "objects.h"

/* Lines are counted in this many files, and no more than CHANGES_MAX_LISTED files are listed. */
enum { CHANGES_MAX_COUNTED = 5000, CHANGES_MAX_LISTED = 50000 };

/* The changed files, with renames found. `prefix`, unless NULL, is an absolute path for a patch to show. */
int changes_find(git_repository *repo, git_oid from, git_oid to, uint32_t diff_flags, const char *prefix,
                 git_diff **out, struct error *err);
struct delta changes_delta(const git_diff_delta *found); /* borrows the new path */

/* The hunks of one file. Showing and selecting both use this, so their numbers agree. */
int changes_patch(git_repository *repo, const struct delta *delta, git_patch **out, struct error *err);

/* Sets "files", "added", "removed" and "paths". */
int changes_count(git_repository *repo, git_oid from, git_oid to, struct work_counts *out, struct error *err);

struct run_flag {
    char *why;
    struct globs paths;
    struct strings keys;  /* if any: only a change below one of these top-level JSON keys counts */
    struct strings words; /* if any: only a changed line with one of these counts */
};

/* The patterns of files that would run on the host. */
struct run_flags {
    struct run_flag *items;
    size_t count;
};

/* `hooks_path` is the user's core.hooksPath, or NULL. */
int run_flags_load(const char *hooks_path, struct run_flags *out, struct error *err);
void run_flags_add_memory(struct run_flags *flags); /* flags every file */
void run_flags_release(struct run_flags *flags);

#define AUTO_RUN_FLAGS AUTO(run_flags_release)

/* Why this change, which leads to the tree `to`, is flagged; or NULL. */
const char *run_flags_judge(const struct run_flags *flags, git_repository *repo, git_oid to,
                            const struct delta *delta);

/* An element of the array that work_files_read() takes, without line counts. */
struct work_file changes_describe(const struct delta *delta, const char *flag);

#endif
