#include "weir/policy.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKETS = 1024 };

struct entry {
    struct rule rule;
    char *file, *via;
    struct entry *next; /* in its bucket, or among the networks */
};

/* Rules on names are hashed, so that a decision costs one lookup for each label of the host. */
struct policy {
    struct entry **entries;
    size_t count;
    struct entry *buckets[BUCKETS];
    struct entry *networks;
    enum openness openness;
};

/* The most specific rule of each kind that covers a target. */
struct matches {
    const struct rule *deny, *allow;
    const struct rule *limit, *listing; /* a limit, and one that lists the request */
    const struct rule *gate_takes_all;  /* a gate that lists every request, which the user can narrow */
    bool narrowed;
    bool inspected;                              /* some rule has a list */
    const struct rule *ceiling, *ceiling_broken; /* the same of the administrator's, and one that does not */
};

struct policy *policy_new(void)
{
    return NEW(struct policy);
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    for (size_t i = 0; i < policy->count; i++) {
        rule_clear(&policy->entries[i]->rule);
        free(policy->entries[i]->file);
        free(policy->entries[i]->via);
        free(policy->entries[i]);
    }
    free(policy->entries);
    free(policy);
}

void policy_release(struct policy **policy)
{
    policy_free(*policy);
    *policy = NULL;
}

static size_t bucket_of(const char *name)
{
    return bytes_hash(bytes_of(name)) % BUCKETS;
}

void policy_add(struct policy *policy, const struct rule *rule)
{
    struct entry *entry = NEW(struct entry);
    entry->rule = *rule;
    entry->rule.requests = (struct strings){0};
    strings_add_all(&entry->rule.requests, rule->requests.items);
    entry->rule.file = entry->file = str_copy(rule->file);
    entry->rule.via = entry->via = str_copy(rule->via);

    struct entry **chain = rule->pattern.kind == PATTERN_NETWORK
                               ? &policy->networks
                               : &policy->buckets[bucket_of(rule->pattern.name.text)];
    entry->next = *chain;
    *chain = entry;
    *ARRAY_PUSH(policy->entries, policy->count) = entry;
}

void policy_add_all(struct policy *policy, const struct policy *more)
{
    for (size_t i = 0; i < more->count; i++)
        policy_add(policy, &more->entries[i]->rule);
}

size_t policy_count(const struct policy *policy)
{
    return policy->count;
}

const struct rule *policy_rule(const struct policy *policy, size_t index)
{
    return &policy->entries[index]->rule;
}

void policy_set_open(struct policy *policy, enum openness openness)
{
    policy->openness = openness;
}

static size_t specificity(const struct pattern *pattern)
{
    size_t host = pattern->kind == PATTERN_NETWORK ? pattern->prefix : strlen(pattern->name.text);
    return host * 2 + (pattern->ports == PORTS_ONE);
}

/* Chains run from the newest rule to the oldest, so a tie goes to the oldest. */
static void keep_best(const struct rule **best, const struct rule *rule)
{
    if (!*best || specificity(&rule->pattern) >= specificity(&(*best)->pattern))
        *best = rule;
}

static bool lists(const struct rule *rule, const struct query *query)
{
    for (size_t i = 0; query->method && i < rule->requests.count; i++)
        if (str_equal(rule->requests.items[i], REQUEST_READ)
                ? query->reads
                : request_matches(rule->requests.items[i], query->method, query->path))
            return true;
    return false;
}

static void note(struct matches *matches, const struct rule *rule, const struct query *query)
{
    if (rule->verdict == VERDICT_DENY) {
        keep_best(&matches->deny, rule);
    } else if (rule->limited && rule->origin == ORIGIN_ADMIN) {
        keep_best(&matches->ceiling, rule);
        if (query->method && !lists(rule, query))
            keep_best(&matches->ceiling_broken, rule);
    } else {
        if (rule->verdict == VERDICT_ALLOW)
            keep_best(&matches->allow, rule);
        matches->inspected |= rule->limited;
        /* A list that allows nothing leaves what it names to the other rules. */
        if (rule->limited && (rule->verdict == VERDICT_ALLOW || !lists(rule, query)))
            keep_best(&matches->limit, rule);
        bool takes_all = rule->origin == ORIGIN_GATE && strings_contain(&rule->requests, REQUEST_ANY);
        if (rule->verdict == VERDICT_ALLOW && lists(rule, query))
            keep_best(takes_all ? &matches->gate_takes_all : &matches->listing, rule);
        matches->narrowed |= rule->limited && rule->origin <= ORIGIN_PROJECT && !rule->via &&
                             (rule->verdict == VERDICT_ALLOW || !lists(rule, query));
    }
}

static bool covers(const struct policy *policy, const struct rule *rule, const struct target *target);

static struct matches match(const struct policy *policy, const struct target *target,
                            const struct query *query)
{
    struct matches matches = {0};
    bool address = host_is_address(&target->host, NULL);
    for (const char *name = target->host.text; name;) {
        const struct entry *entry = address ? policy->networks : policy->buckets[bucket_of(name)];
        for (; entry; entry = entry->next)
            if (covers(policy, &entry->rule, target))
                note(&matches, &entry->rule, query);
        name = address ? NULL : strchr(name, '.');
        if (name)
            name++;
    }
    return matches;
}

static bool denied_on(const struct policy *policy, const struct target *target, uint16_t port)
{
    const struct query query = {.target = {target->host, port}};
    return match(policy, &query.target, &query).deny != NULL;
}

/* For "some port", an allow counts only if one of its ports is not denied. */
static bool covers(const struct policy *policy, const struct rule *rule, const struct target *target)
{
    if (!pattern_matches(&rule->pattern, rule->verdict, target))
        return false;
    if (target->port != 0 || rule->verdict != VERDICT_ALLOW || rule->pattern.ports == PORTS_ALL)
        return true;
    if (rule->pattern.ports == PORTS_ONE)
        return !denied_on(policy, target, rule->pattern.port);
    return !denied_on(policy, target, 443) || !denied_on(policy, target, 80);
}

static bool is_public(const struct address *address, const struct query *query)
{
    return !query->own_address && address_classify(address) == ADDRESS_PUBLIC;
}

static struct decision decide_host(const struct policy *policy, const struct query *query,
                                   const struct matches *matches)
{
    struct address address;
    if (matches->deny)
        return (struct decision){VERDICT_DENY, GROUND_RULE, matches->deny};
    if (matches->allow)
        return (struct decision){VERDICT_ALLOW, GROUND_RULE, matches->allow};
    if (query->admitted)
        return (struct decision){VERDICT_ALLOW, GROUND_NO_RULE};
    if (policy->openness && (!host_is_address(&query->target.host, &address) || is_public(&address, query)))
        return (struct decision){VERDICT_ALLOW, GROUND_OPEN};
    return (struct decision){VERDICT_ASK, GROUND_NO_RULE};
}

static struct decision decide_address(const struct policy *policy, const struct query *query,
                                      struct decision so_far)
{
    struct target target = {.port = query->target.port};
    host_from_address(&query->address, &target.host);
    struct matches matches = match(policy, &target, query);
    if (matches.deny)
        return (struct decision){VERDICT_DENY, GROUND_RULE, matches.deny};
    if (so_far.verdict == VERDICT_ASK || matches.allow || is_public(&query->address, query))
        return so_far;
    return (struct decision){VERDICT_ASK, GROUND_ADDRESS, so_far.rule};
}

static struct decision decide_request(const struct policy *policy, const struct query *query,
                                      const struct matches *matches, struct decision so_far)
{
    if (matches->ceiling_broken)
        return (struct decision){VERDICT_DENY, GROUND_REQUEST, matches->ceiling_broken};
    if (matches->listing)
        return (struct decision){VERDICT_ALLOW, GROUND_RULE, matches->listing};
    if (matches->gate_takes_all && !matches->narrowed)
        return (struct decision){VERDICT_ALLOW, GROUND_RULE, matches->gate_takes_all};
    /* An answer about one request does not take away the reading that `weir open` gives. */
    if (policy->openness == OPEN_TO_READ && query->reads &&
        (so_far.ground == GROUND_OPEN || (matches->limit && matches->limit->origin == ORIGIN_SESSION)))
        return (struct decision){VERDICT_ALLOW, GROUND_OPEN};
    if (matches->limit || query->gated || (policy->openness == OPEN_TO_READ && so_far.ground == GROUND_OPEN))
        return (struct decision){VERDICT_ASK, GROUND_REQUEST, matches->limit};
    return so_far;
}

struct decision policy_decide(const struct policy *policy, const struct query *query)
{
    struct matches matches = match(policy, &query->target, query);
    struct decision decision = decide_host(policy, query, &matches);
    if (decision.verdict != VERDICT_DENY && query->resolved && !host_is_address(&query->target.host, NULL))
        decision = decide_address(policy, query, decision);
    if (decision.verdict == VERDICT_ALLOW && query->method)
        decision = decide_request(policy, query, &matches, decision);
    decision.inspect = matches.inspected || matches.ceiling || query->gated ||
                       (policy->openness == OPEN_TO_READ && !matches.allow && !query->admitted);
    return decision;
}
