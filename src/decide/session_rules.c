/* What a session has of its own: rules from flags and answers, and grants, which no rule can express. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

void rules_changed(struct decider *decider)
{
    policy_free(TAKE(decider->in_force));
    decider->changes |= CHANGED_POLICY | CHANGED_INBOX;
}

const struct policy *decider_policy(struct decider *decider)
{
    if (!decider->in_force) {
        decider->in_force = policy_new();
        policy_add_all(decider->in_force, decider->settings.policy);
        policy_add_all(decider->in_force, decider->lent);
        policy_add_all(decider->in_force, decider->own);
        policy_set_open(decider->in_force, !decider->open_until.steady_ms ? OPEN_NOT
                                           : decider->open_to_read        ? OPEN_TO_READ
                                                                          : OPEN_FULLY);
    }
    return decider->in_force;
}

void decider_lend_rule(struct decider *decider, const struct rule *rule)
{
    policy_add(decider->lent, rule);
    policy_free(TAKE(decider->in_force));
}

void decider_recall_gate(struct decider *decider, const char *gate)
{
    AUTO_POLICY struct policy *before = decider->lent;
    decider->lent = policy_new();
    for (size_t i = 0; i < policy_count(before); i++)
        if (policy_rule(before, i)->origin != ORIGIN_GATE || !str_equal(policy_rule(before, i)->via, gate))
            policy_add(decider->lent, policy_rule(before, i));
    rules_changed(decider);
}

static bool has_rule(const struct policy *policy, const struct rule *rule)
{
    AUTO_FREE char *value = rule_value(rule);
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *other = policy_rule(policy, i);
        AUTO_FREE char *other_value =
            pattern_equal(&other->pattern, &rule->pattern) ? rule_value(other) : NULL;
        if (str_equal(other_value, value))
            return true;
    }
    return false;
}

int own_rules_add(struct decider *decider, const struct policy *more, struct policy *added, struct error *err)
{
    if (policy_count(decider->own) + policy_count(more) > DECIDE_MAX_RULES)
        return error_set(err, "a session may have at most %d rules of its own", DECIDE_MAX_RULES);
    for (size_t i = 0; i < policy_count(more); i++) {
        struct rule rule = *policy_rule(more, i);
        rule.origin = ORIGIN_SESSION;
        if (has_rule(decider->own, &rule))
            continue;
        policy_add(decider->own, &rule);
        if (added)
            policy_add(added, &rule);
    }
    decider->changes |= CHANGED_OWN_RULES;
    rules_changed(decider);
    return 0;
}

void own_rules_remove(struct decider *decider, const struct policy *unwanted)
{
    struct policy *kept = policy_new();
    for (size_t i = 0; i < policy_count(decider->own); i++)
        if (!has_rule(unwanted, policy_rule(decider->own, i)))
            policy_add(kept, policy_rule(decider->own, i));
    policy_free(decider->own);
    decider->own = kept;
    decider->changes |= CHANGED_OWN_RULES;
    rules_changed(decider);
}

void grant_add(struct decider *decider, const struct grant *grant)
{
    if (decider->grant_count == MAX_GRANTS)
        grant_remove(decider, 0);
    decider->grants = mem_resize(decider->grants, decider->grant_count + 1, sizeof(struct grant));
    struct grant *copy = &decider->grants[decider->grant_count++];
    *copy = *grant;
    decider->changes |= grant->once ? 0 : CHANGED_OWN_RULES | CHANGED_POLICY;
    copy->owned = (struct strings){0};
    const char **texts[] = {&copy->method, &copy->path, &copy->detail, &copy->digest, &copy->id};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        if (*texts[i]) {
            strings_add(&copy->owned, *texts[i]);
            *texts[i] = copy->owned.items[copy->owned.count - 1];
        }
    }
}

void grant_remove(struct decider *decider, size_t index)
{
    struct grant *grant = &decider->grants[index];
    decider->changes |= grant->once ? 0 : CHANGED_OWN_RULES | CHANGED_POLICY;
    strings_release(&grant->owned);
    memmove(grant, grant + 1, (--decider->grant_count - index) * sizeof(*grant));
}

const struct grant *grant_find(const struct decider *decider, const struct subject *subject)
{
    const struct grant *found = NULL;
    struct target target = subject_target(subject);
    for (size_t i = 0; i < decider->grant_count; i++) {
        const struct grant *grant = &decider->grants[i];
        if (pattern_matches(&grant->pattern, grant->verdict, &target) &&
            str_equal(grant->method, subject->method) && str_equal(grant->path, subject->path) &&
            str_equal(grant->detail, subject->detail) &&
            (!grant->once || !grant->method || grant->size == subject->size) &&
            (!grant->once || str_equal(grant->digest, subject->digest)) &&
            (!found || grant->verdict == VERDICT_DENY))
            found = grant;
    }
    return found;
}

static bool denies_a_request(const struct grant *grant)
{
    return grant->verdict == VERDICT_DENY && grant->method && !grant->once && !grant->detail;
}

bool grants_deny_request(const struct decider *decider, const struct query *query)
{
    for (size_t i = 0; i < decider->grant_count; i++) {
        const struct grant *grant = &decider->grants[i];
        bool meant = !query->method ||
                     (str_equal(grant->method, query->method) && str_equal(grant->path, query->path));
        if (denies_a_request(grant) && meant &&
            pattern_matches(&grant->pattern, VERDICT_DENY, &query->target))
            return true;
    }
    return false;
}

bool decider_denies_some_request(const struct decider *decider)
{
    for (size_t i = 0; i < decider->grant_count; i++)
        if (denies_a_request(&decider->grants[i]))
            return true;
    return false;
}

void decider_own_rules(const struct decider *decider, bool with_lent, struct session_rules *out)
{
    *out = (struct session_rules){.open = with_lent && decider->open_until.steady_ms,
                                  with_lent && decider->open_to_read};
    if (with_lent)
        rule_entries_add_policy(&out->rules, decider->lent);
    rule_entries_add_policy(&out->rules, decider->own);
    for (size_t i = 0; i < decider->grant_count; i++) {
        const struct grant *grant = &decider->grants[i];
        if (grant->once)
            continue;
        const struct rule rule = {grant->pattern, grant->verdict, .origin = ORIGIN_SESSION};
        struct rule_entry *entry = rule_entries_add(&out->answers, &rule);
        entry->method = str_copy(grant->method);
        entry->path = str_copy(grant->path);
        entry->detail = str_copy(grant->detail);
    }
}

int decider_restore(struct decider *decider, const struct session_rules *saved, struct error *err)
{
    unsigned changes = decider->changes;
    for (size_t i = 0; i < saved->answers.count; i++) {
        const struct rule_entry *entry = &saved->answers.items[i];
        struct grant grant = {.verdict = entry->decision,
                              .method = entry->method,
                              .path = entry->path,
                              .detail = entry->detail};
        if (pattern_parse(entry->rule, entry->decision, &grant.pattern, err) < 0)
            return -1;
        grant_add(decider, &grant);
    }
    decider->changes = changes;
    policy_free(TAKE(decider->in_force));
    return policy_add_entries(decider->own, &saved->rules, err);
}
