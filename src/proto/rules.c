#include "weir/proto/rules.h"

SHAPE(rule_entry, REQUIRED(rule), REQUIRED_AS(decision, verdict),
      FIELD(requests, FIELD_NULLABLE, texts_shape, .pointer = true), REQUIRED_AS(origin, origin),
      NULLABLE(file), NULLABLE(line), NULLABLE(via), REQUIRED(quiet), OPTIONAL(method), OPTIONAL(path),
      OPTIONAL(detail))
LIST_SHAPE(rule_entries, rule_entry)
SHAPE(session_rules, REQUIRED_AS(rules, rule_entries), REQUIRED_AS(answers, rule_entries), OPTIONAL(open),
      OPTIONAL(open_to_read))

struct rule_entry *rule_entries_add(struct rule_entries *entries, const struct rule *rule)
{
    char pattern[PATTERN_TEXT_SIZE];
    struct rule_entry *entry = ARRAY_PUSH(entries->items, entries->count);
    *entry = (struct rule_entry){.rule = str_copy(pattern_format(&rule->pattern, pattern)),
                                 .decision = rule->verdict,
                                 .requests = rule->limited ? NEW(struct strings) : NULL,
                                 .origin = rule->origin,
                                 .file = str_copy(rule->file),
                                 .line = rule->line,
                                 .via = str_copy(rule->via),
                                 .quiet = rule->quiet};
    if (entry->requests)
        strings_copy(entry->requests, &rule->requests);
    return entry;
}

void rule_entries_add_policy(struct rule_entries *entries, const struct policy *policy)
{
    for (size_t i = 0; i < policy_count(policy); i++)
        rule_entries_add(entries, policy_rule(policy, i));
}

int rule_from_entry(const struct rule_entry *entry, struct rule *out, struct error *err)
{
    *out = (struct rule){.verdict = entry->decision,
                         .limited = entry->requests || entry->method || entry->detail,
                         .origin = entry->origin,
                         .file = entry->file,
                         .line = entry->line,
                         .via = entry->via,
                         .quiet = entry->quiet};
    if (pattern_parse(entry->rule, out->verdict, &out->pattern, err) < 0)
        return -1;
    if (entry->requests)
        strings_copy(&out->requests, entry->requests);
    else if (entry->detail)
        strings_add(&out->requests, entry->detail);
    else if (entry->method)
        strings_addf(&out->requests, "%s %s", entry->method, entry->path ?: "");
    return 0;
}

int policy_add_entries(struct policy *policy, const struct rule_entries *entries, struct error *err)
{
    for (size_t i = 0; i < entries->count; i++) {
        AUTO(rule_clear) struct rule rule = {0};
        if (rule_from_entry(&entries->items[i], &rule, err) < 0)
            return -1;
        policy_add(policy, &rule);
    }
    return 0;
}
