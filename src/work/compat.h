/* libgit2 from 1.1 on. The module calls it as release 1.5 is called, and this header makes up the difference.
 * Include no other header of libgit2 before it. */
#ifndef WEIR_WORK_COMPAT_H
#define WEIR_WORK_COMPAT_H

#include <git2.h>
#include <git2/sys/odb_backend.h>
#include <stdbool.h>

#ifdef LIBGIT2_VERSION_MAJOR
#define COMPAT_RELEASE (LIBGIT2_VERSION_MAJOR * 100 + LIBGIT2_VERSION_MINOR)
#else
#define COMPAT_RELEASE (LIBGIT2_VER_MAJOR * 100 + LIBGIT2_VER_MINOR)
#endif

/* Repositories */

/* Opens the repository that is at `path` itself. On every release it accepts the extensions that change
 * nothing for weir, such as a sparse checkout's, and refuses the others with their name in libgit2's last
 * error. */
int compat_open_repository(git_repository **out, const char *path);
void compat_allow_extensions(void); /* once, before that */

/* Before 1.3 */

#if COMPAT_RELEASE < 103
int compat_reference_name_is_valid(int *valid, const char *name);
int compat_branch_name_is_valid(int *valid, const char *name);
#define git_reference_name_is_valid compat_reference_name_is_valid
#define git_branch_name_is_valid compat_branch_name_is_valid
#endif

/* Before 1.4, adding a worktree always checks all its files out. This stand-in makes only the worktree's
 * locked folder in the repository, for the caller to fill, and gives no handle. */

#if COMPAT_RELEASE < 104
struct compat_worktree_options {
    bool lock;
    git_reference *ref;
    git_checkout_options checkout_options;
};

int compat_worktree_add(git_repository *repo, const char *name,
                        const struct compat_worktree_options *options);
#undef GIT_WORKTREE_ADD_OPTIONS_INIT
#define GIT_WORKTREE_ADD_OPTIONS_INIT \
    {                                 \
        0                             \
    }
#define git_worktree_add_options struct compat_worktree_options
#define git_worktree_add(out, repo, name, place, options) \
    (*(out) = NULL, compat_worktree_add(repo, name, options))
#endif

/* From 2.0, and in the SHA-256 preview of 1.9, a git_oid has a type, and room for a longer id than it holds.
 * So neither its size nor all its bytes say anything; objects.h has what compares and stores one. */

#ifdef GIT_OID_SHA256_SIZE
#define COMPAT_EMPTY_OID ((git_oid){.type = GIT_OID_SHA1})

int compat_loose_backend(git_odb_backend **out, const char *folder, int compression, bool flush,
                         unsigned folder_mode, unsigned file_mode);
#define git_odb_backend_loose compat_loose_backend
#define git_odb_backend_pack(out, folder) git_odb_backend_pack(out, folder, NULL)
#else
#define COMPAT_EMPTY_OID ((git_oid){0})
#endif

/* The preview adds an argument to these. 2.0 has it in new functions, and leaves these as they were. */

#if defined(GIT_EXPERIMENTAL_SHA256) && COMPAT_RELEASE < 200
#define git_index_new(out) git_index_new(out, NULL)
#define git_index_open(out, path) git_index_open(out, path, NULL)
#define git_odb_new(out) git_odb_new(out, NULL)
#define git_odb_open(out, folder) git_odb_open(out, folder, NULL)
#define git_odb_hash(out, data, length, type) git_odb_hash(out, data, length, type, GIT_OID_SHA1)
#endif

#endif
