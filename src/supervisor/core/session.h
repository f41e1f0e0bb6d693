/* A supervisor runs one session. This is what all its features share. Each feature has a folder, and uses
 * only the folders before it:
 *
 *     core  rules  container  work  system  network  attention  terminal  services  agent  guard  command
 *     hosted  deputy
 *
 * life.c calls them, in the order of a session's life. Nothing may wait in a handler of the loop. Only the
 * start and the end are written as sequences; they turn the loop whenever they wait. */
#ifndef WEIR_SUPERVISOR_CORE_SESSION_H
#define WEIR_SUPERVISOR_CORE_SESSION_H

#include "weir/channel.h"
#include "weir/decide.h"
#include "weir/sandbox/runtime.h"
#include "weir/store.h"

#include <event2/event.h>
#include <sys/queue.h>

enum phase { PHASE_STARTING, PHASE_RUNNING, PHASE_ENDING };

struct session {
    struct event_base *loop;
    struct record record;
    struct config *config; /* replaced on reload: keep no pointer into it across turns of the loop */
    const struct runtime *runtime;
    struct powers powers; /* of this run */
    bool other_ids;       /* it has a root, and the user's subordinate ids */
    int dir, lock;        /* the session's folder, and the lock in it */

    enum phase phase;
    bool stopping;         /* it has been asked to end */
    bool over;             /* the start is given up, or the run has ended */
    struct error *failure; /* the first, if weir failed */
    char *waits_for;       /* what a slow start or end is doing, or NULL */

    bool announced;                /* its starter has been told that it has started */
    bool on_terminal;              /* otherwise the command has its client's pipes */
    struct terminal_extent extent; /* at the start */
    struct strings command;        /* what this run starts */
    bool resumed;                  /* it has run before; record.worktree is NULL if it was cleaned up since */
    struct fork_order fork;        /* zeroed unless this start makes it a copy of another */
    bool command_given;            /* `weir resume` named a command for this run */
    bool command_started;
    const struct hosting *hosting;           /* while a session starts for another machine */
    struct strings lent_gates, lent_secrets; /* its gates, and those of them that have a secret */
    char *far_home;                          /* for a deputy: the home inside */
    bool gates_changed;                      /* likewise: since they were last sent */
    bool starter_let_go, abandoned; /* likewise: for want of a connection, and by `weir rm --force` */
    bool leaves;                    /* likewise: it ends, and the session goes on */
    bool never_ran; /* likewise: a new session's start has failed before its machine heard of it */
    bool frozen;
    bool watched; /* its terminal has the focus, in a dashboard whose window has it too */

    bool ends_unseen;
    bool keeps_work;    /* it stays listed when it ends; false once there is known to be nothing to land */
    char *exit_summary; /* printed when the session ends, e.g. "3 changed files; run `weir land fix`" */

    /* Each feature's own state. It is NULL until the feature has begun, and where it does not apply. */
    struct session_log *log;
    struct peers *peers;
    struct rules *rules;
    struct decider *decider;
    struct container *container;
    struct work *work;
    struct system *system;
    struct network *network;
    struct attention *attention;
    struct terminal *terminal;
    struct agent *agent;
    struct gates *gates;
    struct services *services;
    struct freeze *freeze;
    struct tripwires *tripwires;
    struct command *own_command;
    struct shell *shell;
    struct deputy *deputy;

    struct event *follow_up; /* see session_follow_up() */
    struct event *status_now, *status_later;
    LIST_HEAD(, leftover) leftovers;
    struct waiting_request *waiting; /* for the start to be over */
    size_t waiting_count;
};

static inline bool session_is_isolated(const struct session *session)
{
    return session->runtime->can & CAN_ISOLATE;
}

/* It runs on another machine, and this supervisor stands for it here. */
static inline bool session_is_deputy(const struct session *session)
{
    return session->record.options.machine;
}

/* It runs here for another machine. */
static inline bool session_is_hosted(const struct session *session)
{
    return session->record.inside;
}

/* A builder gets nothing of the user's that an agent would: no variables, shares, gates or published ports.
 */
static inline bool session_is_builder(const struct session *session)
{
    return session->record.options.build.kind != BUILD_NONE;
}

/* The sandboxes of an MCP server and of a renewal count as builders, but build nothing. */
static inline bool session_builds_nothing(const struct session *session)
{
    return session->record.options.build.kind >= BUILD_SERVER;
}

/* A builder of an image needs the project's files. The other builders do not. */
static inline bool session_has_files(const struct session *session)
{
    return !session_is_builder(session) || session->record.options.build.kind == BUILD_IMAGE;
}

static inline bool session_has_root(const struct session *session)
{
    return session->powers.sudo || session->powers.docker ||
           (session_is_builder(session) && !session_builds_nothing(session));
}

static inline const struct strings *session_packages(const struct session *session)
{
    static const struct strings none;
    return session_is_isolated(session) && !session_is_builder(session) ? &session->config->session.packages
                                                                        : &none;
}

/* session.c */

/* Once the current handler has returned, life.c lets each feature act on what has happened. */
void session_follow_up(struct session *session);
/* The status has changed. Subscribers hear in this turn of the loop, or with _lazily within 250 ms. */
void session_changed(struct session *session);
void session_changed_lazily(struct session *session);
/* A sentence for the user: on the standard error of a `weir run` that is still there, and in dashboards. */
void session_tell(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);
/* What a slow start or end is doing, or NULL. Clients show it after half a second. */
void session_progress(struct session *session, const char *text);

/* Each ends the session, keeping its work. Stopping gives the command a moment to end by itself; failing does
 * not, and makes `weir run` exit with 125. */
void session_stop(struct session *session);
void session_fail(struct session *session, const struct error *why);

/* Continues the helpers, in case a signal has stopped one. */
void session_wake_helpers(void);
/* Takes over a process that is about to exit, and kills it if it does not. */
void session_reap(struct session *session, struct process *process);
/* Takes over a descriptor that is slow to close, as inotify's are, until the clients have been let go. */
void session_close_last(struct session *session, int fd);
void session_clear_leftovers(struct session *session); /* waits for both */

/* log.c */

int session_log_open(struct session *session, struct error *err);
/* Opening logs this, but for a deputy, which must first learn its machine's key. */
int session_log_start(struct session *session, const char *machine_key, struct error *err);
int session_log_close(struct session *session, struct error *err);
/* Writes an event to the log. When that fails it returns -1: what the event allows must then not happen. */
int session_log(struct session *session, struct outgoing event);
int session_log_entry(struct session *session, const struct doc *entry); /* one that a helper has encoded */
/* Why the log cannot be written, from a failure until there is room again; otherwise NULL. */
const char *session_log_problem(const struct session *session);
/* Takes the oldest event that the features have not yet heard of. */
bool session_take_event(struct session *session, struct message *out);

#endif
