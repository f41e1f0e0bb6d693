#include "state.h"

#include <stdlib.h>

struct hold {
    TAILQ_ENTRY(hold) link; /* in its question, or among the settled */
    struct session *session;
    struct inquiry *inquiry; /* NULL once settled */
    struct subject subject;
    struct event *timer;
    char *id;
    enum verdict verdict;
    enum ruled_by by;
    void (*done)(void *context, const struct ruling *ruling);
    void *context;
};

const char *ruled_by_name(enum ruled_by by)
{
    static const char *const names[] = {"rule", "user", "timeout", "open", "weir"};
    return names[by];
}

uint64_t hold_seconds(const struct session *session)
{
    int64_t flag = session->record.options.ask;
    return flag >= 0 ? (uint64_t)flag : session->config->network.ask;
}

/* No rule can deny a single request, so such an answer is kept as a grant. It beats a later allow as well,
 * for which the host's requests must still be read. */
static struct decision decide(struct session *session, const struct query *query)
{
    struct decision decision = policy_decide(rules_policy(session), query);
    if (!book_denies_request(session->rules, query))
        return decision;
    if (decision.verdict == VERDICT_ALLOW && query->method)
        return (struct decision){VERDICT_DENY, GROUND_REQUEST, .inspect = true};
    decision.inspect = true;
    return decision;
}

struct ruling rules_decide(struct session *session, const struct query *query)
{
    reload_check(session);
    struct decision decision = decide(session, query);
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

static void unlink_hold(struct hold *hold)
{
    if (!hold->inquiry) {
        TAILQ_REMOVE(&hold->session->rules->settled, hold, link);
        return;
    }
    TAILQ_REMOVE(&hold->inquiry->holds, hold, link);
    str_replace(&hold->id, hold->inquiry->id);
    if (TAILQ_EMPTY(&hold->inquiry->holds))
        session_changed_lazily(hold->session);
    hold->inquiry = NULL;
}

void rules_cancel(struct hold *hold)
{
    unlink_hold(hold);
    hold->session->rules->hold_count--;
    event_free(hold->timer);
    subject_release(&hold->subject);
    free(hold->id);
    free(hold);
}

void hold_settle(struct hold *hold, enum verdict verdict, enum ruled_by by)
{
    unlink_hold(hold);
    TAILQ_INSERT_TAIL(&hold->session->rules->settled, hold, link);
    hold->verdict = verdict;
    hold->by = by;
    event_active(hold->timer, EV_TIMEOUT, 0);
}

/* The rules may have changed again since the hold was settled, so they have the last word. */
static struct ruling final_ruling(const struct hold *hold)
{
    struct decision now = decide(hold->session, &hold->subject.query);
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

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *owner)
{
    struct hold *hold = owner;
    AUTO_FREE char *id = str_copy(rules_hold_id(hold));
    struct ruling ruling = final_ruling(hold);
    ruling.id = id;
    void (*done)(void *, const struct ruling *) = hold->done;
    void *context = hold->context;
    rules_cancel(hold);
    done(context, &ruling);
}

const char *rules_hold_id(const struct hold *hold)
{
    return hold->inquiry ? hold->inquiry->id : hold->id;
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
    }
    out->query.method = out->method;
    out->query.path = out->path;
}

static bool settle_by_grant(struct hold *hold)
{
    struct rules *rules = hold->session->rules;
    const struct grant *grant = book_find_grant(rules, &hold->subject);
    if (!grant)
        return false;
    hold->id = str_copy(grant->id);
    hold_settle(hold, grant->verdict, RULED_BY_USER);
    if (grant->once)
        book_remove_grant(rules, (size_t)(grant - rules->grants));
    return true;
}

static void wait_for_answer(struct hold *hold, const char *command)
{
    struct session *session = hold->session;
    struct inquiry *inquiry = inquiry_open(session, &hold->subject, command);
    if (!inquiry || session->rules->hold_count > RULES_MAX_HOLDS) {
        hold_settle(hold, VERDICT_DENY, RULED_BY_WEIR);
        return;
    }
    uint64_t seconds = hold_seconds(session);
    unlink_hold(hold);
    hold->inquiry = inquiry;
    TAILQ_INSERT_TAIL(&inquiry->holds, hold, link);
    inquiry->deadline_ms = clock_unix_ms() + (int64_t)seconds * 1000;
    if (seconds == 0)
        hold_settle(hold, VERDICT_DENY, RULED_BY_TIMEOUT);
    else
        evtimer_add(hold->timer, &(struct timeval){.tv_sec = (time_t)seconds});
}

struct hold *rules_ask(struct session *session, const struct asking *asking)
{
    struct ruling now = rules_decide(session, &asking->query);
    struct hold *hold = NEW(struct hold);
    *hold = (struct hold){.session = session,
                          .verdict = VERDICT_DENY,
                          .by = RULED_BY_TIMEOUT,
                          .done = asking->done,
                          .context = asking->context};
    hold->timer = evtimer_new(session->loop, on_timer, hold);
    take_subject(asking, now.ground, &hold->subject);
    TAILQ_INSERT_TAIL(&session->rules->settled, hold, link);
    session->rules->hold_count++;

    if (now.verdict == VERDICT_DENY || (now.verdict == VERDICT_ALLOW && !asking->detail))
        hold_settle(hold, now.verdict, now.by);
    else if (!settle_by_grant(hold))
        wait_for_answer(hold, asking->command);
    return hold;
}
