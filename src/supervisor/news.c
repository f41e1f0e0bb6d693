/* What the session tells its log, its clients and its own parts. */
#include "core.h"

/* A client that is this far behind misses events and notices, and gets one status when it has caught up. */
enum { BACKLOG_MAX_BYTES = 1 << 20 };

static const struct timeval lazy_delay = {.tv_usec = 250000};

static bool keeps_up(const struct peer *peer)
{
    return channel_backlog(peer->channel) < BACKLOG_MAX_BYTES;
}

void news_describe(struct session *session)
{
    struct doc *status = doc_object();
    PARTS_CALL(session, describe, status);
    doc_free(session->record.status);
    session->record.status = status;
}

void news_fill_status(const struct session *session, struct doc *message)
{
    doc_set(message, "record", record_encode(&session->record));
    doc_set_bool(message, "frozen", session->frozen);
    doc_set_bool(message, "starting", !session->command_started);
    doc_set_string(message, "release", WEIR_VERSION);
}

void news_send_status(struct peer *peer)
{
    peer->missed_status = !keeps_up(peer);
    if (peer->missed_status)
        return;
    AUTO_DOC struct doc *message = doc_message("status");
    news_fill_status(peer->session, message);
    channel_send_doc(peer->channel, message, NULL);
}

static void on_status_due(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct session *session = argument;
    event_del(session->core->status_later);
    news_describe(session);
    for (struct peer *peer = session->core->peers; peer; peer = peer->next)
        if (peer->subscribed)
            news_send_status(peer);
}

void news_open(struct session *session)
{
    session->core->status_now = evtimer_new(session->loop, on_status_due, session);
    session->core->status_later = evtimer_new(session->loop, on_status_due, session);
}

void news_close(struct session *session)
{
    event_free(session->core->status_now);
    event_free(session->core->status_later);
}

void session_changed(struct session *session)
{
    if (session_dashboard_count(session))
        event_active(session->core->status_now, EV_TIMEOUT, 0);
}

void session_changed_lazily(struct session *session)
{
    if (session_dashboard_count(session) && !evtimer_pending(session->core->status_later, NULL))
        evtimer_add(session->core->status_later, &lazy_delay);
}

static void spread_event(struct session *session, const struct doc *event)
{
    if (session_dashboard_count(session)) {
        AUTO_DOC struct doc *message = doc_message("event");
        doc_set(message, "event", doc_copy(event));
        for (struct peer *peer = session->core->peers; peer; peer = peer->next)
            if (peer->subscribed && keeps_up(peer))
                channel_send_doc(peer->channel, message, NULL);
    }
    PARTS_CALL(session, observe, event);
}

int session_record(struct session *session, const struct doc *event)
{
    struct core *core = session->core;
    struct error err = {.message = "it is closed"};
    if (core->log && audit_append(core->log, event, &err) == 0) {
        spread_event(session, event);
        return 0;
    }
    if (core->log && !core->log_failed) {
        core->log_failed = true;
        session_tell(session, "the audit log cannot be written%s: %s",
                     session->record.mode == MODE_SANDBOXED ? ", so the network is closed" : "", err.message);
        AUTO_DOC struct doc *failure = doc_event("log_failure");
        doc_set_string(failure, "reason", err.message);
        spread_event(session, failure);
    }
    return -1;
}

static struct doc *text_message(const char *type, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
static struct doc *text_message(const char *type, const char *format, va_list arguments)
{
    AUTO_FREE char *text = str_vformat(format, arguments);
    struct doc *message = doc_message(type);
    doc_set_string(message, "text", text);
    return message;
}

void session_tell(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_DOC struct doc *message = text_message("notice", format, arguments);
    va_end(arguments);
    for (struct peer *peer = session->core->peers; peer; peer = peer->next)
        if ((peer->subscribed || peer == session->core->starter) && keeps_up(peer))
            channel_send_doc(peer->channel, message, NULL);
}

void session_progress(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_DOC struct doc *message = text_message("progress", format, arguments);
    va_end(arguments);
    struct peer *starter = session->core->starter;
    if (starter && session->phase == SESSION_STARTING && channel_flush(starter->channel, 0) == 0)
        channel_send_doc(starter->channel, message, NULL);
}

bool session_start_is_abandoned(const struct session *session)
{
    return session->phase == SESSION_STARTING && channel_peer_has_left(session->core->starter->channel);
}

void session_replace_config(struct session *session, struct config *config)
{
    if (config != session->config)
        config_free(session->config);
    session->config = config;
    PARTS_CALL(session, config_changed);
}

int session_save(struct session *session, struct error *err)
{
    return record_save(&session->record, err);
}
