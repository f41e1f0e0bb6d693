/* All that is remembered of a session's work. The writer saves it, under the session's lock. */
#ifndef WEIR_WORK_STATE_H
#define WEIR_WORK_STATE_H

#include "objects.h"

/* What the session and the checkout last had in common. */
struct merge_base {
    git_oid base;         /* the snapshot against which the agent's changes are measured */
    git_oid base_head;    /* the session's commit up to which there is nothing to land */
    git_oid user_head;    /* the user's commit that stands for it */
    git_oid carried;      /* a snapshot whose uncommitted changes are not for the agent's commits to land */
    git_oid carried_head; /* the commit that they are changes to */
};

struct merge_base merge_base_at(git_oid snapshot, git_oid head);
struct merge_base merge_base_read(const struct doc *object, const char *key);
void merge_base_write(struct doc *object, const char *key, const struct merge_base *merge_base);

struct checkpoint {
    int64_t n, time, files;
    git_oid commit, tree, head;
    struct merge_base merge_base;
    char *why;
    bool of_commit; /* what differs from the base is as git stores it, not as a snapshot would */
};

/* A repository that the session has a private git folder for. */
struct work_origin {
    char *path;    /* in the project; "" for the project's own */
    char *git_dir; /* the user's common one */
    git_oid head;  /* the session's, as last saved */
};

/* A commit that a name holds. */
struct tip {
    char *name;
    git_oid id;
};

struct tips {
    struct tip *items;
    size_t count;
};

void tips_add(struct tips *tips, const char *name, git_oid id);
git_oid tips_find(const struct tips *tips, const char *name);
void tips_read(const struct doc *object, const char *key, struct tips *out);
void tips_write(struct doc *object, const char *key, const struct tips *tips);
void tips_release(struct tips *tips);

#define AUTO_TIPS AUTO(tips_release)

/* The last `weir land --branch`. */
struct export
{
    char *branch;
    git_oid tree, head; /* the session's, at that time */
    git_oid tip;        /* the branch's; none if release 0.1 landed it */
};

/* For a session on another machine, both there and here. */
struct far_state {
    char *token;    /* of the last shipment that was sent; there, of the last that took effect */
    git_oid copies; /* a tree of the ignored files that `copy` names */
    /* Only here */
    bool away;               /* that machine may have newer work */
    bool starting, moving;   /* the shipment is not yet known to have taken effect */
    struct merge_base moved; /* what a move that did will have brought */
    int64_t fetched;         /* the number there of the last checkpoint that came */
};

struct work_state {
    bool ready; /* false while it is being made or removed */
    bool in_place;
    bool on_host;  /* it has a worktree, but runs trusted, so its git folders name the host's paths */
    bool legacy;   /* format 1: its objects are in the user's repository, as a running release 0.1 expects */
    bool anchored; /* it is on the disk for good, and its worktree, branch and pin are in the user's
                      repository */
    bool rebuilding; /* it was made anew from the files, and its base is not yet settled */
    char *epoch;     /* the boot and the mount under which its files were last known to be whole */
    git_oid root;    /* the first commit of the user's history, by which a new clone is recognised */
    uint64_t store_limit, store_bytes, compacted_bytes;
    struct work_origin *origins;
    size_t origin_count;
    struct strings borrowed; /* further object folders, which the origins' own name as alternates */

    char *excludes;         /* the user's ignore rules from outside the tree */
    char *hooks_path;       /* the user's core.hooksPath, if it is in the project */
    struct strings linked;  /* files that a hook, or a file that tools obey, is a link to */
    struct strings hide;    /* patterns */
    struct strings guarded; /* those of them that name a file with a gate's secret */
    struct strings copied;  /* paths that were copied in, and stay out of snapshots */

    char *name;         /* the session's, when the branch was named */
    char *branch;       /* in the user's repository, without refs/heads/ */
    char *followed;     /* the checkout's HEAD, as a ref, at the start or the last sync or land; or NULL */
    git_oid branch_tip; /* where weir last put it */
    git_oid given;      /* a commit whose parents are the commits that the session was given */

    struct merge_base merge_base;
    git_oid tree;     /* the last snapshot */
    struct tips kept; /* the agent's other branches, and its stashes */
    struct oids seen; /* the agent's commits that have been copied out */
    struct strings omissions;
    struct export export;
    bool has_landed;
    int64_t size;    /* about how many files it started with, copies included */
    int64_t changes; /* counts the syncs, rewinds and discards that were completed */

    /* The last snapshot against the base. */
    int64_t files, added, removed, commits;
    struct strings paths;
    struct strings stranded; /* the names in `kept` whose commits have not landed */

    struct far_state far;

    struct checkpoint *checkpoints;
    size_t checkpoint_count;
    int64_t last_checkpoint;
};

int work_state_load(const char *session_dir, struct work_state *out, struct error *err); /* may be ENOENT */
int work_state_load_from(const char *session_dir, const char *name, struct work_state *out,
                         struct error *err);
int work_state_save(const char *session_dir, const struct work_state *state, enum durability durability,
                    struct error *err);
void work_state_release(struct work_state *state);

#define AUTO_WORK_STATE AUTO(work_state_release)

/* The id of a review of this snapshot and this HEAD. */
git_oid work_state_review_id(const struct work_state *state, git_oid tree, git_oid head);
git_oid work_state_head(const struct work_state *state);
const char *work_state_changed_submodule(const struct work_state *state); /* the first one's path, or NULL */
bool work_state_is_exported(const struct work_state *state);
bool work_state_is_unlanded(const struct work_state *state);

/* Work that only checkpoints hold, and that is more than an edit which the agent itself has reverted. */
bool work_state_has_set_aside(const struct work_state *state);

/* Until a session's first land, removing such work takes force. */
bool work_state_guards_checkpoints(const struct work_state *state);

struct work_summary work_state_summary(const struct work_state *state); /* for work_summary_read() */

#endif
