/* The helper that writes the user's repository, the checkout and the session's files.
 *
 * A descriptor that comes with a request is a socket to the session's watching reader.
 * Locks are taken in this order: a session's for its machine, the project's, then the session's. */
#ifndef WEIR_WORK_WRITER_TASK_H
#define WEIR_WORK_WRITER_TASK_H

#include "../changes.h"
#include "../scan.h"
#include "store.h"
#include "weir/proto/machine.h"

/* One request. */
struct task {
    struct work_place place;

    /* What was asked. Whatever the request lacks is zero. */
    struct work_opening opening;
    struct strings patterns;
    struct work_ending ending;
    struct work_removal removal;
    struct work_options options;
    struct work_rules rules;
    struct message *request;
    int64_t asked_ms;   /* on the steady clock */
    bool waits_quietly; /* nobody is told when it waits for a lock */
    bool pauses;        /* the session stays paused for as long as this process lives */

    /* What it has found. One of these is the reply. */
    struct work_report report;
    struct work_outcome outcome;
    struct work_arrival arrival;
    struct work_drift drift;
    struct work_findings findings;
    struct mirror_state mirror;
    struct far_work far_work;
    int attached; /* goes with it */

    int socket;
    int far_lock, project_lock, session_lock;
    git_repository *repo;
    struct store store;
    struct work_state state;
    struct {
        git_oid tree, head;
    } offered;        /* what may land: the last snapshot, or an earlier one that the user was shown */
    git_oid first_id; /* of the review, as of the last snapshot */
    struct {
        git_oid base, tree;
        int64_t checkpoint;
    } secured;      /* the store has all that these need */
    char *head_ref; /* the branch that the agent is on, as of the last snapshot; or NULL */
    struct work_call reader;
    int64_t last_progress;
    bool recovered_land; /* an interrupted change to the checkout was taken back */
};

struct task task_new(int socket, struct work_place place);
void task_release(struct task *task);

#define AUTO_TASK AUTO(task_release)

void task_note(const struct task *task, const char *format, ...) PRINTF_LIKE(2, 3);
void task_progress(struct task *task, const char *format, ...) PRINTF_LIKE(2, 3); /* ten a second at most */
void task_event(const struct task *task, struct outgoing event);

/* An error code that nothing else gives, because it permits clearing a session's folder. */
enum { NO_FILES = -1 };

/* Each opens the repository, waits for the lock, and settles what a kill left half done. The second loads
 * the state too: NO_FILES when the session has none. The third is both. */
int task_lock_project(struct task *task, struct error *err);
int task_lock_session(struct task *task, struct error *err);
int task_lock_all(struct task *task, struct error *err);

char *task_path(const struct task *task, const char *format, ...) PRINTF_LIKE(2, 3); /* in its folder */
int task_open_files(const struct task *task, struct error *err); /* the folder that the agent works in */
char *task_pin_ref(const struct task *task);

/* Asks the session's watching reader, or else starts one. */
int task_ask_reader(struct task *task, struct outgoing request, struct message *reply, struct error *err);

/* The answer to a request that changes files; see struct work_outcome. Returns 0. */
int task_result(struct task *task, enum work_result result, const char *format, ...) PRINTF_LIKE(3, 4);

/* Saving (save.c) */

/* Puts the state, and first all that it points to, on the disk for good. The first save anchors the session.
 */
int task_save(struct task *task, struct error *err);
int task_open_store(struct task *task, struct error *err);
void task_note_secured(struct task *task); /* for a state that was just loaded */
void state_roots(const struct work_state *state, struct roots *out);
/* Adds to the commits that are pinned in the user's repository. The first is the one that the session is
 * based on. */
int task_pin(struct task *task, const struct oids *commits, struct error *err);
int task_unpin(struct task *task, struct error *err);
/* Copies a commit or a tree into the user's repository. Refuses a commit that holds a file unfiltered. */
int task_publish_commit(struct task *task, git_oid commit, struct error *err);
int task_publish_tree(struct task *task, git_oid tree, struct error *err);
int task_compact(struct task *task, struct error *err);
void task_bound_store(struct task *task);

/* Loads the state, migrates it, and mends whatever a power cut, a move or a loss has done (mend.c). ENOENT
 * when there is none. */
int session_load(struct task *task, struct error *err);
int session_mend_files(struct task *task, struct error *err); /* once the journal has been settled */
char *disk_epoch(const char *folder);

/* The session's worktree in the user's repository (worktree.c) */

void worktree_follow(struct task *task, git_oid head); /* registers it if need be */
int worktree_remove(struct task *task, struct error *err);
int worktree_link(const struct task *task, struct error *err); /* writes the .git file among its files */

/* Snapshots (checkout.c, snapshot.c, intake.c, checkpoints.c) */

/* What a snapshot of the checkout does not hold. */
struct leavings {
    struct strings ignored; /* a folder has a final slash */
    struct strings too_large, empty_folders;
};

void leavings_release(struct leavings *leavings);
#define AUTO_LEAVINGS AUTO(leavings_release)

enum checkout_use {
    CHECKOUT_TO_ENTER,   /* only what git lists: tracked, or not ignored */
    CHECKOUT_TO_COMPARE, /* the same, but no file's content is stored */
    CHECKOUT_TO_CHANGE,  /* also the ignored files that the session's base has */
};

/* `leavings` may be NULL. */
int checkout_snapshot(struct task *task, enum checkout_use use, git_oid *out, struct leavings *leavings,
                      struct error *err);
/* The checkout as a sync would bring it. */
int checkout_for_sync(struct task *task, enum checkout_use use, git_oid *out, struct leavings *leavings,
                      struct error *err);
/* Takes the task's rules, and git's ignore rules and hooks folder, into the state. */
int session_adopt_rules(struct task *task, struct error *err);
int session_adopt_hooks_path(struct task *task, struct error *err);
void session_follow_checkout(struct task *task);                /* notes its branch */
int session_adopt_links(struct task *task, struct error *err);  /* links.c: that, and `linked` */
int session_update_links(struct task *task, struct error *err); /* and saves the state if they have changed */

enum thoroughness { SNAPSHOT_STALE_FOLDERS, SNAPSHOT_EVERYTHING };

/* Brings out the agent's commits and files, takes a checkpoint if they have changed, and saves the state. */
int session_snapshot(struct task *task, const char *why, enum thoroughness thoroughness, struct error *err);

int session_look(struct task *task, git_oid *out,
                 struct error *err); /* a snapshot alone, which changes no state */

/* Fails unless `tree` has only safe names, and all the objects that `known`, an earlier snapshot, lacks. */
int snapshot_check(struct task *task, git_oid known, git_oid tree, struct error *err);

/* Updates the state's counts after its merge base or its snapshot has moved. */
int session_recount(struct task *task, struct error *err);

/* Checks a pack that the reader wrote to `pack`, and stores its objects. */
enum pack_source { PACK_OF_SNAPSHOT, PACK_OF_COMMITS };
int intake_open(const struct task *task, struct error *err);
int intake_pack(struct task *task, git_repository *repo, int pack, int64_t objects, enum pack_source source,
                struct error *err);

int intake_check_connected(git_repository *repo, const struct oids *tips, struct error *err);

/* Brings out the commits of each of the session's repositories, and updates the state's heads and `kept`.
 * `fresh` receives the project's commits that are new. What cannot be copied out goes to `omissions`. */
int intake_commits(struct task *task, struct tips *fresh, struct strings *omissions, struct error *err);

/* Adds a checkpoint on the present merge base, unless it would repeat the last one. Returns 1 if it did. */
int checkpoint_add(struct task *task, git_oid tree, git_oid head, const char *why, struct error *err);
void checkpoints_thin(struct work_state *state, int64_t now);

/* The session's branch in the user's repository (branch.c) */

git_oid branch_tip_of(git_repository *repo, const char *branch); /* of any branch; or none */
void branch_choose(struct task *task);
/* Chooses anew if the name has been taken since. Returns whether the branch is still to be made. */
bool branch_reserve(struct task *task);
void branch_follow(struct task *task); /* the agent's commits, and the session's name */
void branch_remove(struct task *task);

/* Making a session's files (create.c, origins.c, private_git.c, copy_ignored.c, spare.c) */

/* Finds the checkout's submodules, at HEAD or else at `commit`. Those that are not checked out are `empty`.
 */
int origins_find(struct task *task, git_oid commit, struct strings *empty, struct error *err);
int origin_open(const struct task *task, size_t origin, git_repository **out, struct error *err);

enum index_source { INDEX_OF_USER, INDEX_IN_PLACE };
/* Writes the state's snapshot out, with a git folder. */
int files_make(struct task *task, bool from_commit, const struct strings *empty, struct error *err);
/* For a session on another machine: keeps all the user's refs from being collected, and describes them. */
int private_git_describe_repository(struct task *task, struct repository_state *out, struct error *err);
int private_git_create(struct task *task, size_t origin, enum index_source source, struct error *err);
void private_git_describe(const struct task *task, struct work_report *out); /* the branch and the mounts */

/* Sends that ahead, as "mounts", if it is certain already: the container can then start while the files are
 * written. The worktree's own folder must be in place. */
int private_git_foretell(const struct task *task, struct error *err);

/* Moves the agent's HEAD, or the branch that it names, and resets its index to match. */
int private_git_move_head(struct task *task, const char *head_ref, git_oid head, struct error *err);
int private_git_update(struct task *task, const char *old_excludes,
                       struct error *err); /* refs and settings */
int private_git_link(const struct task *task,
                     struct error *err); /* to the files, and to the objects that it borrows */
int private_git_mend(struct task *task, struct error *err); /* after a power cut */

/* Filters that need what stays outside, such as a key (filters.c) */

void filters_tabulate(struct task *task, git_oid head, git_oid snapshot);
char *filters_find_plain_text(git_repository *repo,
                              git_oid snapshot); /* a file that git keeps encrypted, or NULL */
/* The agent's git borrows the user's objects. Commits that may not go there are copied into its own folder.
 */
int filters_hand_over(struct task *task, int git_dir, git_oid head, struct error *err);
bool leaf_missed_filter(git_repository *repo, const char *path, struct leaf leaf);
int filters_check_commits(git_repository *repo, git_oid tip, const struct oids *known, struct error *err);

/* Brings the checkout's submodules in step with a move of its HEAD (submodules.c). */
void submodules_follow(struct task *task, git_oid from, git_oid to);

/* Chooses what to copy in; and copies whatever of that is missing. */
int copy_ignored_choose(struct task *task, const struct leavings *leavings, struct error *err);
int copy_ignored(struct task *task, const char *destination, struct error *err);
/* For a fork: what the session at `files` has beside its snapshot `tree`. */
int copy_ignored_from(struct task *task, const char *files, git_oid tree, struct error *err);

/* Into a folder that no agent has seen. `copies` says what it has, of which what has changed is replaced.
 * Returns whether there was any such thing. */
int copy_ignored_again(struct task *task, const char *destination, struct stamped *copies, struct error *err);
/* For a sync: chooses anew, and brings what [files] copy names up to date. Returns how many files that took.
 */
int copy_ignored_refresh(struct task *task, const struct leavings *leavings, struct error *err);
void copy_ignored_advise(const struct task *task, const struct leavings *leavings); /* once for a project */

int fork_take_over(struct task *task, struct error *err); /* fork.c: makes new files those of the source */
void hooks_bring(struct task *task, int git_dir, struct buffer *config); /* hooks.c */

/* Files that hold secrets (secrets.c) */

/* Hides each uncommitted file of the snapshot, and each that `copy` names, that holds a gate's secret.
 * Returns whether it has found a new one. */
bool secrets_hide_files(struct task *task, git_oid snapshot, const struct leavings *leavings);
/* Brings the agent's ignored files in, without their secrets. */
void secrets_bring_local_files(struct task *task, const struct leavings *leavings);

/* Returns 1 when one of the project's spares has become the session's files, and 0 when there is none to use.
 */
int spare_take(struct task *task, struct error *err);
void spare_prepare(struct task *task);

/* As tree_remove(), but through the trash for a big session, or when the request says so. */
int tree_discard(struct task *task, const char *path, struct error *err);

/* Writes a tree into an empty folder. */
int tree_write_out(struct task *task, git_oid tree, int folder, struct stamped *out, struct error *err);

/* Removes all of a session's work. */
int session_clear(struct task *task, struct error *err);

/* Removes the worktree, if there is one, of a trusted session whose move into the sandbox was cut short. */
int session_drop_half_made(struct task *task, struct error *err);

/* The requests */

typedef int task_handler(struct task *task, struct error *err);

/* owners.c: before the files change from one snapshot to the other, or the session's git folders do. */
int owners_take_back(const struct task *task, git_oid from, git_oid to, struct error *err);

/* times.c: `snapshot_ms` is when the checkout was read; or 0 if the session began from a commit. */
void times_follow_checkout(const struct task *task, int64_t snapshot_ms);

task_handler task_fingerprint, task_survey, task_open, task_anchor, task_export, task_checkpoint, task_finish,
    task_refresh, task_rename, task_drift, task_remove, task_preview, task_land, task_undo, task_undo_branch,
    task_sync, task_rewind, task_discard;

#endif
