/* A session's files and commits: getting them in, saving them, and bringing them out.
 *
 * A snapshot is a git tree of a folder's exact bytes, kept in the user's repository. Each session has a
 * base: the snapshot that the checkout and the session last had in common. Two helpers do the work, so that
 * no other process loads libgit2:
 *
 *   weir-reader   confined; reads the agent's files and objects, and emits packs, lists and patches
 *   weir-writer   short-lived; checks packs, merges, and writes the repository and the files
 *
 * This header is what their callers share: the types, and the ways to ask. */
#ifndef WEIR_WORK_H
#define WEIR_WORK_H

#include "weir/channel.h"
#include "weir/sys.h"

enum {
    WORK_MAX_FILE_BYTES = 512 << 20, /* a larger file is left out of snapshots, and named */
    WORK_MAX_FILES = 2000000,
    WORK_MAX_DEPTH = 100,
    WORK_MAX_DIFF_BYTES = 8 << 20, /* a larger file is shown as binary */
    WORK_MAX_REFS = 200000,
    WORK_MAX_COMMITS = 10000, /* in one land or sync */
    WORK_READER_SECONDS = 600,
};

/* A git object's name. Empty is none. */
struct work_id {
    char hex[41];
};

struct work_id work_id_read(const struct doc *object, const char *key);

/* Where a session's work is kept. All paths are absolute, and borrowed. */
struct work_place {
    const char *checkout;    /* the user's */
    const char *project_dir; /* weir's folder for the project */
    const char *session_dir; /* weir's folder for the session */
    const char *id;          /* the session's: never reused, and fit for a ref's name */
    const char *name;
};

/* The folder on the host that is mounted at the project's path inside. */
char *work_tree_path(const char *session_dir);

/* A project's trash. A "finish" with "leave_trash" leaves the emptying to whoever asked. */
char *work_trash_path(const char *project_dir);

/* Makes a folder in the worktree, with its parents, through no link. */
int work_make_folder(const char *session_dir, const char *path, struct error *err);

/* The files that wait for a big project's next session: their size, or 0; and removing them. */
uint64_t work_spare_size(const char *project_dir);
int work_spare_remove(const char *project_dir, struct error *err);

/* The session against its base, as of the last snapshot. */
struct work_summary {
    int64_t files, added, removed;
    bool unlanded;  /* files, commits, or anything else that a land would bring */
    bool set_aside; /* work that only checkpoints hold, and that removing it takes force for */
    struct work_id tree, base;
};

struct work_summary work_summary_read(const struct doc *summary);

struct work_checkpoint {
    int64_t n;
    int64_t time; /* Unix, in milliseconds */
    int64_t files;
    struct work_id commit, tree, base;
    char *why; /* "start", "edits", "before sync", ... */
};

/* What a session's folder says, read without a helper. */
struct work_stored {
    bool exists;   /* false after a clean-up, and for a trusted session outside a repository */
    bool in_place; /* a trusted session: its files are the checkout's */
    struct work_summary summary;
    struct strings paths;                /* the first WORK_LISTED_PATHS changed ones, sorted */
    struct work_checkpoint *checkpoints; /* oldest first */
    size_t checkpoint_count;
};

enum { WORK_LISTED_PATHS = 1000 };

struct doc *work_stored_state(const char *session_dir, struct error *err); /* it has a "summary" */
int work_stored_load(const char *session_dir, struct work_stored *out, struct error *err);
void work_stored_release(struct work_stored *stored);

#define AUTO_WORK_STORED AUTO(work_stored_release)

/* One changed file. `path` and `old_path` are the agent's text: escape them before showing them. */
enum work_change { WORK_ADDED, WORK_MODIFIED, WORK_DELETED, WORK_RENAMED };

struct work_file {
    enum work_change change;
    char *path;
    char *old_path;              /* NULL unless renamed */
    unsigned old_mode, new_mode; /* git's: 0100644, 0100755, 0120000; 0 when absent */
    int64_t added, removed;
    bool binary;
    char *flag; /* why it would run on the host once landed, or NULL */
};

struct work_files {
    struct work_file *items; /* by path */
    size_t count;
};

void work_files_read(const struct doc *array, struct work_files *out); /* appends */
void work_files_release(struct work_files *files);

/* Asking a helper */

/* What a helper says on the way. Either function may be NULL, and so may the whole. */
struct work_listener {
    void (*progress)(void *owner, const char *text);
    void (*note)(void *owner, const char *text);
    void (*event)(void *owner, const struct doc *event); /* for the session's log */
    void *owner;
};

/* A request of this type about a session, to which the caller adds its arguments. */
struct doc *work_request(const char *type, const struct work_place *place) RETURNS_NONNULL;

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

/* `fd`, unless -1, goes along with the request. Asking is sending, then waiting for the answer. Before it
 * answers "open", the writer may say "mounts", which work_call_answer() returns as well. "diagnostics" gives
 * the writer `fd` as its standard error, and is not answered. */
int work_call_send(const struct work_call *call, const struct doc *request, int fd, struct error *err);
struct doc *work_call_answer(const struct work_call *call, const struct work_listener *listener,
                             struct error *err);
struct doc *work_call_ask(const struct work_call *call, const struct doc *request, int fd,
                          const struct work_listener *listener, struct error *err);

/* Asks a helper of its own. */
struct doc *work_call(enum work_helper helper, const struct doc *request, int fd,
                      const struct work_listener *listener, struct error *err);

/* Hands a message to the listener and returns true, unless it is the answer. */
bool work_listener_hear(const struct work_listener *listener, const struct message *message);

#endif
