/* Questions that no single connection stands for: a call to a tool, a young package, a limit. To the decider
 * they are connections with negative ids. */
#include <stdlib.h>

#include "state.h"

struct ask {
    LIST_ENTRY(ask) link;
    struct session *session;
    int64_t id;
    struct hold *hold;
    char *gate, *action;
    ask_done *done;
    void *owner;
};

struct ask *network_ask(struct session *session, const char *gate, const struct asking *asking,
                        ask_done *done, void *owner)
{
    char target[PATTERN_TEXT_SIZE];
    struct asking own = *asking;
    own.connection = -++session->network->asks_made;
    struct ask *ask = NEW(struct ask);
    *ask = (struct ask){
        .session = session,
        own.connection,
        decider_hold(session->decider, &own),
        str_copy(gate),
        asking->detail ? str_copy(asking->detail)
                       : str_format("have the provider reach %s", target_format(&own.query.target, target)),
        done,
        owner};
    LIST_INSERT_HEAD(&session->network->asks, ask, link);
    session_follow_up(session);
    return ask;
}

void network_cancel_ask(struct ask *ask)
{
    if (ask->hold)
        decider_cancel(ask->session->decider, ask->hold);
    session_follow_up(ask->session);
    LIST_REMOVE(ask, link);
    free(ask->gate);
    free(ask->action);
    free(ask);
}

static int record(struct session *session, const char *gate, const char *action, const struct ruling *ruling,
                  struct error *err)
{
    if (session_log(session, MESSAGE(event_call, gate, action, ruling->verdict, ruled_by_name(ruling->by))) <
            0 ||
        session_log_problem(session))
        return error_set(err, UNLOGGED_REASON);
    if (session->network->cut)
        return error_set(err, "the session is frozen");
    AUTO_FREE char *why = ruling->verdict == VERDICT_ALLOW ? NULL : ruling_explanation(ruling);
    return why ? error_set(err, "\"%.600s\": %s", action, why) : 0;
}

int network_permit(struct session *session, const char *gate, const char *action, const struct target *target,
                   struct error *err)
{
    struct ruling ruling = target ? rules_decide(session, &(struct query){*target}) : (struct ruling){0};
    if (!target || ruling.verdict != VERDICT_DENY)
        ruling = (struct ruling){.verdict = VERDICT_ALLOW, .by = RULED_BY_RULE};
    return record(session, gate, action, &ruling, err);
}

void asks_settle(struct session *session, int64_t id, const struct ruling *ruling)
{
    struct ask *ask = LIST_FIRST(&session->network->asks);
    while (ask->id != id)
        ask = LIST_NEXT(ask, link);
    struct error err;
    int result = record(session, ask->gate, ask->action, ruling, &err);
    const struct ask settled = *ask;
    ask->hold = NULL;
    network_cancel_ask(ask);
    settled.done(settled.owner, result < 0 ? err.message : NULL);
}
