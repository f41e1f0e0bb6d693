/* Describing the difference between two snapshots to a person. */
#ifndef WEIR_WORK_CHANGES_H
#define WEIR_WORK_CHANGES_H

#include "globs.h"
#include "objects.h"

/* Lines are counted in this many files, and no more than CHANGES_MAX_LISTED files are listed. */
enum { CHANGES_MAX_COUNTED = 5000, CHANGES_MAX_LISTED = 50000 };

struct changes_scope {
    git_oid from, to;
    git_strarray paths; /* none for all */
    uint32_t diff_flags;
    const char *prefix; /* as below */
};

int changes_compare(git_repository *repo, const struct changes_scope *scope, git_diff **out,
                    struct error *err);

/* The changed files, with renames found. `prefix`, unless NULL, is an absolute path for a patch to show. */
int changes_find(git_repository *repo, git_oid from, git_oid to, uint32_t diff_flags, const char *prefix,
                 git_diff **out, struct error *err);
struct delta changes_delta(const git_diff_delta *found); /* borrows the new path */

git_blob *changes_small_file(git_repository *repo, struct leaf leaf); /* NULL unless a diff could show it */

/* Whether git takes this file for binary, though a program could well run it as text. */
bool changes_is_masked(git_repository *repo, const struct delta *delta);
bool changes_need_forcing(const git_blob *old,
                          const git_blob *new); /* to be shown as text; either may be NULL */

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
void run_flags_add_linked(struct run_flags *flags, const struct strings *paths);
const char *run_flags_by_name(const struct run_flags *flags, const char *link); /* why, or NULL */
void run_flags_release(struct run_flags *flags);

#define AUTO_RUN_FLAGS AUTO(run_flags_release)

/* Why this change, which leads to the tree `to`, is flagged; or NULL. */
const char *run_flags_judge(const struct run_flags *flags, git_repository *repo, git_oid to,
                            const struct delta *delta);

/* Judging what a change holds, whatever its name (flag_content.c). Each gives a reason, to be freed, or NULL.
 */

struct content_rules {
    const struct strings *secrets; /* of gates; optional */
    bool markers;                  /* conflict markers were asked for */
};

char *content_judge(const struct content_rules *rules, git_repository *repo, const struct delta *delta);
char *content_find_secret(const struct content_rules *rules, struct bytes old, struct bytes new);

/* An element of the array that work_files_read() takes, without line counts. */
struct work_file changes_describe(const struct delta *delta, const char *flag);

#endif
