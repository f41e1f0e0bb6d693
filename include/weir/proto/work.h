/* What is said of a session's work, and what the reader and the writer are asked. All paths and texts in the
 * replies are the agent's: escape them before showing them. Either helper may be of a newer release than
 * whoever asks it. */
#ifndef WEIR_PROTO_WORK_H
#define WEIR_PROTO_WORK_H

#include "weir/proto/message.h"

enum {
    WORK_LISTED_PATHS = 1000,
    WORK_MAX_SHOWN_LINES = 20000,
    WORK_MAX_REMARKS = 200,
    WORK_MAX_MESSAGE_BYTES = 64 << 10
};

/* Messages and records hold SHA-1 ids, whatever else libgit2 has room for. Other repositories are refused. */
enum { WORK_ID_BYTES = 20, WORK_ID_DIGITS = 2 * WORK_ID_BYTES };

/* A git object's name. Empty is none. */
struct work_id {
    char hex[WORK_ID_DIGITS + 1];
};

struct work_ids {
    struct work_id *items;
    size_t count;
};

/* Where a session's work is kept. All paths are absolute, and borrowed. */
struct work_place {
    const char *checkout;    /* the user's */
    const char *project_dir; /* weir's folder for the project */
    const char *session_dir; /* weir's folder for the session */
    const char *id;          /* the session's: never reused, and fit for a ref's name */
    const char *name;
    size_t workspace, workspace_count; /* which of the session's this is, and how many it has; 0 for one */
    bool memory;                       /* it is the agent's memory, in which every change is flagged */
    const char *machine;               /* that has its files, if this one does not */
    const char *inside; /* for another machine's session: the project's path there, and so inside */
};

/* The session against its base, as of the last snapshot. */
struct work_summary {
    int64_t files, added, removed;
    int64_t commits; /* the agent's, not yet landed */
    bool unlanded;   /* files, commits, or anything else that a land would bring */
    bool set_aside;  /* work that only checkpoints hold, and that removing it takes force for */
    struct work_id tree, base;
    struct work_id id; /* of the review: it stands for exactly these files and commits, against this base */
};

/* One workspace's part of what was shown. */
struct work_version {
    struct work_id id, tree, head;
    struct work_id selected; /* the base with what was selected of `tree`; with no selection, `tree` */
};

struct work_versions {
    struct work_version *items; /* by workspace */
    size_t count;
};

/* What the user last looked at. */
struct work_look {
    struct work_id id, tree;
    struct work_ids trees; /* by workspace */
};

/* The last run of [land] check. It is stale unless `id` is the summary's. */
struct work_check {
    struct work_id id;
    char *command;
    int status;
    char *output; /* its end */
};

struct work_remark {
    char *path;
    int64_t line; /* 0 for the whole file */
    bool removed; /* the line is of the old file */
    char *quote, *text;
};

/* How far the user's review has come. */
struct work_review {
    struct work_look look;
    struct work_check check;
    struct work_remark *remarks; /* not yet sent */
    size_t remark_count;
};

struct work_checkpoint {
    int64_t n;
    int64_t time; /* Unix, in milliseconds */
    int64_t files;
    struct work_id commit, tree, base;
    char *why; /* "start", "edits", "before sync", ... */
};

/* What a session's folder says of its work. */
struct work_saved {
    bool exists;     /* false after a clean-up, and for a trusted session outside a repository */
    bool in_place;   /* a trusted session: its files are the checkout's */
    bool has_landed; /* at some time, and that was not undone */
    struct work_summary summary;
    struct strings paths;                /* the first WORK_LISTED_PATHS changed ones, sorted */
    struct work_checkpoint *checkpoints; /* oldest first */
    size_t checkpoint_count;
    struct work_review review;
};

/* One changed file. */
struct work_file {
    char *path;
    char *old_path;              /* NULL unless renamed */
    unsigned old_mode, new_mode; /* git's: 0100644, 0100755, 0120000; 0 when absent */
    int64_t added, removed;
    bool binary;
    char *flag; /* why landing it needs a confirmation, or NULL */
    bool fresh; /* it has changed since the user's last look */
};

enum work_change { WORK_ADDED, WORK_MODIFIED, WORK_DELETED, WORK_RENAMED };
enum work_change work_file_change(const struct work_file *file);

struct work_files {
    struct work_file *items; /* by path */
    size_t count;
};

struct work_line {
    int origin;                     /* ' ', '+', '-', or '\\' for "No newline at end of file" */
    int64_t old_number, new_number; /* 0 on the side that lacks it */
    char *text;                     /* without its newline */
};

struct work_hunk {
    char *header; /* "@@ -1,4 +1,5 @@ context" */
    struct work_line *lines;
    size_t line_count;
    size_t *fresh; /* the lines that have come since the user's last look, as indexes */
    size_t fresh_count;
};

/* No hunks for a binary file, or when only the name or the mode changed. */
struct work_diff {
    struct work_hunk *hunks;
    size_t hunk_count;
    bool cut; /* there is more than is shown */
};

struct work_counts {
    int64_t files, added, removed;
    struct strings paths;
};

/* A commit as it would land. */
struct work_commit {
    struct work_id id;
    struct work_id from, to; /* its first parent's tree, and its own */
    size_t workspace;
    char *author, *message;
    int64_t time; /* Unix, in milliseconds */
    bool merge;
    bool beyond; /* it holds lines that the diff of the files lacks */
};

char *work_commit_line(const struct work_commit *commit); /* its short id, subject and author, escaped */

/* What a land would bring, and where to. */
struct work_arrival {
    struct work_id id, base, tree; /* as in struct work_summary */
    struct work_id looked;         /* the id of the user's last look, if any */
    struct work_counts counts;
    struct work_versions versions;
    struct work_commit *commits; /* oldest first */
    size_t commit_count;
    struct work_files flagged; /* for what only the commits hold */
    char *branch;              /* the target; NULL when HEAD is detached */
    char *started_on; /* the checkout's branch when the session last followed it, if that is another */
    char *landed_on;  /* the branch of its last land with one, or NULL */
    int64_t unpushed; /* with a branch: the user's own commits under it that no remote has */
    char *check;      /* [land] check, or NULL */
};

/* A file, a folder or a glob, from the project's root; or some hunks of one file. */
struct selected_path {
    char *path;
    char *old_path; /* a renamed file's, or NULL */
    size_t *hunks;  /* indexes into its work_diff, ascending; none means the whole file */
    size_t hunk_count;
};

/* No paths means everything. With the two snapshots that were shown, the call fails if what is selected has
 * changed since. Hunks need them. */
struct selection {
    struct selected_path *paths;
    size_t count;
    struct work_id seen_from, seen_to;
};

/* How to land, sync, discard or rewind. */
struct work_options {
    struct selection selection; /* what is selected lands uncommitted */
    bool squash, markers;
    const char *branch;
    bool yes;                 /* whatever is flagged may land */
    struct work_id confirmed; /* or: the `confirmation` of an earlier try, which the user has accepted */
    int64_t checkpoint;       /* to rewind to */
    bool dry;            /* stop before anything changes; WORK_DONE then means that it would go through */
    const char *message; /* of a squash, or of a branch's last commit */
    struct work_version shown; /* if set, this lands, whatever the agent has done since */
    bool as_saved;             /* for a preview: no snapshot is taken */
};

enum work_result {
    WORK_DONE,
    WORK_NOTHING,      /* there was nothing to do */
    WORK_CONFLICT,     /* nothing changed; `paths` names the files */
    WORK_FLAGGED,      /* nothing changed; `flagged` needs a confirmation */
    WORK_CHECK_FAILED, /* nothing changed; `output` has the end of what the check printed */
};

struct work_outcome {
    enum work_result result;
    char *message;        /* a sentence for the user, whatever the result */
    char *advice;         /* or NULL: the commands that resolve a conflict, for a front end that has them */
    struct strings paths; /* in conflict; after WORK_DONE, those that now hold markers */
    struct work_files flagged;
    struct work_id confirmation;
    int64_t files, commits;
    char *output;
    bool has_remote;      /* it is on a branch, which could be pushed */
    struct work_id moved; /* the review's ids before and after, added up */
    char *session_id;     /* whose land was taken back */
    int64_t checkpoint;   /* the newest, after a dry run */
};

/* What the checkout has that the session lacks. */
struct work_drift {
    int64_t commits, files;
};

/* The writer */

/* What the configuration and the session's flags say, at the time of the request. */
struct work_rules {
    struct strings hide, copy;
    struct strings caches;  /* patterns of build output to start with */
    bool bare;              /* no ignored file enters, not even dependencies */
    uint64_t store_limit;   /* bytes; 0 for none */
    struct strings local;   /* the agent's ignored files, which enter without their secrets */
    struct strings secrets; /* of gates; an uncommitted file that holds one stays out */
    bool hooks;             /* the project's git hooks run inside */
};

/* The workspace that a new one starts as a copy of. */
struct work_source {
    char *project_dir, *session_dir;
    int64_t checkpoint; /* 0 for its newest */
    struct work_version
        version; /* if set, exactly this, with the checkout's ignored files and none of its own */
};

struct work_opening {
    struct work_place place;
    bool in_place;
    const char *base; /* a ref, or NULL for the checkout as it stands */
    struct work_rules rules;
    bool on_host;               /* a trusted session with a worktree */
    bool own_store;             /* the supervisor knows format 2 */
    struct work_source *source; /* for a fork */
};

struct work_patterns {
    struct work_place place;
    struct strings patterns; /* paths in the project, with a shell's wildcards */
};

struct work_ending {
    struct work_place place;
    bool discard;
    bool keep;        /* another of the session's workspaces has work */
    bool leave_trash; /* whoever asks will empty the project's trash */
};

struct work_survey {
    struct work_place place; /* of any session of the project */
    struct strings session_dirs;
};

struct work_findings {
    struct strings unlanded; /* some of those folders */
};

struct work_removal {
    struct work_place place;
    bool force, only_check;
};

struct work_transfer {
    struct work_place place;
    struct work_options options;
    struct work_rules rules;
};

struct work_mount {
    char *source, *target;
    bool writable;
};

/* How a session's work stands after a request. Each request fills in what it has found out. */
struct work_report {
    struct work_summary *summary; /* NULL when the session has no files */
    char *branch;
    struct work_mount *mounts;
    size_t mount_count;
    char *git_config;           /* the path, inside, of the settings for all repositories there */
    struct strings omissions;   /* what the snapshot does not hold, as sentences */
    struct strings fingerprint; /* each path that matched, with its mode and id */
    bool kept;                  /* the session has ended with work to land */
    char *exit_summary;         /* printed when the session ends, such as "'fix' has 3 changed files; ..." */
};

struct work_notice {
    const char *text;
    bool waits; /* the writer is waiting for a lock, and this says whose */
};

struct work_event {
    struct doc *entry; /* for the session's log */
};

/* The reader */

struct work_comparison {
    struct work_place place;
    struct work_id from, to;
    const char *path, *old_path; /* for hunks */
    int64_t most;                /* lines of hunks */
    bool binary;                 /* a patch also holds binary files */
    const char *prefix;          /* of its paths, or NULL */
    struct work_id seen;         /* the snapshot of the user's last look, if any */
    struct strings paths;        /* only these files, folders and globs, as they are shown */
    const char *other;           /* the folder of a second session, whose snapshot `to` is */
};

struct work_listing {
    struct work_files files;
    int64_t count; /* of all changed files, which may be more */
};

struct named_id {
    char *name;
    struct work_id id;
};

/* The refs of one of the session's repositories: the project's, or a submodule's. */
struct origin_refs {
    struct work_id head;
    char *head_ref;
    struct named_id *own, *made;
    size_t own_count, made_count;
};

struct refs_report {
    struct origin_refs *origins;
    size_t count;
    struct strings omissions; /* its tags and worktrees */
};

struct pack_request {
    struct work_place place;
    size_t origin;
    struct work_ids tips;
};

struct snapshot_request {
    struct work_place place;
    struct work_id head;
    bool full; /* read every folder, not only those in which something was noticed */
};

struct pack_report {
    int64_t objects;
};

struct snapshot_report {
    struct pack_report pack;
    struct work_id tree;
    struct work_counts counts;
    struct strings omissions;
    int64_t missing, tracked; /* of the files of its own HEAD, for the tripwire on mass deletion */
};

/* clang-format off */
#define WRITER_ORDERS(TELL, CALL) \
    TELL(writer_diagnostics, "diagnostics", nothing, "Brings the writer's standard error.") \
    TELL(writer_hold, "hold", nothing, "Brings the socket that keeps the session paused.") \
    CALL(writer_open, "open", work_opening, work_report, "Makes the session's files, or finds them again.") \
    CALL(writer_anchor, "anchor", work_place, work_report, "Flushes a new session, and makes its branch.") \
    CALL(writer_fingerprint, "fingerprint", work_patterns, work_report, "Names the content of some files.") \
    CALL(writer_export, "export", work_place, work_report, "Copies the checkpoints into the repository.") \
    CALL(writer_checkpoint, "checkpoint", work_place, work_report, "Saves what the reader has noticed.") \
    CALL(writer_refresh, "refresh", work_place, work_report, "Saves all that has changed.") \
    CALL(writer_finish, "finish", work_ending, work_report, "Saves the work, or clears up if there is none.") \
    CALL(writer_rename, "rename", work_place, work_report, "Names the branch after the session.") \
    CALL(writer_survey, "survey", work_survey, work_findings, "Finds sessions whose work has surely not landed.") \
    CALL(writer_remove, "remove", work_removal, work_report, "Removes the files, checkpoints and branch.") \
    CALL(writer_drift, "behind", work_transfer, work_drift, "Compares the checkout with the session's base.") \
    CALL(writer_preview, "preview", work_transfer, work_arrival, "Lists what a land would bring.") \
    CALL(writer_land, "land", work_transfer, work_outcome, "Brings work into the checkout, or a branch.") \
    CALL(writer_undo, "undo", work_transfer, work_outcome, "Takes back the project's or a branch's last land.") \
    CALL(writer_sync, "sync", work_transfer, work_outcome, "Brings the checkout's work into the session.") \
    CALL(writer_rewind, "rewind", work_transfer, work_outcome, "Goes back to a checkpoint.") \
    CALL(writer_discard, "discard", work_transfer, work_outcome, "Undoes selected changes in the session.") \
    CALL(writer_dispatch, "dispatch", work_dispatch, mirror_state, "Sends a session to its machine.") \
    CALL(writer_mirror, "mirror", work_place, mirror_state, "There: makes the mirror, and says what it has.") \
    CALL(writer_receive, "receive", work_receipt, work_outcome, "There: takes a shipment and its packs.") \
    CALL(writer_fetch, "fetch", work_fetch, far_work, "There: the reply brings a pack of the work.")

#define WRITER_REPORTS(TELL, CALL) \
    TELL(writer_progress, "progress", work_notice, "What it is doing; empty once a wait is over.") \
    TELL(writer_notice, "note", work_notice, "What the user should know.") \
    TELL(writer_event, "event", work_event, "An event for the session's log.") \
    TELL(writer_mounts, "mounts", work_report, "During open: the container can start already.")

#define READER_ORDERS(TELL, CALL) \
    TELL(reader_watch, "watch", work_place, "From now on, report when the agent's writes have settled.") \
    TELL(reader_serve, "serve", nothing, "Brings a writer's socket, on which calls follow.") \
    CALL(reader_refs, "refs", work_place, refs_report, "The agent's refs.") \
    CALL(reader_pack, "pack", pack_request, pack_report, "Writes the agent's commits to the descriptor.") \
    CALL(reader_snapshot, "snapshot", snapshot_request, snapshot_report, "Writes its new objects likewise.") \
    CALL(reader_changes, "changes", work_comparison, work_listing, "The files that differ.") \
    CALL(reader_hunks, "hunks", work_comparison, work_diff, "How one file differs.") \
    CALL(reader_patch, "patch", work_comparison, nothing, "Writes a patch to the descriptor.")

#define READER_REPORTS(TELL, CALL) \
    TELL(reader_settled, "settled", nothing, "There is something to save.") \
    TELL(reader_saved, "saved", nothing, "The session's stored state has changed, as after a land.")
/* clang-format on */

DECLARE_PROTOCOL(writer_orders, WRITER_ORDERS)
DECLARE_PROTOCOL(writer_reports, WRITER_REPORTS)
DECLARE_PROTOCOL(reader_orders, READER_ORDERS)
DECLARE_PROTOCOL(reader_reports, READER_REPORTS)

shape_getter work_id_shape, work_outcome_shape, work_place_shape, work_ids_shape, work_summary_shape,
    work_saved_shape, work_files_shape, selection_shape, selected_path_shape, work_options_shape,
    work_counts_shape, work_rules_shape, work_arrival_shape, work_versions_shape, work_review_shape,
    work_check_shape, work_remark_shape, work_look_shape, work_source_shape, work_commit_shape;

#endif
