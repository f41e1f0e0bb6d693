/* What a supervisor says of its session. The service hands these on to the front ends as they are. */
#ifndef WEIR_PROTO_STATUS_H
#define WEIR_PROTO_STATUS_H

#include "weir/config.h"
#include "weir/proto/gateway.h"
#include "weir/proto/sandbox.h"
#include "weir/proto/terminal.h"
#include "weir/proto/work.h"

enum { EXIT_UNKNOWN = -1, SESSION_NAME_MAX_BYTES = 64, TASK_MAX_BYTES = 100 << 10 };

/* Names are letters, digits, '-', '_' and inner dots, so they serve as branch and file names. */
int session_check_name(const char *name, struct error *err);

/* What a builder makes. That is a session of weir's own, whose result the project's sessions share. The
 * sandboxes of an MCP server and of a login's renewal are such sessions too, with no result. */
enum build_kind { BUILD_NONE, BUILD_PACKAGES, BUILD_IMAGE, BUILD_PULLS, BUILD_SERVER, BUILD_RENEWAL };

struct build_order {
    enum build_kind kind;
    struct strings items; /* the packages, the one reference, or NAME=ID of each image to pull */
};

/* What `weir run` was given, and `weir resume` gives again. What was not given is NULL, empty or -1. */
struct run_options {
    struct strings command;
    struct strings allow, deny, gates, mcp;
    struct strings with, read, env, copy; /* as the keys of the same names; paths are absolute */
    struct port_pairs host_ports, publish;
    int64_t ask;
    char *mode, *runtime; /* as mode_parse() and runtime_kind_parse() take them */
    char *base, *agent, *image;
    char *machine; /* --on */
    struct strings devices;
    struct powers powers;
    struct build_order build;
    char *task;    /* what the agent is to do first */
    bool remove;   /* --rm */
    bool folder;   /* the current folder is the project */
    bool worktree; /* also in trusted mode */
    bool acp;      /* with no command, it runs the agent's for an editor */
};
#define RUN_OPTIONS_EMPTY ((struct run_options){.ask = -1})
void run_options_release(struct run_options *options);

/* The inbox */

/* Questions about an MCP tool have no host, and are filed under this one. */
#define QUESTION_MCP_HOST "mcp"

/* Text that is absent is NULL. `command` and `path` come from the agent: escape them before showing them. */
struct question {
    char *id;
    struct target target;
    char *address;       /* what an allowed name resolved to, when that is the question */
    char *address_class; /* with `address` or a bare one: "loopback", "private", "this machine's", ... */
    char *method, *path; /* when one request is the question */
    char *detail;        /* what that request would do; it can be answered once or for the session only */
    int64_t size;        /* of its body; -1 if unknown */
    char *preview;       /* the start of that */
    char *command;       /* the chain that asked */
    unsigned count;
    bool held;                     /* else queued: an answer serves the next try */
    int64_t asked_ms, deadline_ms; /* Unix time; the deadline is that of the last held connection */
    bool seen_before;              /* the developer has answered about this host before, in this project */
    char *lookalike;               /* an allowed name that the host resembles */
    char *wildcard;                /* on offer, such as "*.example.com" */
    char *preset;                  /* on offer, such as "npm" */
};

struct alert {
    char *kind; /* a tripwire's name, or "config" for a file that has become invalid */
    char *text;
    unsigned count;
    int64_t time_ms;
};

struct inbox {
    struct question *questions; /* oldest first */
    size_t question_count;
    struct alert *alerts;
    size_t alert_count;
    int64_t open_until_ms; /* when `weir open` ends; 0 if it is not in force */
    char *open_why;
    bool open_to_read;
    size_t untrusted; /* lines of .weir.ini that wait for `weir trust` */
};

struct answer {
    const char *id;
    enum verdict verdict;
    enum scope scope;
    enum reach reach;
    bool read; /* it allows only reading */
};

/* The network */

enum { TRAFFIC_HISTORY_SECONDS = 32 };

/* Bytes moved, both ways, in each second up to `second`; oldest first. */
struct traffic_history {
    int64_t second; /* Unix */
    uint64_t bytes[TRAFFIC_HISTORY_SECONDS];
};

struct traffic {
    uint64_t sent, received; /* out of the session, and into it */
    struct traffic_history history;
};

/* Moves the history on to `second`, as before drawing it. */
void traffic_advance(struct traffic_history *history, int64_t second);
void traffic_add(struct traffic *traffic, uint64_t sent, uint64_t received);

struct forward {
    enum gateway_kind kind; /* GATEWAY_HOST_PORT or GATEWAY_PUBLISHED */
    struct port_pair ports;
};

/* All zero for a trusted session. */
struct network_status {
    struct traffic traffic;
    size_t open;      /* connections */
    bool cut;         /* by a freeze, or for want of a log */
    int64_t revision; /* changes whenever the network_report would differ */
    struct forward forwards[GATEWAY_MAX_FORWARDS];
    size_t forward_count;
    uint16_t servers[GATEWAY_MAX_SERVERS]; /* ports that listen inside and are not published */
    size_t server_count;
};

/* A host and port that the session has tried to reach. */
struct network_host {
    struct target target;
    enum verdict verdict; /* the latest; VERDICT_ASK while it is held */
    char *by;             /* who gave it: rule, user, timeout, open, gate or weir */
    char *rule;           /* or NULL */
    char *reason;         /* the latest refusal or failure, as the agent read it; or NULL */
    uint64_t connections; /* ever */
    size_t open;
    int64_t last; /* Unix milliseconds of its latest connection */
    struct traffic traffic;
};

struct network_connection {
    enum gateway_kind kind;
    struct target target;
    bool held;
    bool inspected; /* its requests are judged one by one */
    char *request;  /* "GET /path" of the latest one, or NULL */
    char *command;  /* known only if it had to ask; or NULL */
    int64_t opened; /* Unix milliseconds */
    uint64_t sent, received;
};

/* Hosts come in the order of their first use. Texts are not yet escaped. */
struct network_report {
    struct network_host *hosts;
    size_t host_count;
    struct network_connection *connections;
    size_t connection_count;
};

/* The whole */

/* All that a supervisor of release 0.1 says of its program. */
enum output { OUTPUT_NO_TERMINAL, OUTPUT_QUIET, OUTPUT_PRINTING, OUTPUT_RANG };

struct turn_status {
    struct turn turn;
    int64_t since; /* Unix milliseconds; 0 from release 0.1 */
    bool unseen;   /* it is done or has ended, and the user has not looked since */
};

struct freeze_status {
    char *frozen_because;
};

struct agent_status {
    char *profile;
    char *login_url; /* the page that a running `weir login` wants opened, or NULL */
};

/* Each feature fills in its part. A stopped session keeps the last one. */
struct live_status {
    size_t pending; /* questions */
    struct inbox inbox;
    struct work_summary work;
    struct freeze_status freeze;
    enum output output;
    struct turn_status turn;
    bool has_shell; /* one runs in a pane of its own */
    struct agent_status agent;
    struct strings gates;
    struct tokens tokens;
    struct network_status network;
    char *log_problem;  /* why the log cannot be written, while that is so */
    char *waits_for;    /* what a start or an end is waiting for, or NULL */
    char *exit_summary; /* what was printed when it ended */
    char *link_problem; /* why its machine cannot be reached, while that is so */
};

/* How a session or a command ended. */
struct ending {
    int status;         /* as `weir run` exits */
    char *exit_summary; /* what changed and how to land it, or why weir failed; may be NULL */
    bool trails;        /* its output may still be on its way from another machine */
};
void ending_release(struct ending *ending);

shape_getter mode_shape, runtime_kind_shape, run_options_shape, question_shape, inbox_shape, answer_shape,
    forward_shape, network_status_shape, network_report_shape, live_status_shape, ending_shape;

#endif
