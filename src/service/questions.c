/* Answers, alerts, `weir open` and ports: what the service passes on to one session's supervisor. */
#include "handlers.h"
#include "weir/sandbox/runtime.h"

#include <errno.h>

/* The supervisor's reply has the very shape of the service's. */
static int pass_on(struct service_call *call, const struct record *session, struct outgoing request,
                   struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (supervisor_ask(call, session, request, &reply, err) < 0)
        return -1;
    shape_copy(call->reply.kind->shape(), reply.content, call->reply.content);
    return 0;
}

struct search {
    const char *id;
    struct records records;
    const struct record *found;
    struct error failure;
};

static bool hear_inbox(void *owner, size_t index, struct message *reply, UNUSED const struct error *failure)
{
    struct search *search = owner;
    struct live_status live = {0};
    if (reply)
        DECODE(live_status, BODY(reply, control_status_reply)->record.status, &live, &(struct error){0});
    for (size_t i = 0; i < live.inbox.question_count; i++)
        if (str_equal(live.inbox.questions[i].id, search->id))
            search->found = &search->records.items[index];
    RELEASE(live_status, &live);
    return search->found;
}

static int answer_found(struct service_call *call, const struct record *session, struct error *err)
{
    const struct session_answer *request = REQUEST(call, service_answer);
    const char *named = request->about.session, *id = request->answer.id;
    if (!session)
        return error_set(err, "there is no open question %s; `weir pending` lists those that are", id);
    if (named && !str_equal(named, session->name) && !str_equal(named, session->id))
        return error_set(err, "question %s is from %s, not from %s", id, session->name, named);
    return pass_on(call, session, MESSAGE_OF(control_answer, &request->answer), err);
}

int serve_answer(struct service_call *call, struct error *err)
{
    const struct session_answer *request = REQUEST(call, service_answer);
    struct search search = {request->answer.id};
    running_records(NULL, &search.records);
    for (size_t i = 0; i < search.records.count; i++)
        if (str_equal(search.records.items[i].id, request->about.session))
            search.found = &search.records.items[i];
    if (!search.found)
        supervisors_ask(&search.records, &(struct round){MESSAGE(control_status), STATUS_TIMEOUT_MS,
                                                         .wakes = true, hear_inbox, &search});
    int result = answer_found(call, search.found, err);
    records_release(&search.records);
    return result;
}

static bool hear_taken_back(void *owner, size_t index, UNUSED struct message *reply,
                            const struct error *failure)
{
    struct search *search = owner;
    if (!failure)
        search->found = &search->records.items[index];
    else if (failure->code != ENOENT && failure->code != ESRCH)
        search->failure = *failure;
    return !failure;
}

int serve_take_back(struct service_call *call, struct error *err)
{
    struct search search = {REQUEST(call, service_take_back)->text};
    const struct outgoing request = MESSAGE(control_take_back, search.id);
    if (call->session)
        return supervisor_ask(call, call->session, request, NULL, err);
    error_format_set(&search.failure,
                     "no running session remembers an answer to %s; `weir revoke RULE` removes its rule",
                     search.id);
    running_records(NULL, &search.records);
    supervisors_ask(&search.records,
                    &(struct round){request, SUPERVISOR_TIMEOUT_MS, .wakes = true, hear_taken_back, &search});
    *err = search.failure;
    int result = search.found ? 0 : -1;
    records_release(&search.records);
    return result;
}

int serve_dismiss(struct service_call *call, struct error *err)
{
    return pass_on(call, call->session, MESSAGE(control_dismiss, REQUEST(call, service_dismiss)->text), err);
}

int serve_open(struct service_call *call, struct error *err)
{
    return pass_on(call, call->session, MESSAGE_OF(control_open, &REQUEST(call, service_open)->opening), err);
}

static int check_gateway(const struct record *session, struct error *err)
{
    if (runtime_of(record_runtime(session))->can & CAN_ISOLATE)
        return 0;
    return error_set(err, "session '%s' is trusted: it is on the host's own network, with no gateway",
                     session->name);
}

int serve_network(struct service_call *call, struct error *err)
{
    return check_gateway(call->session, err) < 0
               ? -1
               : pass_on(call, call->session, MESSAGE(control_network), err);
}

int serve_forward(struct service_call *call, struct error *err)
{
    const struct session_forward *request = REQUEST(call, service_forward);
    if (check_gateway(call->session, err) < 0)
        return -1;
    if (!request->remove)
        return pass_on(call, call->session, MESSAGE_OF(control_forward, &request->forward), err);
    *REPLY(call, service_forward) = request->forward;
    return supervisor_ask(call, call->session, MESSAGE_OF(control_unforward, &request->forward), NULL, err);
}
