#include "terminal.h"

#include "../attention/attention.h"
#include "../container/container.h"
#include "../network/network.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { FINISH_MS = 5000 };

struct terminal {
    struct process helper;
    struct channel *channel;
    enum term_activity activity;
};

static void on_message(void *owner, struct message *message)
{
    struct session *session = owner;
    const struct term_activity_report *report = BODY_IF(message, term_report_activity);
    if (message->kind == &term_report_output) {
        network_notice_activity(session);
    } else if (message->kind == &term_report_watched) {
        session->watched = BODY(message, term_report_watched)->value;
    } else if (report && session->phase != PHASE_ENDING) {
        session->terminal->activity = report->state;
        session_changed_lazily(session);
        attention_activity(session, report->state, report->text);
    }
}

static void on_closed(void *owner, const struct error *why)
{
    struct session *session = owner;
    struct error err;
    error_format_set(&err, "the terminal helper %s%s", why ? "failed: " : "ended", why ? why->message : "");
    session->watched = false;
    session_fail(session, &err);
}

int terminal_begin(struct session *session, struct error *err)
{
    static const struct channel_handlers handlers = {on_message, on_closed, .protocol = &term_reports};
    if (session->resumed)
        unlinkat(session->dir, TERM_SAVED_FILE, 0);
    if (!session->on_terminal)
        return 0;
    struct process helper;
    int socket = helper_spawn("term", HELPER_BARE_ENVIRONMENT, &helper, err);
    if (socket < 0)
        return -1;
    session->terminal = NEW(struct terminal);
    *session->terminal = (struct terminal){helper, channel_open(session->loop, socket, &handlers, session)};
    channel_send(session->terminal->channel,
                 MESSAGE(term_order_size, session->extent.rows, session->extent.columns));

    /* The program talks to weir's emulator, whatever the user's own terminal is. */
    container_setenv(session, "TERM", "xterm-256color");
    container_setenv(session, "COLORTERM", "truecolor");
    return 0;
}

void terminal_connect(struct session *session, int master)
{
    channel_send(session->terminal->channel, with_fd(MESSAGE(term_order_pty), &master));
    close(master);
}

static int save_screen(struct session *session, struct error *err)
{
    AUTO_AWAITED struct awaited saved = {0};
    struct call *call =
        channel_call(session->terminal->channel, MESSAGE(term_order_finish), FINISH_MS, awaited_done, &saved);
    if (call_await(session->loop, call, &saved, NULL, err) < 0)
        return -1;
    if (saved.reply.payload.length > TERM_SAVED_MAX_BYTES)
        return error_set(err, "it is larger than %s", size_label(TERM_SAVED_MAX_BYTES).text);
    return file_replace(session->dir, TERM_SAVED_FILE, buffer_bytes(&saved.reply.payload), 0600,
                        DURABLE_ACROSS_KILL, err);
}

void terminal_finish(struct session *session)
{
    struct error err;
    if (!session->terminal)
        return;
    session->terminal->activity = TERM_IDLE;
    if (save_screen(session, &err) < 0)
        session_tell(session, "the last screen was not saved: %s", err.message);
}

void terminal_release(struct session *session)
{
    if (!session->terminal)
        return;
    channel_close(session->terminal->channel);
    session_reap(session, &session->terminal->helper);
    free(TAKE(session->terminal));
}

void terminal_describe(const struct session *session, struct live_status *status)
{
    static const enum activity activities[] = {
        [TERM_IDLE] = ACTIVITY_IDLE, [TERM_WORKING] = ACTIVITY_WORKING, [TERM_CALLING] = ACTIVITY_CALLING};
    if (session->terminal)
        status->activity = activities[session->terminal->activity];
}

/* The client's keys and the helper's frames then pass the supervisor by. */
int terminal_on_view(struct session *session, struct request *request, struct error *err)
{
    if (!session->terminal)
        return error_coded(err, ENOTTY, "'%s' runs on pipes, and has no terminal", session->record.name);
    if (request->message->fd_count != 1)
        return error_set(err, "a request to view a terminal must bring a socket");
    channel_send(session->terminal->channel, with_fd(MESSAGE(term_order_viewer), &request->message->fds[0]));
    return 0;
}
