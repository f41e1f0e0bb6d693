/* What a client and the service say to each other. The front ends know sessions only by these types. Texts
 * that come from an agent or a repository are not yet escaped, unless their comment says so. */
#ifndef WEIR_PROTO_SERVICE_H
#define WEIR_PROTO_SERVICE_H

#include "weir/proto/control.h"
#include "weir/proto/setup.h"

/* What a request is about. Every request begins with one. */
struct about {
    const char *project; /* a folder at or below its root; NULL is the service's current one */
    const char *session; /* a name or an id: that project's, else the only one of any project */
};

/* Sessions */

enum session_state { STATE_RUNNING, STATE_FROZEN, STATE_STOPPED };

struct session_status {
    char *id, *name;
    char *project; /* its root */
    char *machine; /* NULL for this one */
    enum session_state state;
    bool starting, ending;
    bool unreachable; /* it runs, but its supervisor, or its machine, has not answered */
    bool unheard;     /* it runs, and a watch is about to hear how it stands */
    bool retired;     /* it has left the lists, with nothing to land */
    bool landed;      /* in a list: it has landed, and has no work since */
    struct strings command;
    char *task; /* or NULL */
    enum mode mode;
    enum runtime_kind runtime;
    bool emulated;
    char *image, *image_digest;
    char *branch, *worktree;
    int64_t created, started, ended; /* Unix milliseconds; the last is 0 unless it has ended in order */
    bool finished;                   /* its command ended by itself */
    int pid;                         /* its supervisor's */
    int exit;                        /* or EXIT_UNKNOWN */
    struct live_status live;
};

struct list_request {
    struct about about;
    bool all;   /* every project's, as outside any */
    bool quick; /* ask no supervisor, so that only the state is known */
};

struct session_list {
    struct session_status *items; /* oldest first */
    size_t count;
    bool all;
};

/* With three descriptors the command gets those streams, and the session ends when the socket that the reply
 * brings is closed. With none it gets a terminal, and outlives that socket. */
struct launch_request {
    struct about about;          /* where it starts; or the stopped session that goes on */
    struct run_options *options; /* for a new session */
    const char *name;
    struct strings command; /* optional: for this run of a resumed session */
    bool sandboxed;         /* it goes on in the sandbox, though it was trusted */
    bool restart;           /* it is stopped first */
    struct terminal_extent extent;
    struct powers powers; /* that a resumed session gains; one that runs is stopped first */
};

struct session_exec {
    struct about about;
    struct exec_request exec;
};

/* Which text, the request's row says. */
struct about_text {
    struct about about;
    const char *text;
};

/* Which choice, likewise. */
struct about_choice {
    struct about about;
    bool chosen;
};

struct policy_request {
    struct about about;
    bool chosen;
    struct target *target; /* leaves out what is in force but has no bearing on it */
};

struct sentences {
    struct strings items;
};

/* The sessions that a request has reached, and why it has not reached the rest. */
struct reached {
    struct strings names;
    char *problem;
};

struct screen_request {
    struct about about;
    bool styled, history;
    bool seen; /* the user gets to read it */
};

struct shell_request {
    struct about about;
    struct terminal_extent extent;
};

/* A path inside is absolute, starts with ~/, or counts from the project's root. */
struct file_to_put {
    struct about about;
    const char *path; /* NULL for the folder in which files arrive by default */
    const char *name; /* optional: it takes this name if `path` is a folder */
    bool folder, executable;
    uint64_t size; /* optional: if less comes, nothing is written */
};

struct file_put {
    char *text;   /* its path inside */
    int stale_ms; /* how long the session may still see the file that it has replaced */
};

struct file_size {
    uint64_t size;
};

struct files_request {
    struct about about;
    const char *path;
    const char *destination; /* where the client would write it, for the flags */
};

struct listed_file {
    char *path; /* below what was asked for; "" for that itself */
    bool folder, executable;
    char *flag; /* why it could run on the host; or NULL */
};

struct listed_files {
    struct listed_file *items; /* a folder comes before what it holds */
    size_t count;
};

enum { COPY_MAX_FILES = 20000, COPY_MAX_DEPTH = 64 };
#define COPY_MAX_FILE_BYTES ((uint64_t)4 << 30)

struct last_screen {
    struct session_status session;
    char *text; /* NULL if it left none */
};

/* Projects */

struct project_status {
    char *root; /* NULL outside any */
    enum mode mode;
    int64_t until; /* Unix seconds at which trusted mode ends; 0 for never */
    char *why;
    char *mode_problem;    /* why the mode cannot be read; it then stands as sandboxed */
    char *trusted_refusal; /* why it cannot be switched to trusted mode */
    bool has_command;      /* its configuration names one */
    char *agent_command;   /* the line that was last given a task here, or else the usual agent; or NULL */
    bool has_machines;     /* the user has others */
};

struct mode_change {
    struct about about;
    enum mode mode;
    int64_t seconds; /* 0 for no limit */
    const char *why;
};

struct proposal_report {
    char *text; /* of the file */
    char *path;
    struct strings notes;
};

/* Questions and rules */

struct session_answer {
    struct about about; /* the session is optional */
    struct answer answer;
};

struct session_opening {
    struct about about;
    struct open_event opening;
};

struct session_forward {
    struct about about;
    struct forward forward;
    bool remove;
};

struct rule_change {
    struct about about; /* without a session, the project's only running one */
    struct rule_request rule;
};

enum rule_place { PLACE_SESSION = 1 << 0, PLACE_PROJECT = 1 << 1, PLACE_USER = 1 << 2, PLACE_ANY = 7 };

struct rule_removal {
    struct about about;
    const char *rule; /* or a preset's name */
    unsigned places;  /* of enum rule_place */
};

struct named_rules {
    char *session;
    struct session_rules own;
};

/* The files' part of a project's policy, and its running sessions' own. */
struct policy_report {
    struct rule_entries rules;
    struct named_rules *sessions;
    size_t session_count;
    struct settings in_force, untrusted, lifted; /* as in struct config */
    struct strings notices, ignored;             /* likewise */
    char *file;                                  /* the path of the project's .weir.ini */
    char *file_text; /* as it was read, for the request to trust it; NULL when there is no such file */
};

/* Work */

/* Without snapshots, a new one is taken and compared with the base. */
struct review_request {
    struct about about;
    struct work_id from, to;
    bool listed;       /* the client has the list of files already */
    size_t most_files; /* 0 for all */
    bool with_diff;    /* of the file at `path`, or else of the first */
    const char *path, *old_path;
    bool binary;          /* for a patch: binary files too */
    bool marks_new;       /* what has come since the user's last look */
    struct strings paths; /* only these files, folders and globs */
    const char *other;    /* from the session's files to this one's, instead */
    bool of_commit;       /* the two are a work_commit's trees, in this workspace: */
    size_t workspace;
};

/* Two snapshots, and the files that differ. */
struct work_changes {
    struct work_id from, to;
    struct work_files files;
    int64_t unlisted;
    struct strings omissions; /* what the snapshot does not hold, as sentences */
    char *diff_path;
    char *diff_problem; /* why that diff could not be read */
    struct work_diff diff;
};

struct session_transfer {
    struct about about;
    struct work_options options;
    struct work_versions shown; /* of a preview; if given, nothing newer lands */
    bool unchecked;             /* [land] check is not run */
};

/* The snapshot and the id that the user has been shown. */
struct session_look {
    struct about about;
    struct work_id id, tree;
};

/* It replaces any remark on that line. With no text, it removes that one. */
struct session_remark {
    struct about about;
    struct work_remark remark;
};

struct fork_request {
    struct about about;
    const char *name;
    int64_t checkpoint;     /* 0 for the session as it is */
    struct strings command; /* optional */
    struct terminal_extent extent;
};

struct push_request {
    struct about about;
    const char *branch;
    const char *title; /* optional; its first line counts */
    bool pull_request, draft;
    bool receipt;    /* it goes into the pull request's body */
    bool no_prompts; /* the terminal is not git's to ask on */
    bool dry;        /* the reply only says where it would go, and with which title and body */
};

struct undo_request {
    struct about about;
    const char *branch; /* NULL for the checkout's last land */
};

/* What the checkout has that a session lacks, and the disk that the session takes. */
struct session_drift {
    struct work_drift behind;
    uint64_t disk;
};

struct clearing_request {
    struct about about;
    bool all;
    bool dry;
};

/* One thing that a clearing has looked at. */
struct cleared {
    char *what;
    uint64_t size;
    bool unlanded; /* it is kept for its work */
    char *problem; /* or for this */
};

/* Logs */

/* Without a session, the project's own log. */
struct log_request {
    struct about about;
    int64_t last;    /* start before that many entries; -1 for all */
    uint64_t offset; /* or here, where an earlier reading ended */
    bool follow;     /* go on for as long as it has a writer */
    bool stored;     /* send the lines as they are stored */
};

/* What a line means for the developer, for its colour. */
enum log_weight { LOG_ROUTINE, LOG_PLAIN, LOG_GRANTED, LOG_WAITING, LOG_ALARMING };

struct log_entry {
    int64_t time_ms; /* Unix; 0 for a damaged line */
    enum log_weight weight;
    char *event, *sentence; /* each one line, and safe to show */
};

struct log_entries {
    struct log_entry *items;
    size_t count;
    uint64_t offset; /* just after them */
};

struct log_check {
    struct about about;
    const char *target; /* a session, or a file */
    const char *key;    /* PEM; NULL for the user's own */
};

struct log_finding {
    uint64_t entries;
    bool sealed;
    char *head;
};

/* The machine */

struct image_status {
    char *digest;
    struct strings references, sessions;
    uint64_t size;
    int64_t pulled; /* Unix milliseconds */
};

struct image_list {
    struct image_status *items;
    size_t count;
};

enum check_result { CHECK_HOLDS, CHECK_FAILED, CHECK_SKIPPED };

struct check {
    char *area;
    char *claim;
    enum check_result result;
    char *detail; /* what failed, or why it was skipped */
};

struct checks {
    struct check *items;
    size_t count;
};

enum finding_result { FINDING_OK, FINDING_ABSENT, FINDING_FAILED, FINDING_UNTRIED };

struct finding {
    const char *name;
    enum finding_result result;
    const char *text; /* with a further line for each limit; or the cause and the remedy */
};

struct known_names {
    struct strings profiles, gates, machines;
};

/* A throwaway project, for what needs a session and has no project. */
struct scratch {
    char *folder;           /* private, in the temporary folder */
    char *root;             /* in it */
    struct strings command; /* that logs in */
};

/* In it, a login runs as the session of this name, with its agent given as NAME+login. */
#define LOGIN_SESSION "login"
#define LOGIN_AGENT_SUFFIX "+login"

struct login_keeping {
    struct about about;
    const char *text; /* the agent */
    bool inside;      /* sessions are to get the token itself */
};

struct demo_request {
    struct about about;
    uint16_t port; /* of the demo's server */
};

/* Other machines */

struct machine_status {
    char *name;
    char *ssh, *kubernetes; /* one of them */
    struct strings gates;
    size_t sessions;
    char *release, *key; /* of its weir, and that key's id; NULL for a cluster */
    char *problem;       /* why it cannot be used; or NULL */
};

struct machine_list {
    struct machine_status *items;
    size_t count;
};

/* In these, the session is an id. */
struct mirror_request {
    struct about about;
    const char *mirror; /* FOLDER/NAME */
    const char *policy; /* optional */
};

struct shipping_request {
    struct mirror_request to;
    struct shipment shipment;
    bool starts;
    const char *source; /* as in struct work_dispatch */
};

struct fetch_request {
    struct about about;
    struct fetch_wish wish;
};

/* Watching */

struct session_work {
    char *id;
    struct work_saved saved;
    char *problem; /* why that cannot be read */
};

struct session_overlap {
    char *id;
    char *with; /* the name of a session that has changed the same files, or NULL */
    struct strings paths;
};

struct session_event {
    const char *id;
    struct doc *event;
};

struct session_notice {
    const char *id, *text;
};

struct session_ending {
    const char *id;
    struct ending ending;
};

/* clang-format off */
#define SERVICE_REQUESTS(TELL, CALL) \
    CALL(service_hello, "hello", hello, hello, "Comes first on a byte stream.") \
    CALL(service_beat, "beat", nothing, nothing, "After one of these, a byte stream that falls silent is given up.") \
    TELL(service_tie, "tie", nothing, "The next request is interrupted, as by a signal, if this socket closes.") \
    TELL(service_connect, "connect", nothing, \
         "Brings a socket, on which one of the requests below follows.") \
    CALL(service_find, "find", about, session_status, "A session, with no word from its supervisor.") \
    CALL(service_list, "list", list_request, session_list, \
         "A project's sessions. What cannot be read is a notice.") \
    TELL(service_watch, "watch", about, \
         "Follows every session until the socket closes. Sent again, it names another project.") \
    CALL(service_start, "start", launch_request, session_status, \
         "Starts or resumes a session. The reply brings its control socket.") \
    CALL(service_exec, "exec", session_exec, nothing, \
         "The reply brings a control socket, and after it any pty's master.") \
    CALL(service_stop, "stop", about, ending, \
         "Replies once its work is saved. Stopping a stopped session does nothing.") \
    CALL(service_rename, "rename", about_text, nothing, "Gives a session, and its branch, that name.") \
    CALL(service_remove, "remove", about_choice, nothing, \
         "Stops it and removes all but its log; if chosen, unlanded work too.") \
    CALL(service_freeze, "freeze", about, reached, "Freezes a session; without one, all at once.") \
    CALL(service_thaw, "thaw", about, reached, "Undoes that.") \
    CALL(service_view, "view", about_choice, nothing, \
         "Brings a socket to view the saved screen, until the call is hung up; if chosen, the live one.") \
    CALL(service_shell, "shell", shell_request, nothing, "Brings a socket to view the session's shell.") \
    CALL(service_screen, "screen", screen_request, last_screen, "What a session shows, or last showed.") \
    CALL(service_seen, "seen", about, nothing, \
         "The user has seen how it ended. One that was listed only for that leaves the list.") \
    CALL(service_send, "send", about_text, nothing, "Gives the agent a follow-up. EBUSY while it is blocked.") \
    CALL(service_put, "put", file_to_put, file_put, \
         "Brings a file's content, unless it is for a folder. The reply is its path inside.") \
    CALL(service_files, "files", files_request, listed_files, "The plain files and folders at a path inside.") \
    CALL(service_get, "get", about_text, file_size, "The reply brings the content of the file at that path.") \
    CALL(service_project, "project", about, project_status, "A project and its mode.") \
    CALL(service_mode, "mode", mode_change, nothing, "Logs the switch, then makes it.") \
    CALL(service_init, "init", about_choice, proposal_report, \
         "Proposes a .weir.ini and, if chosen, writes it.") \
    CALL(service_answer, "answer", session_answer, confirmation, "Answers a question.") \
    CALL(service_take_back, "take_back", about_text, nothing, "Undoes the answer to that question.") \
    CALL(service_dismiss, "dismiss", about_text, nothing, \
         "Takes that kind of alert out of a session's inbox.") \
    CALL(service_open, "open", session_opening, nothing, \
         "Allows every public host for a time; 0 seconds ends that.") \
    CALL(service_network, "network", about, network_report, "A session's hosts and connections.") \
    CALL(service_forward, "forward", session_forward, forward, "Forwards a port, or no longer.") \
    CALL(service_policy, "policy", policy_request, policy_report, \
         "The settings and rules; if chosen, the sessions' own too.") \
    CALL(service_add_rule, "add_rule", rule_change, confirmation, \
         "Refuses an allow that a deny would make useless.") \
    CALL(service_revoke, "revoke", rule_removal, sentences, "Fails, saying why, when it removes nothing.") \
    CALL(service_trust, "trust", about_text, nothing, \
         "Keeps that text as the trusted copy of the project's file.") \
    CALL(service_work, "work", about_choice, work_saved, \
         "Its checkpoints; if chosen, their objects are copied into the repository.") \
    CALL(service_changes, "changes", review_request, work_changes, \
         "The files that differ between two snapshots.") \
    CALL(service_patch, "patch", review_request, nothing, "The reply brings the same as a patch.") \
    CALL(service_preview, "preview", session_transfer, work_arrival, "What a land would bring, and where to.") \
    CALL(service_looked, "looked", session_look, nothing, "From now on, only what is newer is marked.") \
    CALL(service_remark, "remark", session_remark, nothing, "Keeps a remark for the agent.") \
    CALL(service_send_remarks, "send_remarks", about, confirmation, "Gives the agent all of them at once.") \
    CALL(service_check, "check", about, work_check, "Runs [land] check in a throwaway fork.") \
    CALL(service_start_fork, "fork", fork_request, session_status, \
         "Starts a copy of a session. The reply brings its control socket.") \
    CALL(service_push, "push", push_request, confirmation, \
         "Pushes a branch that it has landed on, and may open a pull request.") \
    CALL(service_land, "land", session_transfer, work_outcome, "All or nothing, as are the next four.") \
    CALL(service_sync, "sync", session_transfer, work_outcome, \
         "The session is paused meanwhile, as for the next two.") \
    CALL(service_discard, "discard", session_transfer, work_outcome, \
         "Undoes selected changes in the session.") \
    CALL(service_rewind, "rewind", session_transfer, work_outcome, "Goes back to a checkpoint.") \
    CALL(service_undo, "undo", undo_request, work_outcome, "Takes back the last land.") \
    CALL(service_drift, "drift", about, session_drift, "Walks the checkout and the session's folder.") \
    CALL(service_gc, "gc", clearing_request, nothing, \
         "Removes stopped sessions that have landed, and spare checkouts.") \
    CALL(service_log, "log", log_request, nothing, \
         "Sends the entries before its reply. ENODATA when there is no log yet.") \
    CALL(service_log_path, "log_path", about, sentence, "Where that log is.") \
    CALL(service_check_log, "check_log", log_check, log_finding, \
         "Fails, naming the line, unless the log is whole.") \
    CALL(service_key, "key", about, sentence, "The user's public key, as PEM.") \
    CALL(service_receipt, "receipt", about_choice, sentence, \
         "The receipt of the newest land; if chosen, as Markdown.") \
    CALL(service_images, "images", about, image_list, "The cached images.") \
    CALL(service_pull, "pull", about_text, sentence, "Pulls that image, and gives its digest.") \
    CALL(service_prune, "prune", clearing_request, nothing, \
         "Removes the images that no listed session uses.") \
    CALL(service_doctor, "doctor", about, nothing, "Sends its findings before its reply.") \
    CALL(service_verify, "verify", launch_request, checks, \
         "Tries the boundary with those options. A failed check is no error.") \
    CALL(service_names, "names", about, known_names, "For the shells' completions.") \
    CALL(service_agents, "agents", about_text, setup_reports, \
         "What a session would get of that agent's set-up; for no text, of each that is installed.") \
    CALL(service_login, "login", about_text, scratch, "Makes a project in which that agent can log in.") \
    CALL(service_keep_login, "keep_login", login_keeping, confirmation, \
         "Keeps the credential that the agent has left in that project.") \
    CALL(service_forget_login, "forget_login", about_text, confirmation, "Removes the agent's credential.") \
    CALL(service_demo, "demo", demo_request, scratch, "Makes the demo's project.") \
    CALL(service_scrap, "scrap", about, nothing, "Stops a throwaway project's sessions, and removes it.") \
    CALL(service_machines, "machines", about, machine_list, "Tries each of the user's machines.") \
    CALL(host_greet, "host.greet", about, greeting, "From another machine, as all below: who answers.") \
    CALL(host_mirror, "host.mirror", mirror_request, mirror_state, "What a project's mirror has.") \
    CALL(host_ship, "host.ship", shipping_request, work_outcome, "Brings the three packs of a shipment.") \
    TELL(host_supervise, "host.supervise", about, "The rest of this socket is a new supervisor's.") \
    TELL(host_join, "host.join", about, "The rest of this socket is the session's control socket.") \
    CALL(host_fetch, "host.fetch", fetch_request, far_work, "The reply brings a pack of the session's work.") \
    CALL(host_screen, "host.screen", about, nothing, "The reply's payload is its saved screen.") \
    CALL(host_clear, "host.clear", about_choice, nothing, \
         "Removes a stopped session's files; if chosen, it is stopped first.")
/* clang-format on */

/* clang-format off */
#define SERVICE_REPORTS(TELL, CALL) \
    TELL(service_says_notice, "notice", sentence, "For the user.") \
    TELL(service_says_progress, "progress", sentence, "What a call is doing, or waits for.") \
    TELL(service_says_output, "output", nothing, "During check: the payload is whole lines that it printed.") \
    TELL(service_says_cleared, "cleared", cleared, "During gc and prune.") \
    TELL(service_says_entries, "entries", log_entries, "During log. Stored lines are the payload.") \
    TELL(service_says_finding, "finding", finding, "During doctor.") \
    TELL(service_says_session, "session", session_status, \
         "To a watch, as all below: a session is new, or has changed.") \
    TELL(service_says_work, "work", session_work, "Its work has.") \
    TELL(service_says_overlap, "overlap", session_overlap, "The files that it shares with another have.") \
    TELL(service_says_event, "event", session_event, "It has logged this.") \
    TELL(service_says_session_notice, "session_notice", session_notice, \
         "It has something to tell the user.") \
    TELL(service_says_ended, "ended", session_ending, "It has ended.") \
    TELL(service_says_left, "left", about, "It is no longer listed.") \
    TELL(service_says_project, "project", project_status, "The project that the watch has named.") \
    TELL(service_says_listed, "listed", nothing, "All that was sent before makes a whole list.") \
    TELL(service_says_moved, "moved", nothing, "The HEAD of some checkout has moved.")
/* clang-format on */

DECLARE_PROTOCOL(service_requests, SERVICE_REQUESTS)
DECLARE_PROTOCOL(service_reports, SERVICE_REPORTS)

const char *session_state_name(enum session_state state);

/* Why a session that counts as running cannot be heard; or NULL. */
const char *session_silence(const struct session_status *session);

/* What the session is at, with weir's own questions counted. `since`, Unix milliseconds, may be NULL. */
enum activity session_activity(const struct session_status *session, int64_t *since);
bool session_has_failed(const struct session_status *session); /* its last turn, or its command */

shape_getter check_shape, machine_status_shape, session_status_shape, log_entry_shape, settings_shape;

static inline struct about about_session(const struct session_status *session)
{
    return (struct about){session->project, session->id};
}

#endif
