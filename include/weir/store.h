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
#include "weir/sys/versioned.h"

enum {
    STORE_VERSION = 1,
    SESSION_NAME_MAX_BYTES = 64,
    SESSION_ID_LENGTH = 10,
};

/* Wakes every dashboard, to read the records again. For changes that no supervisor reports. */
void store_announce(void);
char *store_bell_path(void); /* the file that it opens for writing, and closes */

/* Projects */

struct project {
    char *root;  /* the user's checkout: absolute, through no link */
    char *state; /* its folder under the state folder */
};

/* The checkout that holds `directory` (NULL: the current one). ENOENT outside any. Creates nothing. */
int project_find(const char *directory, struct project *out, struct error *err);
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

/* Sessions */

/* What `weir run` was given, and `weir resume` gives again. What was not given is NULL, empty or -1. */
struct run_options {
    struct strings command;
    struct strings allow, deny, gates;
    struct port_pairs host_ports, publish;
    int64_t ask;
    char *mode, *runtime; /* as mode_parse() and runtime_kind_parse() take them */
    char *base, *agent, *image;
    bool remove; /* --rm */
};

#define RUN_OPTIONS_EMPTY ((struct run_options){.ask = -1})

struct doc *run_options_encode(const struct run_options *options);
void run_options_decode(const struct doc *doc, struct run_options *out);
void run_options_release(struct run_options *options);

enum { EXIT_UNKNOWN = -1 };

struct record {
    struct project project;
    char *id;   /* never changes, and is unique across projects */
    char *name; /* unique among the project's listed sessions */
    char *dir;  /* its folder */
    bool retired;

    struct run_options options;
    struct strings command; /* the one in force: the options', the configuration's or the shell */
    char *directory;        /* where it starts, at or below the project's root */
    enum mode mode;
    enum runtime_kind runtime;
    char *image, *image_digest;      /* or NULL */
    char *branch, *worktree;         /* weir/NAME, and the files' path on the host; NULL when there is none */
    char *socket_dir;                /* where its supervisor listens or listened */
    bool set_up;                     /* [session] setup has succeeded */
    int64_t created, started, ended; /* Unix milliseconds; `ended` is 0 until it has ended in order */
    int pid;                         /* the supervisor's, while record_is_running() */
    int exit;                        /* the command's status, or EXIT_UNKNOWN */
    struct doc *status;              /* the parts' last description; never NULL */
};

struct records {
    struct record *items;
    size_t count;
};

/* Names are letters, digits, '-', '_' and inner dots, so they serve as branch and file names. */
int record_check_name(const char *name, struct error *err);
char *record_name_stem(const char *text); /* the first word of `text` that could start a name */

/* Makes the folder, takes the session's lock and claims `name`, or for NULL a new one that starts with
 * `stem`. Fills in the identity of `record`, whose project and other fields the caller has set, and saves
 * it. Returns the lock's descriptor. */
int record_create(struct record *record, const char *name, const char *stem, struct error *err);

/* The lock is held by a session's supervisor for as long as it lives, so it survives no kill or reboot.
 * Whoever saves a stopped session's record, or removes its files, takes it too. EAGAIN when held. */
int record_lock(const struct record *record, struct error *err);
bool record_is_running(const struct record *record);
char *record_socket_name(const struct record *record); /* in socket_dir */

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

struct doc *record_encode(const struct record *record);
void record_decode(const struct doc *doc, struct record *record); /* replaces all but project and dir */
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

#endif
