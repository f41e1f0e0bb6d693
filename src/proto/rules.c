#include "weir/proto/rules.h"

struct doc *rule_encode(const struct rule *rule)
{
    char pattern[PATTERN_TEXT_SIZE];
    struct doc *doc = doc_object();
    doc_set_string(doc, "rule", pattern_format(&rule->pattern, pattern));
    doc_set_string(doc, "decision", verdict_name(rule->verdict));
    if (rule->limited)
        doc_set_strings(doc, "requests", &rule->requests);
    else
        doc_set(doc, "requests", NULL);
    doc_set_string(doc, "origin", origin_name(rule->origin));
    doc_set_string(doc, "file", rule->file);
    doc_set(doc, "line", rule->line ? doc_of_int(rule->line) : NULL);
    doc_set_string(doc, "via", rule->via);
    doc_set_bool(doc, "quiet", rule->quiet);
    return doc;
}

int rule_decode(const struct doc *doc, struct rule *out, struct error *err)
{
    *out = (struct rule){
        .limited = doc_get(doc, "requests") != NULL,
        .file = doc_string(doc, "file", NULL),
        .line = (unsigned)doc_int(doc, "line", 0),
        .via = doc_string(doc, "via", NULL),
        .quiet = doc_bool(doc, "quiet"),
    };
    if (!verdict_parse(doc_string(doc, "decision", NULL), &out->verdict) ||
        !origin_parse(doc_string(doc, "origin", NULL), &out->origin))
        return error_set(err, "a rule has no valid decision or origin");
    if (pattern_parse(doc_string(doc, "rule", ""), out->verdict, &out->pattern, err) < 0)
        return -1;
    doc_strings(doc, "requests", &out->requests);
    return 0;
}

struct doc *policy_encode(const struct policy *policy)
{
    struct doc *array = doc_array();
    for (size_t i = 0; i < policy_count(policy); i++)
        doc_append(array, rule_encode(policy_rule(policy, i)));
    return array;
}

int policy_decode(const struct doc *array, struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < doc_length(array); i++) {
        struct rule rule;
        if (rule_decode(doc_at(array, i), &rule, err) < 0)
            return -1;
        policy_add(policy, &rule);
        rule_clear(&rule);
    }
    return 0;
}
