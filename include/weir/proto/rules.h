/* Rules as JSON, for messages, stored answers and `weir rules --json`. */
#ifndef WEIR_PROTO_RULES_H
#define WEIR_PROTO_RULES_H

#include "weir/base/doc.h"
#include "weir/policy.h"

/* {rule, decision, requests, origin, file, line, via, quiet}; `requests` is null unless the rule limits them.
 */
struct doc *rule_encode(const struct rule *rule);
/* `file` and `via` are borrowed from `doc`. Release the rule with rule_clear(). */
int rule_decode(const struct doc *doc, struct rule *out, struct error *err);

/* An array of rules. Decoding adds to `policy`. */
struct doc *policy_encode(const struct policy *policy);
int policy_decode(const struct doc *array, struct policy *policy, struct error *err);

#endif
