/* Deciding on a connection, and holding it while the developer is asked. */
#include "state.h"

#include <stdlib.h>

const char *ruled_by_name(enum ruled_by by)
{
    static const char *const names[] = {"rule", "user", "timeout", "open", "weir"};
    return names[by];
}

/* No rule can deny a single request, so such an answer is kept as a grant. It beats a later allow as well,
 * for which the host's requests must still be read. */
static struct decision decide(struct decider *decider, const struct query *query)
{
    struct decision decision = policy_decide(decider_policy(decider), query);
    if (!grants_deny_request(decider, query))
        return decision;
    if (decision.verdict == VERDICT_ALLOW && query->method)
        return (struct decision){VERDICT_DENY, GROUND_REQUEST, .inspect = true};
    decision.inspect = true;
    return decision;
}

struct ruling decider_decide(struct decider *decider, const struct query *query)
{

    struct decision decision = decide(decider, query);
    bool answered = decision.verdict == VERDICT_DENY && !decision.rule;
    bool once = decision.verdict == VERDICT_ALLOW && decision.ground == GROUND_NO_RULE;
    return (struct ruling){
        .verdict = decision.verdict,
        .by = once || answered                 ? RULED_BY_USER
              : decision.ground == GROUND_OPEN ? RULED_BY_OPEN
                                               : RULED_BY_RULE,
        .ground = decision.ground,
        .rule = decision.rule,
        .inspect = decision.inspect,
        .once = once,
    };
}

void decider_cancel(struct decider *decider, struct hold *hold)
{
    hold_unlink(decider, hold);
    decider->hold_count--;
    subject_release(&hold->subject);
    free(hold->id);
    free(hold);
}

/* The rules may have changed since the hold was settled, and then they decide. */
static struct ruling final_ruling(struct decider *decider, const struct hold *hold)
{
    struct decision now = decide(decider, &hold->subject.query);
    struct ruling ruling = {hold->verdict, hold->by, hold->subject.ground, .inspect = now.inspect};
    bool by_rule = now.verdict == VERDICT_DENY || (now.verdict == hold->verdict && !hold->subject.detail);
    if (by_rule) {
        ruling.by = now.verdict != hold->verdict ? RULED_BY_RULE
                    : now.ground == GROUND_OPEN  ? RULED_BY_OPEN
                                                 : hold->by;
        ruling.verdict = now.verdict;
        ruling.ground = now.ground;
        ruling.rule = now.rule;
    } else if (hold->verdict == VERDICT_ALLOW && hold->by != RULED_BY_USER) {
        ruling.verdict = VERDICT_DENY;
        ruling.by = RULED_BY_WEIR;
    }
    ruling.once = ruling.verdict == VERDICT_ALLOW && (!by_rule || now.ground == GROUND_NO_RULE);
    return ruling;
}

bool decider_take_ruling(struct decider *decider, int64_t *connection, struct ruling *out)
{
    struct hold *hold = TAILQ_FIRST(&decider->settled);
    if (!hold)
        return false;
    *connection = hold->connection;
    *out = final_ruling(decider, hold);
    str_replace(&decider->ruling_id, hold->id);
    out->id = decider->ruling_id;
    decider_cancel(decider, hold);
    return true;
}

static void expect_expiry(struct decider *decider, int64_t deadline)
{
    if (!decider->next_expiry || deadline < decider->next_expiry)
        decider->next_expiry = deadline;
}

void holds_expire(struct decider *decider, int64_t now)
{
    const struct open_question *question;
    decider->next_expiry = 0;
    TAILQ_FOREACH (question, &decider->questions, link) {
        for (struct hold *next, *hold = TAILQ_FIRST(&question->holds); hold; hold = next) {
            next = TAILQ_NEXT(hold, link);
            if (hold->deadline <= now)
                hold_settle(decider, hold, VERDICT_DENY, RULED_BY_TIMEOUT);
            else
                expect_expiry(decider, hold->deadline);
        }
    }
}

static void take_subject(const struct asking *asking, enum ground ground, struct subject *out)
{
    const struct query *query = &asking->query;
    *out = (struct subject){.query = *query, .ground = ground, .size = -1};
    if (asking->detail || query->method) {
        out->ground = GROUND_REQUEST;
        out->method = str_copy(query->method);
        out->path = str_copy(query->path);
        out->detail = str_copy(asking->detail);
        out->size = asking->size;
        out->preview = str_copy(asking->preview);
        out->digest = str_copy(asking->digest);
        out->once_only = asking->once_only;
    }
    out->query.method = out->method;
    out->query.path = out->path;
}

static bool settle_by_grant(struct decider *decider, struct hold *hold)
{
    const struct grant *grant = grant_find(decider, &hold->subject);
    if (!grant)
        return false;
    hold->id = str_copy(grant->id);
    hold_settle(decider, hold, grant->verdict, RULED_BY_USER);
    if (grant->once)
        grant_remove(decider, (size_t)(grant - decider->grants));
    return true;
}

static void wait_for_answer(struct decider *decider, struct hold *hold, const char *command)
{
    struct open_question *question = question_open(decider, &hold->subject, command);
    if (!question || decider->hold_count > DECIDE_MAX_HOLDS) {
        hold_settle(decider, hold, VERDICT_DENY, RULED_BY_WEIR);
        return;
    }
    struct moment now = decider_now(decider);
    int64_t length = (int64_t)decider->settings.hold_seconds * 1000;
    hold_unlink(decider, hold);
    TAILQ_INSERT_TAIL(&question->holds, hold, link);
    hold->question = question;
    hold->deadline = now.steady_ms + length;
    question->deadline_ms = now.unix_ms + length;
    if (length == 0)
        hold_settle(decider, hold, VERDICT_DENY, RULED_BY_TIMEOUT);
    else
        expect_expiry(decider, hold->deadline);
}

struct hold *decider_hold(struct decider *decider, const struct asking *asking)
{
    struct ruling now = decider_decide(decider, &asking->query);
    struct hold *hold = NEW(struct hold);
    hold->connection = asking->connection;
    take_subject(asking, now.ground, &hold->subject);
    TAILQ_INSERT_TAIL(&decider->settled, hold, link);
    decider->hold_count++;

    if (now.verdict == VERDICT_DENY || (now.verdict == VERDICT_ALLOW && !asking->detail))
        hold_settle(decider, hold, now.verdict, now.by);
    else if (!settle_by_grant(decider, hold))
        wait_for_answer(decider, hold, asking->command);
    return hold;
}
