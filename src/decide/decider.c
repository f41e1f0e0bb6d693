/* The decider as a whole: its settings, its deadlines, and the changes of rules that answer no question. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

enum { OPEN_MAX_SECONDS = 24 * 60 * 60, WHY_MAX_BYTES = 1024 };

struct decider *decider_new(const struct decide_world *world, const struct decide_settings *settings)
{
    struct decider *decider = NEW(struct decider);
    decider->world = *world;
    decider->settings = *settings;
    decider->own = policy_new();
    decider->lent = policy_new();
    TAILQ_INIT(&decider->questions);
    TAILQ_INIT(&decider->settled);
    return decider;
}

void decider_free(struct decider *decider)
{
    if (!decider)
        return;
    while (!TAILQ_EMPTY(&decider->questions))
        question_close(decider, TAILQ_FIRST(&decider->questions), VERDICT_DENY, RULED_BY_WEIR);
    while (!TAILQ_EMPTY(&decider->settled))
        decider_cancel(decider, TAILQ_FIRST(&decider->settled));
    while (decider->alert_count)
        decider_dismiss(decider, decider->alerts[0].kind);
    while (decider->grant_count)
        grant_remove(decider, decider->grant_count - 1);
    answers_release(decider);
    policy_free(decider->own);
    policy_free(decider->lent);
    policy_free(decider->in_force);
    free(decider->grants);
    free(decider->open_why);
    free(decider->ruling_id);
    free(decider);
}

static void end_open(struct decider *decider)
{
    if (!decider->open_until.steady_ms)
        return;
    decider->open_until = (struct moment){0};
    free(TAKE(decider->open_why));
    decider->open_to_read = false;
    rules_changed(decider);
    decider_log(decider, MESSAGE(event_open_end));
}

void decider_configure(struct decider *decider, const struct decide_settings *settings)
{
    decider->settings = *settings;
    rules_changed(decider);
    if (!settings->may_open)
        end_open(decider);
    questions_review(decider, RULED_BY_RULE);
    answers_ask_again(decider);
}

int decider_open(struct decider *decider, const struct open_event *wanted, struct error *err)
{
    if (wanted->seconds == 0) {
        end_open(decider);
        return 0;
    }
    if (!decider->settings.may_open)
        return error_set(err, "`weir open` is switched off by 'open = no'; `weir config` shows where");
    if (wanted->seconds < 1 || wanted->seconds > OPEN_MAX_SECONDS)
        return error_set(err, "the network can be opened for up to 24h");
    if (!wanted->why || !*wanted->why || strlen(wanted->why) > WHY_MAX_BYTES)
        return error_set(err, "give a reason of 1 to %d bytes", WHY_MAX_BYTES);
    if (decider_log(decider, MESSAGE_OF(event_open, wanted)) < 0)
        return error_set(err, "the session's log cannot be written, so its network stays closed");

    struct moment now = decider_now(decider);
    int64_t length = wanted->seconds * 1000;
    decider->open_until = (struct moment){now.unix_ms + length, now.steady_ms + length};
    str_replace(&decider->open_why, wanted->why);
    decider->open_to_read = wanted->read;
    rules_changed(decider);
    questions_review(decider, RULED_BY_RULE);
    return 0;
}

int decider_revoke(struct decider *decider, const struct revocation *revocation, struct error *err)
{
    const char *preset = revocation->preset;
    struct pattern pattern = {0};
    if (!preset && pattern_parse(revocation->rule ?: "", VERDICT_DENY, &pattern, err) < 0)
        return -1;
    /* If this fails, the network is closed anyway. */
    decider_log(decider, MESSAGE(event_revoke, .rule = preset ?: revocation->rule));

    AUTO_POLICY struct policy *unwanted = policy_new();
    for (size_t i = 0; i < policy_count(decider->own); i++) {
        const struct rule *rule = policy_rule(decider->own, i);
        if (preset ? str_equal(rule->via, preset) : pattern_equal(&rule->pattern, &pattern))
            policy_add(unwanted, rule);
    }
    own_rules_remove(decider, unwanted);
    for (size_t i = decider->grant_count; !preset && i-- > 0;)
        if (pattern_equal(&decider->grants[i].pattern, &pattern))
            grant_remove(decider, i);
    questions_review(decider, RULED_BY_RULE);
    return 0;
}

unsigned decider_take_changes(struct decider *decider)
{
    unsigned changes = decider->changes;
    decider->changes = 0;
    return changes;
}

int64_t decider_deadline(const struct decider *decider)
{
    int64_t open = decider->open_until.steady_ms, hold = decider->next_expiry;
    return open && (!hold || open < hold) ? open : hold;
}

void decider_expire(struct decider *decider)
{
    int64_t now = decider_now(decider).steady_ms;
    if (decider->open_until.steady_ms <= now)
        end_open(decider);
    holds_expire(decider, now);
}

void decider_inbox(const struct decider *decider, struct inbox *out)
{
    *out = (struct inbox){.open_until_ms = decider->open_until.unix_ms,
                          .open_why = str_copy(decider->open_why),
                          decider->open_to_read};
    questions_describe(decider, out);
    for (size_t i = 0; i < decider->alert_count; i++) {
        const struct alert *alert = &decider->alerts[i];
        *ARRAY_PUSH(out->alerts, out->alert_count) =
            (struct alert){str_copy(alert->kind), str_copy(alert->text), alert->count, alert->time_ms};
    }
}
