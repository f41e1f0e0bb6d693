/* The deputy's connection to the supervisor there: making it, hearing it, and making it again. */
#include "state.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "../agent/agent.h"
#include "../attention/attention.h"
#include "../work/work.h"
#include "weir/audit.h"

enum { FIRST_RETRY_MS = 100, SLOWEST_RETRY_MS = 5000 };

static void set_problem(struct session *session, const char *text)
{
    session->deputy->rejoining = false;
    str_replace(&session->deputy->problem, text);
    session_changed(session);
}

int remote_check(const struct session *session, struct error *err)
{
    const struct deputy *deputy = session->deputy;
    return deputy->joined
               ? 0
               : error_coded(err, EHOSTUNREACH, "%s", deputy->problem ?: "its machine cannot be reached");
}

struct channel *remote_open(struct session *session, const struct outgoing *first,
                            const struct channel_handlers *handlers, void *owner, struct error *err)
{
    int pair[2];
    if (remote_check(session, err) < 0 || socket_pair(pair, err) < 0)
        return NULL;
    AUTO_FD int theirs = pair[1];
    channel_send(session->deputy->link, with_fd(MESSAGE(link_connect), &theirs));
    struct channel *channel = channel_open(session->loop, pair[0], handlers, owner);
    if (first)
        channel_send(channel, *first);
    return channel;
}

static void on_told(void *session, UNUSED struct message *reply, const struct error *failure)
{
    if (failure && failure->code != EPIPE && failure->code != ESRCH)
        session_tell(session, "%s: %s", ((struct session *)session)->deputy->machine, failure->message);
}

void remote_tell(struct session *session, struct outgoing request)
{
    struct channel *far = session->deputy->far;
    if (far && request.kind->reply && session->deputy->heard)
        channel_call(far, request, -1, on_told, session);
    else if (far && !request.kind->reply)
        channel_send(far, request);
}

static void on_rules(void *owner, struct message *reply, UNUSED const struct error *failure)
{
    struct deputy *deputy = owner;
    deputy->rules_due--;
    if (!reply)
        return;
    RELEASE(session_rules, &deputy->rules);
    deputy->rules = TAKE_BODY(reply, control_rules_reply);
}

void remote_ask_rules(struct session *session)
{
    struct deputy *deputy = session->deputy;
    if (!deputy->heard || deputy->rules_due > 1)
        return;
    deputy->rules_due++;
    channel_call(deputy->far, MESSAGE(control_rules), -1, on_rules, deputy);
}

/* Losing it */

static void hang_up(struct session *session)
{
    struct deputy *deputy = session->deputy;
    deputy->joined = deputy->heard = deputy->stop_sent = false;
    passages_close(session);
    channel_close(TAKE(deputy->far));
    channel_close(TAKE(deputy->log_reading));
    channel_close(TAKE(deputy->screen_reading));
    channel_close(TAKE(deputy->link));
    RELEASE(greeting, &deputy->greeting);
}

static void lose(struct session *session, const char *why)
{
    struct deputy *deputy = session->deputy;
    AUTO_FREE char *text =
        why ? str_copy(why) : str_format("the connection to %s has dropped", deputy->machine);
    set_problem(session, text);
    hang_up(session);
    RELEASE(inbox, &deputy->live.inbox);
    session_follow_up(session);
    if (!deputy->follows || deputy->ended)
        return;
    timer_start(deputy->retry, deputy->retry_ms);
    deputy->retry_ms = deputy->retry_ms * 2 > SLOWEST_RETRY_MS ? SLOWEST_RETRY_MS : deputy->retry_ms * 2;
}

static void on_closed(void *owner, const struct error *why)
{
    struct session *session = owner;
    AUTO_FREE char *text =
        why ? str_format("%s has sent what weir cannot read: %s", session->deputy->machine, why->message)
            : NULL;
    lose(session, text);
}

/* What the supervisor there says. Of its record, only the status and how it runs are taken. */

static void take_status(struct session *session, const struct record *far)
{
    struct deputy *deputy = session->deputy;
    struct live_status live = {0};
    if (DECODE(live_status, far->status, &live, &(struct error){0}) < 0)
        return;
    session->record.runtime = far->runtime == RUNTIME_HOST ? session->record.runtime : far->runtime;
    session->record.emulated = far->emulated;
    str_replace(&session->record.image_digest, far->image_digest);
    far_questions_take(session, &live.inbox);
    free(TAKE(live.agent.login_url));
    if (*live.work.id.hex && !EQUAL(work_summary, &live.work, &deputy->live.work) &&
        (deputy->started || *deputy->live.work.id.hex))
        work_save_soon(session);
    if (live.turn.since != deputy->live.turn.since && !deputy->ended)
        attention_hear_turn(session, &live.turn.turn);
    if (!deputy->started)
        session_progress(session, live.waits_for);
    RELEASE(live_status, &deputy->live);
    deputy->live = live;
    session_changed(session);
}

static void hear_report(struct session *session, const struct session_report *report)
{
    struct deputy *deputy = session->deputy;
    deputy->report = (struct session_report){.frozen = report->frozen, report->starting, report->ending};
    deputy->retry_ms = FIRST_RETRY_MS;
    session->watched = report->watched;
    session->command_started |= !report->starting;
    free(TAKE(deputy->problem));
    take_status(session, &report->record);
    if (deputy->heard || !deputy->started)
        return;
    deputy->heard = true;
    remote_ask_rules(session);
    far_log_follow(session);
    if (!str_equal(report->record.name, session->record.name))
        channel_call(deputy->far, MESSAGE(control_rename, session->record.name), -1, NULL, NULL);
}

static void end(struct session *session, int status, const char *why)
{
    struct deputy *deputy = session->deputy;
    session->record.exit = status;
    if (why) {
        free(session->exit_summary);
        session->exit_summary = str_format("%s: %s", deputy->machine, why);
    }
    deputy->ended = session->over = true;
    deputy->heard = false;
    free(TAKE(deputy->problem));
    channel_close(TAKE(deputy->far));
}

static void hear_end(struct session *session, const struct last_word *last)
{
    session->deputy->ended = session->deputy->started = true;
    if (last->record)
        take_status(session, last->record);
    session->ends_unseen = session->deputy->live.turn.unseen && session->record.options.task;
    session->command_started = true;
    session->record.interrupted = !last->record || last->record->interrupted || !last->record->ended;
    int status = last->ending.status;
    end(session, status < 0 || status > UINT8_MAX ? 128 + SIGKILL : status, last->ending.exit_summary);
}

/* Of a start, or of a join to a session that the machine does not have. */
static void hear_failure(struct session *session, struct error *failure)
{
    if (session->deputy->started && failure->code != ENOENT) {
        lose(session, failure->message);
        return;
    }
    if (session->deputy->started)
        error_format_set(failure, "it does not have this session");
    error_format_wrap(failure, "%s", session->deputy->machine);
    free(TAKE(session->failure));
    session_fail(session, failure);
    session->record.interrupted = true;
    end(session, EXIT_WEIR_FAILED, NULL);
}

static void on_far(void *owner, struct message *message)
{
    struct session *session = owner;
    struct deputy *deputy = session->deputy;
    struct error failure;
    if (message->kind == &session_says_status) {
        hear_report(session, BODY(message, session_says_status));
    } else if (message->kind == &session_says_started && !deputy->started) {
        deputy->started = true;
        hear_report(session, BODY(message, session_says_started));
    } else if (message->kind == &session_says_launching && !deputy->started) {
        peer_send(session, (struct caller){STARTER}, MESSAGE(session_says_launching));
    } else if (message->kind == &session_says_notice) {
        session_tell(session, "%s: %s", deputy->machine, BODY(message, session_says_notice)->text);
    } else if (message->kind == &session_says_dial) {
        far_ports_dial(session, BODY(message, session_says_dial));
    } else if (message->kind == &session_says_rejected) {
        gates_rejected(session, BODY(message, session_says_rejected)->text);
    } else if (message->kind == &session_says_ended) {
        hear_end(session, BODY(message, session_says_ended));
    } else if (message_failure(message, &failure) < 0) {
        hear_failure(session, &failure);
    }
    session_follow_up(session);
}

static const struct channel_handlers far_handlers = {on_far, on_closed, .protocol = &control_reports};

static void subscribe(struct session *session)
{
    remote_tell(session, MESSAGE(control_subscribe));
    remote_tell(session, MESSAGE(control_carry));
}

int remote_start(struct session *session, const struct start_request *request, const int *streams,
                 struct error *err)
{
    struct deputy *deputy = session->deputy;
    if (!(deputy->far = remote_open(session, &MESSAGE(host_supervise), &far_handlers, session, err)))
        return -1;
    deputy->follows = true;
    unlinkat(session->dir, STOP_WISH_FILE, 0);
    channel_send(deputy->far, with_fds(MESSAGE_OF(control_start, request), streams, streams ? 3 : 0));
    subscribe(session);
    return 0;
}

/* Whatever has changed here meanwhile is sent again. */
static void attach(struct session *session)
{
    struct deputy *deputy = session->deputy;
    deputy->started = session->gates_changed = true;
    deputy->far = remote_open(session, &MESSAGE(host_join, .session = session->record.id), &far_handlers,
                              session, &(struct error){0});
    free(TAKE(deputy->policy));
    RELEASE(work_summary, &deputy->live.work);
    subscribe(session);
    session_follow_up(session);
}

/* Joining the link */

static void on_joined(void *owner, struct message *reply, const struct error *failure)
{
    struct session *session = owner;
    struct deputy *deputy = session->deputy;
    if (failure) {
        free(deputy->refusal);
        *(deputy->refusal = NEW(struct error)) = *failure;
        return;
    }
    deputy->greeting = TAKE_BODY(reply, link_join_reply);
    deputy->joined = true;
    if (deputy->follows && !deputy->ended)
        attach(session);
}

static void on_waiting(void *owner, const struct message *message)
{
    struct session *session = owner;
    const struct sentence *why = BODY_IF(message, link_says_progress);
    if (why && session->deputy->follows)
        set_problem(session, why->text);
    else if (why)
        session_progress(session, why->text);
}

static int join(struct session *session, bool patient, struct error *err)
{
    static const struct channel_handlers handlers = {.closed = on_closed, .protocol = &link_reports};
    const struct machine_place place = machine_place_of(&session->record);
    const struct link_joining joining = machine_joining(patient, !patient);
    int socket = machine_dial(&place, err);
    if (socket < 0)
        return -1;
    session->deputy->link = channel_open(session->loop, socket, &handlers, session);
    call_listen(channel_call(session->deputy->link, MESSAGE_OF(link_join, &joining), -1, on_joined, session),
                on_waiting);
    return 0;
}

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short what, void *session)
{
    struct error err;
    if (join(session, true, &err) < 0)
        lose(session, err.message);
}

/* A link that is just ending closes the socket with no word, so there is a second try. */
int remote_reconnect(struct session *session, struct error *err)
{
    struct deputy *deputy = session->deputy;
    event_del(deputy->retry);
    for (int try = 0; try < 2; try++) {
        hang_up(session);
        free(TAKE(deputy->refusal));
        if (join(session, false, err) < 0)
            return -1;
        while (!deputy->joined && !deputy->refusal && (!session->over || session->phase == PHASE_ENDING))
            event_base_loop(session->loop, EVLOOP_ONCE);
        if (!deputy->refusal || deputy->refusal->code != EPIPE)
            break;
    }
    if (deputy->joined) {
        free(TAKE(deputy->problem));
        return 0;
    }
    *err = deputy->refusal ? *deputy->refusal : (struct error){.message = "the start was interrupted"};
    hang_up(session);
    return -1;
}

void deputy_begin(struct session *session)
{
    struct deputy *deputy = session->deputy = NEW(struct deputy);
    deputy->machine = session->record.options.machine;
    deputy->retry = evtimer_new(session->loop, on_retry, session);
    deputy->retry_ms = FIRST_RETRY_MS;
    deputy->report.starting = true;
}

void deputy_rejoin(struct session *session)
{
    struct deputy *deputy = session->deputy;
    deputy->follows = deputy->started = deputy->rejoining = true;
    deputy->report.starting = false;
    session->stopping |= path_exists(session->dir, STOP_WISH_FILE);
    deputy->problem = str_format("connecting to %s", deputy->machine);
    DECODE(live_status, session->record.status, &deputy->live, &(struct error){0});
    RELEASE(inbox, &deputy->live.inbox);
}

void deputy_await_rejoin(struct session *session)
{
    struct deputy *deputy = session->deputy;
    timer_start(deputy->retry, 0);
    while (deputy->rejoining && deputy->problem && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
}

void deputy_release(struct session *session)
{
    struct deputy *deputy = session->deputy;
    if (!deputy)
        return;
    deputy->follows = false;
    hang_up(session);
    far_ports_close(deputy);
    far_questions_release(deputy);
    audit_copy_close(deputy->log);
    if (deputy->work_changes)
        session_close_last(session, event_get_fd(deputy->work_changes));
    struct event *events[] = {deputy->retry, deputy->tending, deputy->work_changes};
    for (size_t i = 0; i < ARRAY_LENGTH(events); i++)
        if (events[i])
            event_free(events[i]);
    RELEASE(live_status, &deputy->live);
    RELEASE(session_rules, &deputy->rules);
    free(deputy->refusal);
    free(deputy->problem);
    free(deputy->policy);
    free(TAKE(session->deputy));
}
