/* Which feature serves each request of a client, and when. */
#include "command/command.h"
#include "deputy/deputy.h"
#include "guard/guard.h"
#include "hosted/hosted.h"
#include "life.h"
#include "network/network.h"
#include "rules/rules.h"
#include "terminal/terminal.h"
#include "work/work.h"

#include <errno.h>
#include <stdlib.h>

enum { WAITING_MAX = 256 };

struct waiting_request {
    struct caller caller;
    struct message message;
};

/* Any other request waits for the start to be over, and is refused once the end has begun. */
enum condition {
    WHILE_STARTING = 1 << 0,
    WHILE_ENDING = 1 << 1,
    ISOLATED_ONLY = 1 << 2,
    HOSTED_ONLY = 1 << 3,
    NEEDS_MACHINE = 1 << 4, /* it waits while a deputy rejoins, until it is known whether that works */
};

static int on_stop(struct session *session, struct request *request, UNUSED struct error *err)
{
    if (request->caller.peer != STARTER)
        peer_set_interests(session, request->caller.peer, WANTS_PROGRESS | WANTS_END);
    session_stop(session);
    return 0;
}

static const struct service {
    const struct message_kind *kind;
    request_handler *handle;
    unsigned conditions;
} services[] = {
    {&control_status, status_on_status, WHILE_STARTING | WHILE_ENDING},
    {&control_subscribe, status_on_subscribe, WHILE_STARTING | WHILE_ENDING},
    {&control_stop, on_stop, WHILE_STARTING | WHILE_ENDING},
    {&control_exec, exec_on_start},
    {&control_signal, exec_on_signal, WHILE_ENDING},
    {&control_resize, exec_on_resize, WHILE_ENDING},
    {&control_rename, identity_on_rename},
    {&control_freeze, freeze_on_freeze, WHILE_STARTING},
    {&control_thaw, freeze_on_thaw, WHILE_STARTING},
    {&control_hold, work_on_hold},
    {&control_let_go, work_on_let_go, WHILE_ENDING},
    {&control_view, terminal_on_view, WHILE_STARTING},
    {&control_shell, shell_on_view},
    {&control_send, terminal_on_send},
    {&control_screen, terminal_on_screen, WHILE_STARTING},
    {&control_network, network_on_report, WHILE_STARTING | ISOLATED_ONLY},
    {&control_forward, network_on_forward, ISOLATED_ONLY},
    {&control_unforward, network_on_unforward, ISOLATED_ONLY},
    {&control_answer, rules_on_answer, WHILE_STARTING},
    {&control_take_back, rules_on_take_back, WHILE_STARTING},
    {&control_add_rule, rules_on_add_rule, WHILE_STARTING},
    {&control_revoke, rules_on_revoke, WHILE_STARTING},
    {&control_rules, rules_on_list, WHILE_STARTING},
    {&control_open, rules_on_open, WHILE_STARTING},
    {&control_dismiss, rules_on_dismiss, WHILE_STARTING},
    {&control_reload, rules_on_reload, WHILE_STARTING},
    {&control_adopt, hosted_on_adopt, WHILE_STARTING | WHILE_ENDING | HOSTED_ONLY},
    {&control_policy, rules_on_policy, HOSTED_ONLY},
    {&control_gates, hosted_on_gates, HOSTED_ONLY},
    {&control_carry, network_on_carry, WHILE_STARTING | WHILE_ENDING | HOSTED_ONLY},
    {0},
};

static const struct service deputys_services[] = {
    {&control_status, status_on_status, WHILE_STARTING | WHILE_ENDING},
    {&control_subscribe, status_on_subscribe, WHILE_STARTING | WHILE_ENDING},
    {&control_stop, deputy_on_stop, NEEDS_MACHINE | WHILE_STARTING | WHILE_ENDING},
    {&control_abandon, deputy_on_abandon, WHILE_STARTING | WHILE_ENDING},
    {&control_rename, identity_on_rename},
    {&control_reload, rules_on_reload, WHILE_STARTING},
    {&control_rules, deputy_on_rules, WHILE_STARTING},
    {&control_answer, deputy_on_answer, NEEDS_MACHINE | WHILE_STARTING},
    {&control_take_back, deputy_on_take_back, NEEDS_MACHINE | WHILE_STARTING},
    {&control_dismiss, deputy_on_dismiss, NEEDS_MACHINE | WHILE_STARTING},
    {&control_forward, deputy_on_forward},
    {&control_unforward, deputy_on_forward},
    {&control_signal, deputy_on_passing, WHILE_ENDING},
    {&control_resize, deputy_on_passing, WHILE_ENDING},
    {&control_let_go, deputy_on_passing, WHILE_ENDING},
    {&control_exec, deputy_on_passing},
    {&control_freeze, deputy_on_passing},
    {&control_thaw, deputy_on_passing},
    {&control_hold, deputy_on_passing},
    {&control_view, deputy_on_passing},
    {&control_shell, deputy_on_passing},
    {&control_send, deputy_on_passing},
    {&control_screen, deputy_on_passing},
    {&control_network, deputy_on_passing},
    {&control_add_rule, deputy_on_passing},
    {&control_revoke, deputy_on_passing},
    {&control_open, deputy_on_passing},
    {0},
};

static int put_off(struct session *session, struct request *request, struct error *err)
{
    if (session->waiting_count == WAITING_MAX)
        return error_set(err, "%s is still starting", session->record.name);
    if (request->caller.call && !(session->deputy && session->announced)) {
        AUTO_FREE char *text = str_format("%s is still starting: %s", session->record.name, session->frozen ? "it is frozen" : session->waits_for ?: "wait a moment");
        peer_send(session, request->caller, MESSAGE(session_says_progress, text));
    }
    *ARRAY_PUSH(session->waiting, session->waiting_count) =
        (struct waiting_request){request->caller, *request->message};
    *request->message = (struct message){0};
    return REPLY_LATER;
}

static int serve(struct session *session, struct request *request, struct error *err)
{
    const char *name = session->record.name, *type = request->message->type;
    const struct service *service = session->deputy ? deputys_services : services;
    while (service->kind && service->kind != request->message->kind)
        service++;
    if (!service->kind || (service->conditions & HOSTED_ONLY && !session_is_hosted(session)))
        return error_coded(err, EOPNOTSUPP,
                           "%s runs weir " WEIR_VERSION ", which does not know the request '%s'; "
                           "`weir stop %s` and `weir resume %s` bring it to the installed release",
                           name, type, name, name);
    if (service->conditions & ISOLATED_ONLY && !session_is_isolated(session))
        return error_coded(err, EOPNOTSUPP, "%s is trusted, so it has no sandbox that '%s' could apply to",
                           name, type);
    if ((session->phase == PHASE_ENDING || session->over) && !(service->conditions & WHILE_ENDING))
        return error_coded(err, ESRCH, "%s is ending%s%s", name, session->waits_for ? ", and " : "",
                           session->waits_for ?: "");
    if (session->phase == PHASE_STARTING && (!(service->conditions & WHILE_STARTING) ||
                                             (service->conditions & NEEDS_MACHINE && session->announced)))
        return put_off(session, request, err);
    return service->handle(session, request, err);
}

static void on_request(struct session *session, struct caller caller, struct message *message)
{
    struct error err = {0};
    struct request request = {caller, message, message_reply_to(message->kind)};
    int result = serve(session, &request, &err);
    if (result < 0 || (result == 0 && request.reply.kind))
        peer_answer(session, caller, message_again(&request.reply), result < 0 ? &err : NULL);
    message_release(&request.reply);
    session_follow_up(session);
}

void requests_serve_waiting(struct session *session)
{
    AUTO_FREE struct waiting_request *waiting = TAKE(session->waiting);
    size_t count = session->waiting_count;
    session->waiting_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (peer_is_there(session, waiting[i].caller.peer))
            on_request(session, waiting[i].caller, &waiting[i].message);
        message_release(&waiting[i].message);
    }
}

static void on_left(struct session *session, uint64_t peer)
{
    work_peer_left(session, peer);
    exec_peer_left(session, peer);
    deputy_peer_left(session, peer);
    if (peer == STARTER && !session->starter_let_go &&
        (!session->on_terminal || (session->phase == PHASE_STARTING && !session->announced)))
        session_stop(session);
}

const struct peer_handlers request_handlers = {on_request, on_left};
