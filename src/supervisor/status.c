/* The session's status, put together from each feature's part of it. */
#include "agent/agent.h"
#include "deputy/deputy.h"
#include "guard/guard.h"
#include "life.h"
#include "network/network.h"
#include "rules/rules.h"
#include "terminal/terminal.h"
#include "work/work.h"

void status_describe(struct session *session)
{
    struct live_status status = {
        .log_problem = session->phase == PHASE_ENDING ? NULL : str_copy(session_log_problem(session)),
        .waits_for = str_copy(session->waits_for),
        .exit_summary = str_copy(session->exit_summary),
        .has_shell = session->shell && session->phase != PHASE_ENDING,
    };
    rules_describe(session, &status);
    work_describe(session, &status);
    network_describe(session, &status);
    terminal_describe(session, &status);
    agent_describe(session, &status);
    gates_describe(session, &status);
    freeze_describe(session, &status);
    if (session->deputy)
        deputy_describe(session, &status);
    doc_free(session->record.status);
    session->record.status = ENCODE(live_status, &status);
    RELEASE(live_status, &status);
}

struct session_report status_report(const struct session *session)
{
    struct session_report report = {
        .record = session->record,
        .frozen = session->frozen && !freeze_is_under_way(session),
        .starting = !session->command_started,
        .ending = session->phase == PHASE_ENDING,
        .hello.release = WEIR_VERSION,
        .watched = session->watched,
        .project = session->record.project.root,
    };
    if (session->deputy)
        deputy_report(session, &report);
    return report;
}

void status_publish(struct session *session)
{
    event_del(session->status_later);
    status_describe(session);
    const struct session_report report = status_report(session);
    peers_tell(session, WANTS_STATUS, MESSAGE_OF(session_says_status, &report));
}

int status_on_status(struct session *session, struct request *request, UNUSED struct error *err)
{
    status_describe(session);
    struct session_report report = status_report(session);
    hello_of(&control_requests, &report.hello);
    peer_send(session, request->caller, MESSAGE_OF(control_status_reply, &report));
    RELEASE(hello, &report.hello);
    return REPLY_LATER;
}

int status_on_subscribe(struct session *session, struct request *request, UNUSED struct error *err)
{
    peer_set_interests(session, request->caller.peer, WANTS_STATUS | WANTS_NOTICES | WANTS_END);
    status_describe(session);
    const struct session_report report = status_report(session);
    peer_send(session, request->caller, MESSAGE_OF(session_says_status, &report));
    return 0;
}
