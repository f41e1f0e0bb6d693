/* A supervisor runs one session. The core owns its record, its clients and the order of its life; each
 * feature is a part, which the core calls through the hooks below. */
#ifndef WEIR_SUPERVISOR_SESSION_H
#define WEIR_SUPERVISOR_SESSION_H

#include "weir/channel.h"
#include "weir/config.h"
#include "weir/store.h"
#include "weir/sys.h"

enum session_phase { SESSION_STARTING, SESSION_RUNNING, SESSION_ENDING };

/* Where the command's standard streams lead. */
enum session_streams { STREAMS_TERMINAL, STREAMS_PIPES };

struct session {
    struct event_base *loop;
    struct record record;  /* parts fill in branch, worktree and image; the core saves it */
    struct config *config; /* replaced on reload: keep no pointer into it across turns of the loop */
    int dir;               /* the session's folder */
    enum session_phase phase;
    enum session_streams streams;
    int rows, columns;      /* of the terminal, at the start */
    struct strings command; /* what this run starts; a part may change it up to `ready` */
    bool resumed;           /* it has run before; record.worktree is NULL if it was cleaned up since */
    bool command_given;     /* `weir resume` named a command for this run */
    bool command_started;
    bool frozen;

    /* Whether the session stays listed when it ends. True unless the work part, in `finish`, has found
     * nothing to keep and cleaned up. */
    bool keeps_work;
    char *farewell; /* set in `finish`: what changed and how to land it */

    /* Each part's own state. */
    struct rules *rules;
    struct work *work;
    struct image_part *image;
    struct agent_part *agent;
    struct gates *gates;
    struct tripwires *tripwires;
    struct terminal *terminal;
    struct runtime *runtime;
    struct network *network;
    struct verify *verify;
    struct attention *attention;

    struct core *core;
};

/* A connected client. */
struct peer;

/* One request. A handler answers by filling in `reply` and returning 0, or returns -1 with `err`.
 * To answer later, or with an attachment, it returns REQUEST_DEFERRED and then calls peer_reply(). */
struct request {
    struct peer *peer;
    struct message *message;
    struct doc *reply;
};

enum { REQUEST_DEFERRED = 1 };

struct request_handler {
    const char *type;
    int (*handle)(struct session *session, struct request *request, struct error *err);
};

/* The order in which the parts' hooks run. */
enum part_rank {
    PART_RULES,
    PART_WORK,
    PART_IMAGE,
    PART_AGENT,
    PART_GATES,
    PART_TRIPWIRES,
    PART_TERMINAL,
    PART_RUNTIME,
    PART_NETWORK,
    PART_VERIFY,
    PART_ATTENTION,
    PART_COUNT,
};

/* Every hook is optional. Each step of the start runs for all parts before the next step; the loop does
 * not run until they are through, so they may block. A failure stops the start. */
struct part {
    enum part_rank rank;
    bool sandboxed_only; /* left out, hooks and requests, in trusted mode */

    int (*begin)(struct session *session, struct error *err); /* start helpers, without waiting */
    int (*prepare)(struct session *session,
                   struct error *err);                        /* add mounts and variables; see work_await() */
    int (*ready)(struct session *session, struct error *err); /* the container is up, and runs nothing */
    void (*started)(struct session *session);                 /* the command has been started */

    /* Adds the part's key to the status that clients see, and that the record keeps at the end. */
    void (*describe)(const struct session *session, struct doc *status);
    void (*observe)(struct session *session, const struct doc *event);
    void (*config_changed)(struct session *session);
    void (*peer_left)(struct session *session, struct peer *peer);
    void (*renamed)(struct session *session, const char *old_name);

    /* At the end, for each part whose `begin` was called, even if it failed. Nothing runs inside any more
     * and the loop has stopped. `hang_up` tells helpers so, without waiting. `finish` may block, within a
     * deadline; `describe` follows it, and `release` comes last, in reverse order. */
    void (*hang_up)(struct session *session);
    void (*finish)(struct session *session);
    void (*release)(struct session *session);

    const struct request_handler *requests; /* up to one with no type */
};

/* Writes an event (doc_event()) to the audit log, then tells subscribers and each part's `observe`.
 * When the log cannot be written it returns -1: what the event allows must then not happen. The first
 * time, the parts observe a "log_failure" event instead. */
int session_record(struct session *session, const struct doc *event);

/* The status has changed. Subscribers hear in this turn of the loop, or with _lazily within 250 ms. */
void session_changed(struct session *session);
void session_changed_lazily(struct session *session);

/* Takes over `config`, which may be the current one, and calls each part's `config_changed`. */
void session_replace_config(struct session *session, struct config *config);

/* A sentence for the user: on the standard error of a `weir run` that is still there, and in dashboards. */
void session_tell(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);

/* What a slow start is doing. Sent at once, even from a blocking hook; clients show it after half a second.
 */
void session_progress(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether the client has given up on a start that is still under way. */
bool session_start_is_abandoned(const struct session *session);

/* Ends the session in a later turn of the loop, keeping its work. Stopping gives the command a moment to
 * end by itself; failing does not, and makes `weir run` exit with 125. */
void session_stop(struct session *session);
void session_fail(struct session *session, const struct error *why);

/* These take over a helper that is about to exit, or a descriptor that is slow to close (as inotify's are),
 * and wait for it only once the clients have been let go. */
void session_leave_ending(struct session *session, struct process *helper);
void session_leave_closing(struct session *session, int fd);

int session_save(struct session *session, struct error *err);
size_t session_dashboard_count(const struct session *session); /* the dashboards that watch it */

/* Answers a deferred request with `reply`, which may be any object. The peer is valid until `peer_left`. */
void peer_reply(struct peer *peer, struct doc *reply, const struct attachment *attachment);
void peer_reply_error(struct peer *peer, const struct error *err);

#endif
