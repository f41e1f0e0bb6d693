/* How a deputy's session stands, and how it is stopped. */
#include "state.h"

#include <errno.h>
#include <stdlib.h>

#include "../agent/agent.h"
#include "../work/work.h"
#include "weir/sys/watcher.h"
#include "weir/work.h"

/* A land changes the state of the work, and tells no supervisor. */
static void on_work_changed(evutil_socket_t fd, UNUSED short what, void *session)
{
    watcher_read(fd, NULL, NULL);
    work_read_summary(session);
}

static void watch_work(struct session *session)
{
    struct error ignored;
    AUTO_FREE char *tree = work_tree_path(session->record.dir), *folder = path_parent(tree);
    AUTO_FD int watcher = watcher_open(&ignored);
    if (watcher < 0 || watcher_add(watcher, folder, IN_MOVED_TO, &ignored) < 0)
        return;
    session->deputy->work_changes =
        event_new(session->loop, fd_take(&watcher), EV_READ | EV_PERSIST, on_work_changed, session);
    event_add(session->deputy->work_changes, NULL);
}

/* Whoever has the pipes of a session, or waits for its start, has lost it with the connection. */
static void let_starter_go(struct session *session)
{
    struct error err;
    if (!peer_is_there(session, STARTER) || (session->announced && session->on_terminal))
        return;
    error_format_set(
        &err, "%s; `weir ls` shows what has become of %s once the machine is back, and its work is kept",
        session->deputy->problem, session->record.name);
    peer_send(session, (struct caller){STARTER}, FAILURE(&err));
    peer_set_interests(session, STARTER, 0);
    session->announced = session->starter_let_go = true;
}

void deputy_follow_up(struct session *session, bool policy_changed)
{
    struct deputy *deputy = session->deputy;
    if (!deputy->follows || deputy->ended)
        return;
    if (!deputy->joined && !session->starter_let_go)
        let_starter_go(session);
    if (!deputy->work_changes && deputy->started)
        watch_work(session);
    if (policy_changed)
        gates_follow_config(session);
    far_ports_follow(session);
    lending_follow_up(session, policy_changed);
    if (session->stopping && deputy->far && !deputy->stop_sent)
        remote_tell(session, MESSAGE(control_stop));
    deputy->stop_sent = session->stopping && deputy->far;
}

void deputy_hear(struct session *session, const struct message *event)
{
    if (event->kind == &event_rename)
        remote_tell(session, MESSAGE(control_rename, session->record.name));
    if (event->kind == &event_answer || event->kind == &event_revoke)
        remote_ask_rules(session);
}

void deputy_describe(struct session *session, struct live_status *status)
{
    const struct deputy *deputy = session->deputy;
    struct live_status own = *status;
    COPY(live_status, &deputy->live, status);
    for (size_t i = 0; i < own.inbox.alert_count; i++) {
        *ARRAY_PUSH(status->inbox.alerts, status->inbox.alert_count) = own.inbox.alerts[i];
        own.inbox.alerts[i] = (struct alert){0};
    }
    status->inbox.untrusted = own.inbox.untrusted;
    status->pending = status->inbox.question_count;
    status->work = own.work;
    str_replace(&status->agent.profile, own.agent.profile);
    str_replace(&status->exit_summary, own.exit_summary);
    str_replace(&status->link_problem, deputy->follows && !deputy->ended ? deputy->problem : NULL);
    str_replace(&status->waits_for, own.waits_for ?: deputy->live.waits_for);
    if (own.log_problem)
        str_replace(&status->log_problem, own.log_problem);
    if (own.gates.count)
        strings_copy(&status->gates, &own.gates);
    far_ports_correct(session, &status->network);
    RELEASE(live_status, &own);
}

void deputy_report(const struct session *session, struct session_report *report)
{
    report->frozen = session->deputy->report.frozen;
    report->starting = session->deputy->report.starting;
    report->ending |= session->deputy->report.ending;
}

int deputy_on_dismiss(struct session *session, struct request *request, UNUSED struct error *err)
{
    decider_dismiss(session->decider, BODY(request->message, control_dismiss)->kind);
    return session->deputy->joined ? deputy_on_passing(session, request, err) : 0;
}

/* The wish is kept in a file, since this machine may restart before the other is back. */
int deputy_on_stop(struct session *session, struct request *request, struct error *err)
{
    bool is_cut_off = session->deputy->follows && !session->deputy->ended && remote_check(session, err) < 0;
    if (session->deputy->follows && !session->deputy->ended)
        file_replace(session->dir, STOP_WISH_FILE, bytes_of(""), 0600, DURABLE_ACROSS_KILL,
                     &(struct error){0});
    session_stop(session);
    if (is_cut_off)
        return error_wrap(err, "%s will stop once its machine is back", session->record.name);
    if (request->caller.peer != STARTER)
        peer_set_interests(session, request->caller.peer, WANTS_PROGRESS | WANTS_END);
    return 0;
}

int deputy_on_abandon(struct session *session, struct request *request, UNUSED struct error *err)
{
    peer_set_interests(session, request->caller.peer, WANTS_END);
    session->stopping = session->over = session->abandoned = true;
    return 0;
}

/* A pod goes with each run, and its volume with the session. Nobody waits for either. */
void deputy_clear_machine(struct session *session)
{
    static const struct channel_handlers handlers = {.protocol = &service_reports};
    const struct machine_place place = machine_place_of(&session->record);
    const struct machine_config *machine = config_machine(session->config, place.machine, &(struct error){0});
    struct error err;
    if (machine && machine->kubernetes) {
        if (machine_remove_pod(&place, session->keeps_work ? POD_ALONE : POD_AND_VOLUME, false, &err) < 0)
            session_tell(session, "its pod is still there, and `weir rm %s` removes it: %s",
                         session->record.name, err.message);
    } else if (!session->keeps_work) {
        channel_close(remote_open(session, &MESSAGE(host_clear, {.session = session->record.id}), &handlers,
                                  NULL, &err));
    }
}
