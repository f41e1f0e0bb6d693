#include "terminal.h"

#include "../attention/attention.h"
#include "../container/container.h"
#include "../network/network.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FINISH_MS = 5000, SEND_MS = 28 * 1000 };

struct terminal {
    struct process helper;
    struct channel *channel;
    struct turn_status status;
    int master; /* kept, so that the helper's death is no hang-up that passes for the command's own end */
    bool has_program; /* and not its set-up */
};

static void take_turn(struct session *session, const struct turn *turn)
{
    struct turn_status *status = &session->terminal->status;
    bool changes = turn->activity != status->turn.activity,
         needs_more = turn->activity == ACTIVITY_BLOCKED && !str_equal(turn->message, status->turn.message);
    free(status->turn.message);
    status->turn = *turn;
    status->turn.message = turn->message ? str_format("%.*s", TURN_MESSAGE_MAX_BYTES, turn->message) : NULL;
    if (changes) {
        status->since = clock_unix_ms();
        status->unseen = turn->notable && !session->watched;
    }
    session_changed_lazily(session);
    if ((changes || needs_more) && session->phase != PHASE_ENDING)
        attention_hear_turn(session, &status->turn);
}

static void on_message(void *owner, struct message *message)
{
    struct session *session = owner;
    struct terminal *terminal = session->terminal;
    const struct turn *turn = BODY_IF(message, term_report_turn);
    if (message->kind == &term_report_output) {
        network_notice_activity(session);
    } else if (message->kind == &term_report_watched) {
        session->watched = BODY(message, term_report_watched)->value;
        terminal->status.unseen &= !session->watched;
        session_changed_lazily(session);
    } else if (turn && turn->activity != ACTIVITY_ENDED && terminal->has_program) {
        take_turn(session, turn);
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
    *session->terminal = (struct terminal){helper,
                                           channel_open(session->loop, socket, &handlers, session),
                                           {.since = clock_unix_ms()},
                                           .master = -1};
    channel_send(session->terminal->channel,
                 MESSAGE(term_order_size, session->extent.rows, session->extent.columns));

    /* The program talks to weir's emulator, whatever the user's own terminal is. */
    container_setenv(session, "TERM", "xterm-256color");
    container_setenv(session, "COLORTERM", "truecolor");
    return 0;
}

void terminal_connect(struct session *session, int master, const struct term_program *program)
{
    session->terminal->has_program = program;
    if (program)
        channel_send(session->terminal->channel, MESSAGE_OF(term_order_program, program));
    channel_send(session->terminal->channel, with_fd(MESSAGE(term_order_pty), &master));
    fd_close(&session->terminal->master);
    session->terminal->master = master;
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

    if (save_screen(session, &err) < 0)
        session_tell(session, "the last screen was not saved: %s", err.message);
    session->terminal->status.unseen = session->ends_unseen;
}

void terminal_release(struct session *session)
{
    if (!session->terminal)
        return;
    channel_close(session->terminal->channel);
    fd_close(&session->terminal->master);
    session_reap(session, &session->terminal->helper);
    free(session->terminal->status.turn.message);
    free(TAKE(session->terminal));
}

void terminal_describe(const struct session *session, struct live_status *status)
{
    if (!session->terminal)
        return;
    status->turn = session->terminal->status;
    status->turn.turn.message = str_copy(status->turn.turn.message);
    enum activity activity = status->turn.turn.activity;
    status->output = activity == ACTIVITY_BLOCKED   ? OUTPUT_RANG
                     : activity == ACTIVITY_WORKING ? OUTPUT_PRINTING
                                                    : OUTPUT_QUIET;
}

static int check_has_one(const struct session *session, struct error *err)
{
    return session->terminal
               ? 0
               : error_coded(err, ENOTTY, "'%s' runs on pipes, and has no terminal", session->record.name);
}

/* The client's keys and the helper's frames then pass the supervisor by. */
int terminal_on_view(struct session *session, struct request *request, struct error *err)
{
    if (check_has_one(session, err) < 0)
        return -1;
    if (request->message->fd_count != 1)
        return error_set(err, "a request to view a terminal must bring a socket");
    channel_send(session->terminal->channel, with_fd(MESSAGE(term_order_viewer), &request->message->fds[0]));
    return 0;
}

/* A client's request that the helper answers. */
struct passed_on {
    struct session *session;
    struct caller caller;
    uint64_t bytes; /* of a follow-up */
};

static int pass_on(struct passed_on passed, struct outgoing order, int timeout_ms, call_done *done)
{
    struct passed_on *kept = NEW(struct passed_on);
    *kept = passed;
    channel_call(passed.session->terminal->channel, order, timeout_ms, done, kept);
    return REPLY_LATER;
}

static void on_sent(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    AUTO_FREE struct passed_on *passed = owner;
    if (!failure)
        session_log(passed->session, MESSAGE(event_send, passed->bytes));
    peer_answer(passed->session, passed->caller, MESSAGE(control_send_reply), failure);
}

int terminal_on_send(struct session *session, struct request *request, struct error *err)
{
    struct bytes text = buffer_bytes(&request->message->payload);
    if (check_has_one(session, err) < 0)
        return -1;
    if (session->frozen)
        return error_set(err, "it is frozen; `weir thaw %s` lets it go on", session->record.name);
    if (!session->terminal->has_program)
        return error_coded(err, EINPROGRESS, "its set-up is still running");
    return pass_on((struct passed_on){session, request->caller, text.length},
                   with_payload(MESSAGE(term_order_send), text), SEND_MS, on_sent);
}

static void on_screen(void *owner, struct message *reply, const struct error *failure)
{
    AUTO_FREE struct passed_on *passed = owner;
    peer_answer(
        passed->session, passed->caller,
        with_payload(MESSAGE(control_screen_reply), reply ? buffer_bytes(&reply->payload) : bytes_of("")),
        failure);
}

int terminal_on_screen(struct session *session, struct request *request, struct error *err)
{
    if (check_has_one(session, err) < 0)
        return -1;
    session->terminal->status.unseen = false;
    session_changed_lazily(session);
    return pass_on((struct passed_on){session, request->caller}, MESSAGE(term_order_screen), FINISH_MS,
                   on_screen);
}
