/* The supervisor's core, as its own files see it. Parts use session.h. */
#ifndef WEIR_SUPERVISOR_CORE_H
#define WEIR_SUPERVISOR_CORE_H

#include <event2/event.h>

#include "runtime.h"
#include "session.h"
#include "weir/audit.h"

enum {
    STATUS_WEIR_FAILED = 125,
    STREAM_COUNT = 3,
    DEFAULT_ROWS = 24,
    DEFAULT_COLUMNS = 80,
    EXTENT_MAX = 1000
};

/* A terminal's rows or columns, as a request gives them. */
static inline int terminal_extent(const struct doc *request, const char *key, int fallback)
{
    int64_t extent = doc_int(request, key, 0);
    return extent < 1 ? fallback : extent > EXTENT_MAX ? EXTENT_MAX : (int)extent;
}

struct peer {
    struct session *session;
    struct channel *channel;
    struct peer *next;
    bool subscribed;
    bool missed_status;           /* it was too far behind to be sent the last one */
    bool awaits_end;              /* it started or stopped the session */
    struct runtime_process *exec; /* the command that it started, while that runs */
};

struct core {
    const struct part *parts[PART_COUNT]; /* those that have begun, by rank */
    int lock;
    struct audit *log;
    bool log_failed;

    int socket_dir, listener;
    struct event *accepting;
    struct peer *peers;
    size_t peer_count;
    struct peer *starter; /* until it leaves */

    struct event *status_now, *status_later;

    int streams[STREAM_COUNT];       /* for the command, until it has them */
    struct runtime_process *command; /* or the set-up, while it runs */
    struct event *stopping;
    size_t stop_step;
    int status;            /* the command's, or EXIT_UNKNOWN */
    struct error *failure; /* the first, if weir failed */

    struct process *ending; /* helpers */
    int *closing;
    size_t ending_count, closing_count;
};

/* identity.c: which session this is. Fills in the record, the configuration and the command from a "start"
 * message, and takes the lock. */
int identity_establish(struct session *session, const struct doc *request, struct error *err);
int identity_rename(struct session *session, struct request *request, struct error *err);

/* leftovers.c: what no client need wait for. Also empties the project's trash. */
void leftovers_clear(struct session *session);

/* parts.c */
int parts_begin(struct session *session, struct error *err);
int parts_prepare(struct session *session, struct error *err);
int parts_ready(struct session *session, struct error *err);
void parts_release(struct session *session);
const struct request_handler *parts_find_handler(const struct session *session, const char *type);

/* Calls a hook of each part that has begun and has it. */
#define PARTS_CALL(session, hook, ...)                                            \
    for (size_t rank_ = 0; rank_ < PART_COUNT; rank_++)                           \
        if ((session)->core->parts[rank_] && (session)->core->parts[rank_]->hook) \
    (session)->core->parts[rank_]->hook(session, ##__VA_ARGS__)

/* peers.c */
struct peer *peer_add(struct session *session, int socket);
int peers_listen(struct session *session, struct error *err);
void peers_stop_listening(struct session *session);
void peers_dismiss(struct session *session, const struct doc *last_word);

/* news.c */
void news_open(struct session *session);
void news_close(struct session *session);
void news_describe(struct session *session); /* brings record.status up to date */
void news_fill_status(const struct session *session, struct doc *message);
void news_send_status(struct peer *peer);

/* command.c: the session's own command, and the end that follows it */
int command_launch(struct session *session, struct error *err);
void command_release(struct session *session);

/* exec.c: further commands */
int exec_start(struct session *session, struct request *request, struct error *err);
int exec_signal(struct session *session, struct request *request, struct error *err);
void exec_hang_up(struct peer *peer);

/* lifecycle.c: all of it, from the "start" message on `socket` to the last word. */
void lifecycle_run(int socket, struct message *start);

#endif
