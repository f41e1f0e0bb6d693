/* Git objects by id. A zero id is "none", and as a tree it is the empty one. */
#ifndef WEIR_WORK_OBJECTS_H
#define WEIR_WORK_OBJECTS_H

#include "compat.h"
#include "layout.h"

/* Starts libgit2, for local use only. */
void objects_start(void);

/* As error_errno(), with libgit2's last error. */
#define error_git(err, ...) (error_format_git(err, __VA_ARGS__), error_result())
void error_format_git(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* AUTO_GIT(tree) declares a git_tree that frees itself. */
#define DEFINE_GIT_RELEASE(kind)                           \
    static inline void release_git_##kind(git_##kind **it) \
    {                                                      \
        if (*it)                                           \
            git_##kind##_free(*it);                        \
    }
#define AUTO_GIT(kind) AUTO(release_git_##kind) git_##kind

DEFINE_GIT_RELEASE(blob)
DEFINE_GIT_RELEASE(commit)
DEFINE_GIT_RELEASE(config)
DEFINE_GIT_RELEASE(diff)
DEFINE_GIT_RELEASE(index)
DEFINE_GIT_RELEASE(object)
DEFINE_GIT_RELEASE(odb)
DEFINE_GIT_RELEASE(odb_object)
DEFINE_GIT_RELEASE(packbuilder)
DEFINE_GIT_RELEASE(patch)
DEFINE_GIT_RELEASE(reference)
DEFINE_GIT_RELEASE(reference_iterator)
DEFINE_GIT_RELEASE(reflog)
DEFINE_GIT_RELEASE(repository)
DEFINE_GIT_RELEASE(signature)
DEFINE_GIT_RELEASE(tree)
DEFINE_GIT_RELEASE(tree_entry)
DEFINE_GIT_RELEASE(worktree)

#define AUTO_GIT_BUF AUTO(git_buf_dispose) git_buf

/* Ids */

#define NO_OID COMPAT_EMPTY_OID /* a zeroed git_oid is none too */

bool oid_is_set(git_oid id);
bool oid_same(git_oid a, git_oid b);
struct work_id oid_text(git_oid id); /* empty for none */
git_oid oid_parse(const char *text); /* from the first WORK_ID_DIGITS; none unless they are hexadecimal */
git_oid
oid_of_bytes(const uint8_t bytes[WORK_ID_BYTES]); /* as a git_oid's `id` starts, and a tree holds it */
git_oid oid_read(const struct doc *object, const char *key);
void oid_write(struct doc *object, const char *key, git_oid id);

struct oids {
    git_oid *items;
    size_t count;
};

bool oids_contain(const struct oids *list, git_oid id);
void oids_add(struct oids *list, git_oid id); /* unless it is none, or there */
void oids_read(const struct doc *object, const char *key, struct oids *out);
struct work_ids oids_text(const struct oids *list); /* free its items */
void oids_write(struct doc *object, const char *key, const struct oids *list);
void oids_release(struct oids *list);

#define AUTO_OIDS AUTO(oids_release)

/* Objects */

int object_store(git_repository *repo, git_object_t type, struct bytes content, git_oid *out,
                 struct error *err);
bool object_exists(git_repository *repo, git_oid id);
git_oid blob_id_of(struct bytes content);
int blob_load(git_repository *repo, git_oid id, git_blob **out, struct error *err);
struct bytes blob_bytes(const git_blob *blob);                                      /* empty for NULL */
int tree_load(git_repository *repo, git_oid id, git_tree **out, struct error *err); /* NULL for none */
int commit_tree_id(git_repository *repo, git_oid commit, git_oid *out, struct error *err);
git_oid commit_first_parent(const git_commit *commit); /* or none */

/* A file, a link or a submodule in a tree. A mode of 0 is "absent". */
struct leaf {
    unsigned mode;
    git_oid id;
};

bool leaf_same(struct leaf a, struct leaf b);
bool leaf_is_file(struct leaf leaf);                                         /* regular, executable or not */
struct leaf tree_leaf(git_repository *repo, git_oid tree, const char *path); /* a folder is absent */
bool tree_has(git_repository *repo, git_oid tree, const char *path);         /* a folder counts */

/* Differences between trees */

struct delta {
    char *path;
    struct leaf from, to;
};

struct deltas {
    struct delta *items;
    size_t count;
};

/* Appends the leaves that differ. Fails on a name that is not safe to write. */
int deltas_between(git_repository *repo, git_oid from, git_oid to, struct deltas *out, struct error *err);
void deltas_add(struct deltas *deltas, const char *path, struct leaf from, struct leaf to);
void deltas_release(struct deltas *deltas);

#define AUTO_DELTAS AUTO(deltas_release)

/* Stores `tree` with each path set to its delta's `to`. */
int tree_edit(git_repository *repo, git_oid tree, const struct deltas *edits, git_oid *out,
              struct error *err);

#endif
