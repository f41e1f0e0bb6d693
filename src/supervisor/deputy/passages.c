/* Passing a client's requests on. Each client has a socket of its own to the supervisor there, so what is
 * tied to a socket, as a command or a pause is, ends with it there too. */
#include "state.h"

#include <errno.h>
#include <stdlib.h>

struct passage {
    LIST_ENTRY(passage) link;
    struct session *session;
    uint64_t peer;
    struct channel *far;
    bool runs_command;
    struct error failure; /* for the calls that its closing fails */
};

struct passed_call {
    struct passage *passage;
    struct caller caller;
    struct message request;
    reply_hook *hook;
};

static void passage_free(struct passage *passage)
{
    if (!*passage->failure.message)
        (void)error_coded(&passage->failure, EHOSTUNREACH, "the connection to %s has dropped",
                          passage->session->deputy->machine);
    if (passage->runs_command)
        peer_send(passage->session, (struct caller){passage->peer}, FAILURE(&passage->failure));
    LIST_REMOVE(passage, link);
    channel_close(passage->far);
    free(passage);
}

static void on_far(void *owner, struct message *message)
{
    struct passage *passage = owner;
    const struct last_word *last = BODY_IF(message, session_says_ended);
    message_failure(message, &passage->failure);
    if (!last || !passage->runs_command)
        return;
    passage->runs_command = false;
    peer_send(passage->session, (struct caller){passage->peer},
              MESSAGE(session_says_ended,
                      {last->ending.status & UINT8_MAX, last->ending.exit_summary, .trails = true}));
}

static void on_far_gone(void *passage, UNUSED const struct error *why)
{
    passage_free(passage);
}

static void on_reply(void *owner, struct message *reply, const struct error *failure)
{
    AUTO_FREE struct passed_call *call = owner;
    struct passage *passage = call->passage;
    struct session *session = passage->session;
    static const struct error dropped = {EHOSTUNREACH, "the connection to its machine has dropped"};
    if (reply && call->hook)
        call->hook(session, &call->request, reply);
    passage->runs_command |= reply && reply->kind == &control_exec_reply;
    if (reply)
        peer_send(session, call->caller, message_again(reply));
    else
        peer_send(session, call->caller,
                  FAILURE(failure->code != EPIPE      ? failure
                          : *passage->failure.message ? &passage->failure
                                                      : &dropped));
    message_release(&call->request);
}

static void on_progress(void *owner, const struct message *message)
{
    const struct passed_call *call = owner;
    if (message->kind == &session_says_progress)
        peer_send(call->passage->session, call->caller,
                  MESSAGE_OF(session_says_progress, BODY(message, session_says_progress)));
}

static struct passage *passage_of(const struct session *session, uint64_t peer)
{
    struct passage *passage = session->deputy ? LIST_FIRST(&session->deputy->passages) : NULL;
    while (passage && passage->peer != peer)
        passage = LIST_NEXT(passage, link);
    return passage;
}

static struct passage *passage_open(struct session *session, uint64_t peer, struct error *err)
{
    static const struct channel_handlers handlers = {on_far, on_far_gone, .protocol = &control_reports};
    AUTO_FREE struct passage *passage = NEW(struct passage);
    *passage = (struct passage){.session = session, peer};
    if (!(passage->far = remote_open(session, &MESSAGE(host_join, .session = session->record.id), &handlers,
                                     passage, err)))
        return NULL;
    LIST_INSERT_HEAD(&session->deputy->passages, passage, link);
    return TAKE(passage);
}

int passage_send(struct session *session, struct caller caller, struct outgoing request, reply_hook *hook,
                 struct error *err)
{
    struct passage *passage = passage_of(session, caller.peer) ?: passage_open(session, caller.peer, err);
    if (!passage)
        return -1;
    if (!request.kind->reply) {
        channel_send(passage->far, for_call(request, 0));
        return 0;
    }
    struct passed_call *call = NEW(struct passed_call);
    *call = (struct passed_call){passage, caller, .hook = hook};
    message_copy(request, &call->request);
    call_listen(channel_call(passage->far, request, -1, on_reply, call), on_progress);
    return REPLY_LATER;
}

void rules_have_changed(struct session *session, UNUSED const struct message *request,
                        UNUSED struct message *reply)
{
    remote_ask_rules(session);
}

/* The session's own command hears the socket that started it. */
int deputy_on_passing(struct session *session, struct request *request, struct error *err)
{
    const struct message_kind *kind = request->message->kind;
    if (request->caller.peer == STARTER && !kind->reply) {
        remote_tell(session, message_again(request->message));
        return 0;
    }
    bool changes_rules = kind == &control_add_rule || kind == &control_revoke;
    return passage_send(session, request->caller, message_again(request->message),
                        changes_rules ? rules_have_changed : NULL, err);
}

/* They are asked for by commands that are about all sessions, which must not wait for any machine. */
int deputy_on_rules(struct session *session, struct request *request, struct error *err)
{
    if (session->deputy->rules_due)
        return deputy_on_passing(session, request, err);
    COPY(session_rules, &session->deputy->rules, BODY(&request->reply, control_rules_reply));
    return 0;
}

void deputy_peer_left(struct session *session, uint64_t peer)
{
    struct passage *passage = passage_of(session, peer);
    if (passage)
        passage_free(passage);
}

void passages_close(struct session *session)
{
    for (struct passage *next, *passage = LIST_FIRST(&session->deputy->passages); passage; passage = next) {
        next = LIST_NEXT(passage, link);
        passage_free(passage);
    }
}
