/* What a far session leaves besides its work: its log and its last screen.
 *
 * The far log is copied as it grows, and each line is checked against the pinned key. Its events are repeated
 * in the session's log here, among this machine's own. So one log tells all, with no connection, and nothing
 * in it about a land or a check is the far machine's word. */
#include "state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weir/term.h"

/* A machine that has lost the session starts a new log, so there may be several copies. */
int far_log_begin(struct session *session, bool is_new, struct error *err)
{
    struct deputy *deputy = session->deputy;
    for (unsigned n = 1;; n++) {
        AUTO_FREE char *next = str_format("%s/" SESSION_FAR_LOG_STEM "%u", session->record.dir, n);
        if (path_exists(AT_FDCWD, next))
            continue;
        AUTO_FREE char *last = str_format("%s/" SESSION_FAR_LOG_STEM "%u", session->record.dir, n - 1);
        return (deputy->log = audit_copy_open(is_new || n == 1 ? next : last, deputy->greeting.key, err))
                   ? 0
                   : -1;
    }
}

static bool is_this_machines_to_say(const struct message_kind *kind)
{
    static const struct message_kind *const own[] = {
        &event_start,  &event_gate,    &event_rename, &event_stop,  &event_land,
        &event_undo,   &event_check,   &event_pushed, &event_fork,  &event_sync,
        &event_rewind, &event_discard, &event_mode,   &event_trust, &any_error};
    for (size_t i = 0; i < ARRAY_LENGTH(own); i++)
        if (own[i] == kind)
            return true;
    return false;
}

static void repeat(struct session *session, const struct doc *far)
{
    AUTO_MESSAGE struct message event = {.body = doc_copy(far)};
    if (message_decode(&event, &log_events, NULL, &(struct error){0}) < 0 || !event.kind ||
        is_this_machines_to_say(event.kind))
        return;
    AUTO_DOC struct doc *entry = message_encode(&log_events, message_again(&event));
    const char *key = event.kind->shape == decision_event_shape ? "question" : "id",
               *far_id = doc_string(entry, key, NULL), *time = doc_string(far, "time", "");
    if (far_id)
        doc_set_string(entry, key, question_number(session, far_id));
    if (strlen(time) == strlen(time_label(0).text) && !time[strspn(time, "0123456789-:.TZ")])
        doc_set_string(entry, "time", time);
    doc_set_int(entry, AUDIT_FAR_KEY, doc_int(far, "seq", 0));
    session_log_entry(session, entry);
    session->deputy->logged_exit |= event.kind == &event_exit;
}

static void refuse(struct session *session, const char *why)
{
    AUTO_FREE char *text = str_format("the log of %s is no longer copied: %s", session->deputy->machine, why);
    session->deputy->log_is_refused = true;
    decider_alert(session->decider, "far-log", text);
    session_tell(session, "%s", text);
    session_log(session, MESSAGE(event_failure, text));
}

static void on_lines(void *owner, const struct message *message)
{
    struct session *session = owner;
    struct deputy *deputy = session->deputy;
    struct bytes rest =
        message->kind == &service_says_entries ? buffer_bytes(&message->payload) : (struct bytes){0};
    for (const uint8_t *end;
         !deputy->log_is_refused && rest.length && (end = memchr(rest.data, '\n', rest.length));) {
        struct error err = {.message = "it has outgrown [audit] max_size"};
        const struct bytes line = {rest.data, (size_t)(end - rest.data)};
        bool has_room =
            audit_copy_size(deputy->log) / 2 < (session->config->audit.max_size ?: AUDIT_DEFAULT_MAX_BYTES);
        AUTO_DOC struct doc *entry = has_room ? audit_copy_add(deputy->log, line, &err) : NULL;
        if (entry)
            repeat(session, entry);
        else
            refuse(session, err.message);
        rest = bytes_from(rest, line.length + 1);
    }
}

static void on_log_read(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct session *session = owner;
    session->deputy->log_is_whole = !failure || failure->code != EPIPE;
    channel_close(TAKE(session->deputy->log_reading));
}

static const struct channel_handlers service_handlers = {.protocol = &service_reports};

void far_log_follow(struct session *session)
{
    struct deputy *deputy = session->deputy;
    struct error err;
    if (deputy->log_reading || deputy->log_is_refused || !deputy->joined)
        return;
    if (!deputy->log && far_log_begin(session, false, &err) < 0) {
        refuse(session, err.message);
        return;
    }
    const struct log_request request = {
        {.session = session->record.id}, -1, audit_copy_size(deputy->log), .follow = true, .stored = true};
    deputy->log_is_whole = false;
    if ((deputy->log_reading = remote_open(session, NULL, &service_handlers, session, &err)))
        call_listen(
            channel_call(deputy->log_reading, MESSAGE_OF(service_log, &request), -1, on_log_read, session),
            on_lines);
}

static void on_screen(void *owner, struct message *reply, UNUSED const struct error *failure)
{
    struct session *session = owner;
    struct error err;
    if (reply && reply->payload.length && reply->payload.length <= TERM_SAVED_MAX_BYTES &&
        file_replace(session->dir, TERM_SAVED_FILE, buffer_bytes(&reply->payload), 0600, DURABLE_ACROSS_KILL,
                     &err) < 0)
        session_tell(session, "the last screen was not saved: %s", err.message);
    channel_close(TAKE(session->deputy->screen_reading));
}

void deputy_ask_for_the_rest(struct session *session)
{
    struct deputy *deputy = session->deputy;
    if (!deputy->ended)
        return;
    if (!deputy->log_is_whole)
        far_log_follow(session);
    if (session->on_terminal &&
        (deputy->screen_reading = remote_open(session, NULL, &service_handlers, session, &(struct error){0})))
        channel_call(deputy->screen_reading, MESSAGE(host_screen, .session = session->record.id), -1,
                     on_screen, session);
}

static void on_impatient(UNUSED evutil_socket_t fd, UNUSED short what, void *late)
{
    *(bool *)late = true;
}

void deputy_await_the_rest(struct session *session)
{
    enum { PATIENCE_MS = 60 * 1000 };
    struct deputy *deputy = session->deputy;
    bool late = false;
    if (deputy->ended && !deputy->joined && !deputy->log_is_whole &&
        remote_reconnect(session, &(struct error){0}) == 0)
        deputy_ask_for_the_rest(session);
    struct event *patience = evtimer_new(session->loop, on_impatient, &late);
    timer_start(patience, PATIENCE_MS);
    while (deputy->ended && (deputy->log_reading || deputy->screen_reading) && !late)
        event_base_loop(session->loop, EVLOOP_ONCE);
    event_free(patience);
    if (!deputy->logged_exit && session->failure)
        session_log(session, MESSAGE(event_failure, session->failure->message));
    if (!deputy->logged_exit)
        session_log(session, MESSAGE(event_exit, session->record.exit));
}
