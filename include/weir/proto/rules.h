/* Rules as JSON, for messages, stored answers and `weir rules --json`. */
#ifndef WEIR_PROTO_RULES_H
#define WEIR_PROTO_RULES_H

#include "weir/proto/shape.h"

struct rule_entry {
    char *rule;
    enum verdict decision;
    struct strings *requests; /* NULL unless the rule limits them */
    enum origin origin;
    char *file;
    unsigned line;
    char *via;
    bool quiet;
    char *method, *path, *detail; /* of a lasting answer about one request, which no rule can express */
};

struct rule_entries {
    struct rule_entry *items;
    size_t count;
};

/* What a session has of its own. */
struct session_rules {
    struct rule_entries rules, answers;
    bool open; /* by `weir open` */
    bool open_to_read;
};

shape_getter rule_entry_shape, rule_entries_shape, session_rules_shape;

struct rule_entry *rule_entries_add(struct rule_entries *entries, const struct rule *rule);
void rule_entries_add_policy(struct rule_entries *entries, const struct policy *policy);

/* `file` and `via` are borrowed from the entry. Release the rule with rule_clear(). An answer about one
 * request becomes a rule that lists it, which is fit only for showing. */
int rule_from_entry(const struct rule_entry *entry, struct rule *out, struct error *err);
int policy_add_entries(struct policy *policy, const struct rule_entries *entries, struct error *err);

#endif
