/* A session's files and commits: getting them in, saving them, and bringing them out.
 *
 * A snapshot is a git tree of a folder's exact bytes, kept in the session's own object store. Each session
 * has a base: the snapshot that the checkout and the session last had in common. Two helpers do the work, so
 * that no other process loads libgit2:
 *
 *   weir-reader   confined; reads the agent's files and objects, and emits packs, lists and patches
 *   weir-writer   short-lived; checks packs, merges, and writes the repository and the files
 *
 * This header is what their callers share: the types, and the ways to ask. */
#ifndef WEIR_WORK_H
#define WEIR_WORK_H

#include "weir/channel.h"
#include "weir/proto/events.h"
#include "weir/proto/status.h"
#include "weir/sys.h"

enum {
    WORK_MAX_FILE_BYTES = 512 << 20, /* a larger file is left out of snapshots, and named */
    WORK_MAX_FILES = 2000000,
    WORK_MAX_DEPTH = 100,
    WORK_MAX_DIFF_BYTES = 8 << 20, /* a larger file is shown as binary */
    WORK_MAX_REFS = 200000,
    WORK_MAX_COMMITS = 10000, /* in one land or sync */
    WORK_READER_SECONDS = 600,
    WORK_USUAL_STORE_BYTES = 1 << 30,
};

struct work_id work_id_read(const struct doc *object, const char *key);

/* The folder on the host that is mounted at the project's path inside. */
char *work_tree_path(const char *session_dir);

/* A project's trash. A "finish" with "leave_trash" leaves the emptying to whoever asked. */
char *work_trash_path(const char *project_dir);

/* From now on, the helpers expect files that belong to the user's subordinate ids. */
int work_mark_other_ids(const char *session_dir, struct error *err);

/* Makes a folder in the worktree, with its parents, through no link. */
int work_make_folder(const char *session_dir, const char *path, struct error *err);

/* The files that wait for a big project's next session: their size, or 0; and removing them. */
uint64_t work_spares_size(const char *project_dir);
int work_spares_remove(const char *project_dir, struct error *err);

/* What a session's folder says, read without a helper. */
int work_saved_load(const char *session_dir, struct work_saved *out, struct error *err);
uint64_t work_saved_stamp(const char *session_dir); /* changes when that does; 0 when there is nothing */
void work_saved_release(struct work_saved *saved);

/* A sentence, to be freed, if a kill has left a land or an undo in the project's checkout unsettled. */
char *work_describe_interruption(const char *project_dir);

#define AUTO_WORK_SAVED AUTO(work_saved_release)

/* Changing how far the review has come. The first loads it, and returns a lock to hold until it is saved. */
int work_review_open(const char *session_dir, struct work_review *out, struct error *err);
int work_review_save(const char *session_dir, const struct work_review *review, struct error *err);
void work_review_load(const char *session_dir, struct work_review *out); /* empty if it cannot be read */
void work_review_release(struct work_review *review);

#define AUTO_WORK_REVIEW AUTO(work_review_release)

/* Release it with RELEASE(). */
struct work_rules work_rules_of(const struct config *config, const struct run_options *options);

/* Asking a helper */

enum work_helper { WORK_READER, WORK_WRITER };

/* A running helper. It answers requests, one at a time, until it is closed. */
struct work_call {
    enum work_helper helper;
    struct process process;
    int socket;
};

#define WORK_NO_CALL ((struct work_call){.socket = -1})

int work_call_open(enum work_helper helper, struct work_call *out, struct error *err);
void work_call_close(struct work_call *call);

#define AUTO_WORK_CALL AUTO(work_call_close)

/* `interim`, which hears the writer's reports, may be NULL. */
int work_ask(const struct work_call *call, struct outgoing request, const struct interim *interim,
             struct message *reply, struct error *err);
/* The same, with a helper of its own. */
int work_ask_once(enum work_helper helper, struct outgoing request, const struct interim *interim,
                  struct message *reply, struct error *err);

/* For each absolute path, appends why a file of that name could run on the host, or "". */
int work_flag_names(const struct strings *paths, struct strings *reasons, struct error *err);

/* Moves all of a workspace's work, if there is any, to that project's trash. */
void work_trash_files(const struct work_place *place, const char *project_dir);

#endif
