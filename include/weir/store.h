/* Projects and session records, in the state folder:
 *
 *   projects/NAME-HASH/project.json       the checkout's path, and the count behind generated names
 *                      names/NAME         a link to a listed session
 *                      past/NAME          a link to the last retired session of that name
 *                      sessions/ID/       session.json, lock, diagnostics.log, and each part's own files
 *
 * A session is retired when it ends with nothing to land, or is removed: it leaves the lists and frees
 * its name, but can still be found, for its log and to resume its conversation. */
#ifndef WEIR_STORE_H
#define WEIR_STORE_H

#include "weir/config.h"
#include "weir/proto/control.h"
#include "weir/sys/versioned.h"

enum {
    STORE_VERSION = 1,

    SESSION_ID_LENGTH = 10,
};

/* Wakes every dashboard, to read the records again. For changes that no supervisor reports. */
void store_announce(void);
char *store_bell_path(void); /* the file that it opens for writing, and closes */

/* Projects */

/* The checkout that holds `directory` (NULL: the current one). ENOENT outside any. A checkout that has been
 * renamed gets its state back here; nothing else is written. */
int project_find(const char *directory, struct project *out, struct error *err);
/* The same, but a folder that is no project becomes one: weir keeps its repository, in PROJECT_REPOSITORY. */
int project_find_or_adopt(const char *directory, struct project *out, struct error *err);
#define PROJECT_REPOSITORY "folder.git"
int project_load(const char *state, struct project *out, struct error *err);
void project_at(const char *root, struct project *out);
int project_create(const struct project *project, struct error *err); /* its state folder; may exist */
const char *project_name(const struct project *project);
void project_release(struct project *project);

#define AUTO_PROJECT AUTO(project_release)

struct projects {
    struct project *items;
    size_t count;
};

/* Appends every project that has had a session. `problems` is as for records_list(). */
void projects_list(struct projects *out, struct strings *problems);
void projects_release(struct projects *projects);

#define AUTO_PROJECTS AUTO(projects_release)

/* Puts a new session's record, and its project's, on the disk for good. */
int store_flush_session(const char *project_dir, const char *session_dir, struct error *err);

/* Makes the worktrees of release 0.1 in this .git folder name it by a relative path, as git's own do. */
void store_mend_worktrees(const char *git_dir);

/* Sessions */

struct records {
    struct record *items;
    size_t count;
};

char *record_name_stem(const char *text); /* the first word of `text` that could start a name */

/* Makes the folder, takes the session's lock and claims `name`, or for NULL a new one that starts with
 * `stem`. Fills in the identity of `record`, whose project and other fields the caller has set, and saves
 * it. Returns the lock's descriptor. */
int record_create(struct record *record, const char *name, const char *stem, struct error *err);

/* The lock is held by a session's supervisor for as long as it lives, so it survives no kill or reboot.
 * Whoever saves a stopped session's record, or removes its files, takes it too. EAGAIN when held. */
int record_lock(const struct record *record, struct error *err);
bool record_is_running(const struct record *record);
uint64_t record_disk_use(const struct record *record); /* of a stopped one; it is remembered */
/* A supervisor listens in socket_dir, and also in the session's folder, which outlasts a logout. */
char *record_socket_name(const struct record *record);
#define RECORD_SPARE_SOCKET "control"

int record_save(const struct record *record, struct error *err);
int record_load(const struct project *project, const char *id, struct record *out, struct error *err);

/* By name, listed before retired, or by id. ENOENT when there is none. */
int record_find(const struct project *project, const char *name, struct record *out, struct error *err);

/* Each saves the record. Restoring and renaming fail when the name is taken. */
int record_retire(struct record *record, struct error *err);
int record_restore(struct record *record, struct error *err);
int record_rename(struct record *record, const char *name, struct error *err);

/* Removes a session whole, log and all. For one that never started, or was weir's own. */
int record_erase(struct record *record, struct error *err);

enum runtime_kind record_runtime(const struct record *record); /* the host, for a trusted session */
const char *record_inside(const struct record *record);        /* the project's path in the session */
/* It was last known to run on another machine, whether or not it has a deputy now. */
bool record_is_away(const struct record *record);
/* Moves a record that came in a message into one whose project and folder are known. */
void record_take(struct record *record, struct record *sent);
void record_copy(const struct record *record, struct record *out);
void record_release(struct record *record);

#define AUTO_RECORD AUTO(record_release)

enum record_filter { RECORDS_LISTED, RECORDS_RETIRED };

/* Appends the sessions of `project`, or for NULL of every project, oldest first. One that cannot be read
 * is left out, and a sentence on it goes to `problems`, which may be NULL. */
void records_list(const struct project *project, enum record_filter filter, struct records *out,
                  struct strings *problems);
void records_release(struct records *records);

#define AUTO_RECORDS AUTO(records_release)

/* What a session's folder holds that a fork takes along. */
#define SESSION_RULES_FILE \
    "rules.json" /* it appears with the first answer, and then stands for the flags too */
#define SESSION_HISTORY_FILE "agent-history"
#define SESSION_CONVERSATIONS_FOLDER "conversations"

/* With a number, each is a copy of a log that the session has had on its machine. */
#define SESSION_FAR_LOG_STEM "far-"
/* In a mirror's state folder: what has come for the session with this id, until its supervisor takes it. */
#define PROJECT_ARRIVALS_FOLDER "arrivals/%s"
#define ARRIVALS_TAKEN_FOLDER "taken" /* in that: as a fork_order's folder */

#endif
