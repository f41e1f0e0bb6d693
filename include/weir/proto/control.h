/* What the service and a supervisor say to each other, on the session's control socket. A supervisor runs
 * for as long as its session does, so it may be of an earlier release. */
#ifndef WEIR_PROTO_CONTROL_H
#define WEIR_PROTO_CONTROL_H

#include "weir/proto/events.h"
#include "weir/proto/machine.h"
#include "weir/proto/rules.h"
#include "weir/proto/sandbox.h"
#include "weir/proto/status.h"

struct project {
    char *root;  /* the user's checkout: absolute, through no link */
    char *state; /* its folder under the state folder */
};

/* A session as it is stored. Its project, folder and `retired` follow from where that is. */
struct record {
    struct project project;
    char *id;   /* never changes, and is unique across projects */
    char *name; /* unique among the project's listed sessions */
    char *dir;  /* its folder */
    bool retired;

    struct run_options options;
    struct strings workspaces; /* the state folders of the further projects that it works on */
    char *memory;              /* the same for the agent's memory, which is its last workspace; or NULL */
    struct strings command;    /* the one in force: the options', the configuration's or the shell */
    char *directory;           /* where it starts, at or below the project's root */
    char *inside; /* set if it runs for another machine: the project's path there, and so inside */
    enum mode mode;
    enum runtime_kind runtime;
    bool emulated;                   /* a microVM with no hardware boundary, in its last run */
    char *image, *image_digest;      /* or NULL */
    struct strings layers;           /* the digests of what else it uses of the image cache, or has built */
    char *branch, *worktree;         /* weir/NAME, and the files' path on the host; NULL when there is none */
    char *socket_dir;                /* where its supervisor listens or listened */
    bool interrupted;                /* its last run was stopped, or weir failed */
    bool set_up;                     /* [session] setup has succeeded */
    int64_t created, started, ended; /* Unix milliseconds; `ended` is 0 until it has ended in order */
    int pid;                         /* the supervisor's, while record_is_running() */
    int exit;                        /* the command's status, or EXIT_UNKNOWN */
    struct doc *status;              /* a live_status, as last described; never NULL */
};

/* With three descriptors the command gets those streams, and the session ends when the socket closes. With
 * none it gets a terminal, and outlives the socket. */
/* What a new session takes over from another. */
struct fork_order {
    char *stem;   /* of its name */
    char *folder; /* whose entries move into its own: conversations and answers */
    bool checks;  /* it runs [land] check, and so gets no gates */
    bool resumes; /* its agent goes on with the last conversation */
    struct work_source *sources;
    size_t source_count;
};

shape_getter fork_order_shape;

struct start_request {
    struct run_options *options; /* for a new session, with the next two */
    const char *name;
    const char *directory;
    const char *project, *resume;  /* or the root and the id of a stopped one */
    struct strings command;        /* optional: for this run */
    bool sandboxed;                /* it goes on in the sandbox, though it was trusted */
    struct terminal_extent extent; /* 0 for 80 by 24 */
    struct powers powers;          /* that a stopped one gains */
    struct fork_order *fork;
    struct hosting *hosting; /* it runs for another machine, whose project's mirror is `directory` */
    bool rejoins;            /* it runs on another machine still, and has lost its deputy */
};

struct session_report {
    struct record record;
    bool frozen, starting;
    bool ending, watched;
    struct hello hello;
    const char *project; /* its root */
    const char *dir;     /* its folder; only for whoever started it */
};

struct last_word {
    struct ending ending;
    struct record *record; /* for a session; NULL for a command */
};

struct logged_event {
    struct doc *event;
};

/* With three descriptors the command gets those streams. Otherwise, unless it is detached, the reply brings a
 * pty's master. The command is hung up when the socket closes. */
struct exec_request {
    struct strings command;
    struct terminal_extent extent;
    bool detached;
};

struct signal_request {
    int signal;
};

struct new_name {
    const char *name;
};

struct question_id {
    const char *id;
};

struct alert_kind {
    const char *kind;
};

struct rule_request {
    const char *rule;
    enum verdict verdict;
    enum scope scope;
    bool read; /* it allows only reading */
};

struct revocation {
    const char *rule, *preset; /* one of them */
};

struct confirmation {
    char *done; /* a sentence, such as "allowed example.com for this session" */
};

/* clang-format off */
#define CONTROL_REQUESTS(TELL, CALL) \
    TELL(control_start, "start", start_request, \
         "Comes first, from whoever started the supervisor. Answered by started.") \
    CALL(control_status, "status", nothing, session_report, "How the session stands.") \
    TELL(control_subscribe, "subscribe", nothing, \
         "Answered by a status now and after each change, and by events and notices.") \
    TELL(control_stop, "stop", nothing, "Ends the session. Answered by ended.") \
    CALL(control_exec, "exec", exec_request, nothing, \
         "Starts another command, whose end is reported by ended.") \
    TELL(control_signal, "signal", signal_request, "For the command that this socket started.") \
    TELL(control_resize, "resize", terminal_extent, \
         "For that command's terminal, where the client cannot reach the pty.") \
    CALL(control_rename, "rename", new_name, nothing, "Renames the session and its branch.") \
    CALL(control_freeze, "freeze", nothing, nothing, \
         "Replies once no byte is relayed and no process runs.") \
    CALL(control_thaw, "thaw", nothing, nothing, "Lets it go on.") \
    CALL(control_hold, "work-hold", nothing, nothing, \
         "Pauses it until every copy of this socket has closed.") \
    CALL(control_let_go, "work-release", nothing, nothing, "Ends that pause sooner.") \
    CALL(control_view, "terminal.view", nothing, nothing, \
         "Brings a viewer's socket, for the terminal helper.") \
    CALL(control_shell, "terminal.shell", terminal_extent, nothing, \
         "The same for a shell inside, which is started unless it runs.") \
    CALL(control_send, "terminal.send", nothing, nothing, "The payload is a follow-up for the program.") \
    CALL(control_screen, "terminal.screen", nothing, nothing, "The reply's payload is the screen.") \
    CALL(control_network, "network", nothing, network_report, "Its hosts and connections.") \
    CALL(control_forward, "forward", forward, forward, \
         "Forwards a port. The reply has the host's port that serves.") \
    CALL(control_unforward, "unforward", forward, nothing, "Undoes that.") \
    CALL(control_answer, "answer", answer, confirmation, "Answers a question.") \
    CALL(control_take_back, "take_back", question_id, nothing, "Undoes an answer.") \
    CALL(control_add_rule, "add_rule", rule_request, confirmation, "Adds a rule, once or for the session.") \
    CALL(control_revoke, "revoke", revocation, nothing, "Removes one of its own rules.") \
    CALL(control_rules, "rules", nothing, session_rules, "Its own rules.") \
    CALL(control_open, "open", open_event, nothing, \
         "Allows every public host for a time; 0 seconds ends that.") \
    CALL(control_dismiss, "dismiss", alert_kind, nothing, "Takes an alert out of the inbox.") \
    CALL(control_reload, "reload", nothing, nothing, "Reads the configuration again.") \
    CALL(control_adopt, "adopt", nothing, nothing, "Brings the socket of a further client.") \
    TELL(control_abandon, "abandon", nothing, "Ends a deputy, whatever its machine does. Answered by ended.") \
    CALL(control_policy, "policy", policy_change, nothing, "From a deputy, as the next two: a new policy.") \
    CALL(control_gates, "gates", lent_gates, nothing, "Its gates, as they are now.") \
    TELL(control_carry, "carry", carried_connection, "Brings a port's connection; with port 0, offers to.")
/* clang-format on */

/* clang-format off */
#define CONTROL_REPORTS(TELL, CALL) \
    TELL(session_says_notice, "notice", sentence, "For the user.") \
    TELL(session_says_progress, "progress", sentence, "What a start is doing, or what a call waits for.") \
    TELL(session_says_launching, "launching", nothing, "The start can no longer be given up.") \
    TELL(session_says_started, "started", session_report, "The command, or its set-up, runs.") \
    TELL(session_says_status, "status", session_report, "To subscribers.") \
    TELL(session_says_event, "event", logged_event, "To subscribers.") \
    TELL(session_says_dial, "dial", carried_connection, "To a deputy: a connection waits for a host port.") \
    TELL(session_says_rejected, "rejected", sentence, "To a deputy: a server has refused that gate's secret.") \
    TELL(session_says_ended, "ended", last_word, \
         "The session's lock is free; or the socket's own command has ended.")
/* clang-format on */

DECLARE_PROTOCOL(control_requests, CONTROL_REQUESTS)
DECLARE_PROTOCOL(control_reports, CONTROL_REPORTS)

shape_getter record_shape;

#endif
