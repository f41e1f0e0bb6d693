/* The session's log. An event is written at once, and the features hear of it after the current handler. */
#include "peers.h"
#include "weir/audit.h"

#include <stdlib.h>

enum { RETRY_MS = 1000 };

struct unheard {
    STAILQ_ENTRY(unheard) link;
    struct doc *entry;
};

struct session_log {
    struct audit *audit;
    STAILQ_HEAD(, unheard) unheard;
    char *problem;
    struct event *retry;
};

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct session *session = owner;
    struct session_log *log = session->log;
    if (!audit_has_room(log->audit, session->config->audit.max_size)) {
        timer_start(log->retry, RETRY_MS);
        return;
    }
    free(TAKE(log->problem));
    session_tell(session, "the audit log can be written again");
    session_changed(session);
    session_follow_up(session);
}

static void note_problem(struct session *session, const struct error *why)
{
    struct session_log *log = session->log;
    if (log->problem)
        return;
    log->problem = str_format("the audit log cannot be written%s: %s",
                              session_is_isolated(session) ? ", so the network is closed" : "", why->message);
    session_tell(session, "%s", log->problem);
    session_changed(session);
    timer_start(log->retry, RETRY_MS);
}

/* Takes over `entry`. */
static int append(struct session *session, struct doc *entry)
{
    AUTO_DOC struct doc *owned = entry;
    struct error err;
    if (!session->log)
        return -1;
    session_follow_up(session);
    if (audit_append(session->log->audit, entry, &err) < 0) {
        note_problem(session, &err);
        return -1;
    }
    peers_tell(session, WANTS_STATUS, MESSAGE(session_says_event, entry));
    struct unheard *unheard = NEW(struct unheard);
    unheard->entry = TAKE(owned);
    STAILQ_INSERT_TAIL(&session->log->unheard, unheard, link);
    return 0;
}

int session_log(struct session *session, struct outgoing event)
{
    return append(session, message_encode(&log_events, event));
}

int session_log_entry(struct session *session, const struct doc *entry)
{
    return append(session, doc_copy(entry));
}

const char *session_log_problem(const struct session *session)
{
    return session->log ? session->log->problem : NULL;
}

bool session_take_event(struct session *session, struct message *out)
{
    AUTO_FREE struct unheard *unheard = session->log ? STAILQ_FIRST(&session->log->unheard) : NULL;
    if (!unheard)
        return false;
    STAILQ_REMOVE_HEAD(&session->log->unheard, link);
    *out = (struct message){.body = unheard->entry};
    /* What a newer writer has logged may be of no kind that is known here. */
    message_decode(out, &log_events, NULL, &(struct error){0});
    return true;
}

int session_log_open(struct session *session, struct error *err)
{
    const struct record *record = &session->record;
    AUTO_FREE char *state = path_state();
    const struct audit_options options = {record->dir, state, record->name, session->config->audit.max_size,
                                          session->config->audit.syslog};
    struct audit *audit;
    if (audit_open(&options, &audit, err) < 0)
        return error_wrap(err, "starting the audit log");
    struct session_log *log = session->log = NEW(struct session_log);
    *log = (struct session_log){audit, .retry = evtimer_new(session->loop, on_retry, session)};
    STAILQ_INIT(&log->unheard);
    return session_is_deputy(session) ? 0 : session_log_start(session, NULL, err);
}

int session_log_start(struct session *session, const char *machine_key, struct error *err)
{
    const struct record *record = &session->record;
    const char *runtime =
        session_is_isolated(session) ? runtime_label(record->runtime, record->emulated) : NULL;
    if (session_log(session, MESSAGE(event_start, record->name, record_inside(record),
                                     mode_name(record->mode), session->command, runtime, record->image,
                                     session->resumed, record->options.machine, machine_key)) < 0)
        return error_set(err, "%s", session->log->problem);
    return 0;
}

int session_log_close(struct session *session, struct error *err)
{
    for (struct message event; session_take_event(session, &event);)
        message_release(&event);
    AUTO_FREE struct session_log *log = TAKE(session->log);
    if (!log)
        return 0;
    event_free(log->retry);
    free(log->problem);
    return audit_close(log->audit, err);
}
