/* The events of a session's log, and of a project's. docs/audit.md says what a log promises. They are
 * messages like any other, but name their type under "event": session_log(session, MESSAGE(event_stop)). */
#ifndef WEIR_PROTO_EVENTS_H
#define WEIR_PROTO_EVENTS_H

#include "weir/proto/gateway.h"
#include "weir/proto/work.h"

struct start_event {
    const char *session, *project, *mode;
    struct strings command;
    const char *runtime, *image;
    bool resumed;
    const char *machine,
        *machine_key; /* where it runs, if not here; and the id of the key that signs there */
};

struct system_event {
    bool sudo, docker, other_ids;
    struct strings packages, devices;
    struct strings layers; /* digests */
};

struct package_event {
    const char *ecosystem, *name, *version;
    enum verdict decision;
    const char *reason; /* or NULL */
};

struct call_event {
    const char *gate, *action;
    enum verdict decision;
    const char *by;
};

struct image_event {
    const char *image, *digest;
};

struct command_event {
    struct strings command;
};

struct exit_event {
    int status;
};

struct send_event {
    uint64_t bytes;
};

struct copy_event {
    const char *direction; /* "in" or "out" */
    const char *path;      /* inside */
    uint64_t bytes;
};

struct rename_event {
    const char *from, *to;
};

struct reason_event {
    const char *reason, *by;
};

struct verify_event {
    size_t checks;
};

struct limits_event {
    uint64_t memory, processes, time_limit;
    const char *memory_by, *processes_by;
};

struct gate_event {
    const char *gate;
    struct strings hosts;
};

struct policy_event {
    struct strings rules;
    bool unrestricted;
    int64_t ask; /* -1 when unrestricted */
    struct strings settings;
};

struct lookup_event {
    struct host host;
    const char *type;
    enum verdict decision;
    const char *by;
    bool forwarded; /* it left the machine */
};

struct event_connection {
    struct target target;
    const char *via; /* "publish" or "host_port" for a forwarded port; else NULL */
};

struct decision_event {
    struct event_connection connection;
    enum verdict decision;
    const char *by, *rule, *reason, *question, *command;
    bool quiet;
    const char *address;
    const char *method, *path, *gate;
    int64_t size;
};

struct unreachable_event {
    struct event_connection connection;
    const char *reason;
};

struct close_event {
    struct event_connection connection;
    uint64_t sent, received;
};

struct upload_event {
    struct host host;
    uint64_t sent;
};

struct overflow_event {
    uint64_t limit, refused;
};

struct question_event {
    char *id;
    struct target target;
    char *command;       /* the chain that asked; like `path`, it is the agent's text */
    char *address;       /* what an allowed name resolved to, when that is the question */
    char *method, *path; /* when one request is the question */
    int64_t size;        /* of its body; -1 if unknown */
    char *detail;        /* what that request would do; it can be answered once or for the session only */
};

struct answer_event {
    const char *id; /* this and the target are unset for a rule that answers no question */
    struct target target;
    const char *rule;
    enum verdict decision;
    enum scope scope;
    const char *by;
};

struct revoke_event {
    const char *id, *rule;
};

struct open_event {
    int64_t seconds;
    const char *why;
    bool read; /* only for reading */
};

struct port_event {
    uint16_t port, host_port;
    bool removed;
};

struct network_event {
    const char *state, *reason;
};

struct tripwire_event {
    const char *wire, *reason, *action;
};

struct checkpoint_event {
    int64_t n;
    struct work_id commit;
    int64_t files, missing, tracked;
};

struct branch_event {
    const char *branch;
    const char *remote;
};

struct check_event {
    struct work_id id;
    const char *command;
    int status;
};

struct fork_event {
    const char *from;
};

struct land_event {
    struct work_id tree;
    struct work_ids commits;
    struct work_id head;
    int64_t files;
    const char *branch;
};

struct sync_event {
    struct work_id commit;
};

struct rewind_event {
    int64_t n;
};

struct discard_event {
    int64_t files;
};

struct mode_event {
    const char *mode;
    int64_t seconds;
    const char *why;
};

struct trust_event {
    size_t allowances, lifted;
};

/* clang-format off */
#define LOG_EVENTS(TELL, CALL) \
    TELL(event_start, "start", start_event, "The session has started, or been resumed.") \
    TELL(event_image, "image", image_event, "The image that it runs on.") \
    TELL(event_system, "system", system_event, "What it has beyond an ordinary session.") \
    TELL(event_verify, "verify", verify_event, "The checks before the start have passed.") \
    TELL(event_limits, "limits", limits_event, "The limits in force, and what keeps them.") \
    TELL(event_gate, "gate", gate_event, "A gate is in force.") \
    TELL(event_package, "package", package_event, "A package was downloaded, or refused.") \
    TELL(event_tokens, "tokens", tokens, "What a model's response says that it has cost.") \
    TELL(event_call, "call", call_event, "A call to an MCP server, or git over ssh, was decided.") \
    TELL(event_policy, "policy", policy_event, "The rules in force, at each start and each change.") \
    TELL(event_setup, "setup", command_event, "The set-up command has started.") \
    TELL(event_exec, "exec", command_event, "Another command has started.") \
    TELL(event_send, "send", send_event, "The program has been sent a follow-up.") \
    TELL(event_copy, "copy", copy_event, "The user has copied a file in or out.") \
    TELL(event_rename, "rename", rename_event, "The session has a new name.") \
    TELL(event_time_limit, "time_limit", nothing, "Its time is up.") \
    TELL(event_stop, "stop", nothing, "It was asked to stop.") \
    TELL(event_failure, "failure", reason_event, "weir itself has failed.") \
    TELL(event_exit, "exit", exit_event, "It has ended.") \
    TELL(event_lookup, "lookup", lookup_event, "A name was looked up.") \
    TELL(event_connect, "connect", decision_event, "A connection was allowed, refused or held.") \
    TELL(event_request, "request", decision_event, "The same for one request.") \
    TELL(event_unreachable, "unreachable", unreachable_event, "An allowed host was not reached.") \
    TELL(event_traffic, "traffic", close_event, "For a receipt: what a host's open connections have moved.") \
    TELL(event_close, "close", close_event, "An allowed connection has closed.") \
    TELL(event_upload, "upload", upload_event, "The bytes sent to one host so far.") \
    TELL(event_overflow, "overflow", overflow_event, "Connections past the limit were refused.") \
    TELL(event_question, "question", question_event, "The developer was asked.") \
    TELL(event_answer, "answer", answer_event, "The developer has answered, or given a rule.") \
    TELL(event_revoke, "revoke", revoke_event, "A rule or an answer was taken back.") \
    TELL(event_open, "open", open_event, "Every public host is allowed for a time.") \
    TELL(event_open_end, "open_end", nothing, "That time is over.") \
    TELL(event_publish, "publish", port_event, "A port is published, or no longer.") \
    TELL(event_host_port, "host_port", port_event, "A port of the host's is forwarded, or no longer.") \
    TELL(event_network, "network", network_event, "The network was cut or restored.") \
    TELL(event_tripwire, "tripwire", tripwire_event, "A wire has tripped.") \
    TELL(event_freeze, "freeze", reason_event, "No process of the session runs.") \
    TELL(event_thaw, "thaw", reason_event, "They run again.") \
    TELL(event_checkpoint, "checkpoint", checkpoint_event, "The work was saved.") \
    TELL(event_sync, "sync", sync_event, "The checkout's work was brought in.") \
    TELL(event_rewind, "rewind", rewind_event, "The files went back to a checkpoint.") \
    TELL(event_discard, "discard", discard_event, "Changes were undone.") \
    TELL(event_land, "land", land_event, "Work has landed.") \
    TELL(event_undo, "undo", branch_event, "The last land, in the checkout or on a branch, was taken back.") \
    TELL(event_check, "check", check_event, "[land] check has run.") \
    TELL(event_pushed, "pushed", branch_event, "The user has pushed a branch that it landed on.") \
    TELL(event_fork, "fork", fork_event, "It began as a copy of another session.") \
    TELL(event_mode, "mode", mode_event, "In a project's log: its mode was switched.") \
    TELL(event_trust, "trust", trust_event, "In a project's log: its .weir.ini was trusted.")
/* clang-format on */

DECLARE_PROTOCOL(log_events, LOG_EVENTS)

#endif
