/* What another machine says, once it is decoded: a question, and the state of a pod. No question may lead to
 * a saved rule that allows a host other than the one that was shown. */
#include <string.h>

#include "../../src/machine/transport.h"
#include "../unit/decide_world.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_saved_rule(struct world *world, const struct question *question, enum verdict verdict)
{
    const struct answer answer = {question->id, verdict, SCOPE_ALWAYS};
    AUTO(saved_rule_release) struct saved_rule saved = {0};
    AUTO(rule_clear) struct rule rule = {0};
    struct error err;
    if (decider_rule_for(world->decider, question, &answer, &saved, &err) < 0 ||
        rule_parse(saved.key, saved.value, &rule, &err) < 0)
        return;
    if (pattern_matches(&rule.pattern, VERDICT_ALLOW,
                        &(struct target){query_for("other.test:443").target.host, 443}) &&
        !strstr(saved.done, "other.test"))
        abort();
    if (strpbrk(saved.key, "\r\n") || strpbrk(saved.value, "\r\n"))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_DOC struct doc *doc = doc_parse_loosely((struct bytes){data, size}, &(struct error){0});
    AUTO_FREE char *why = NULL;
    struct question question;
    if (!doc)
        return 0;
    pod_stage_of(doc, &why);
    if (DECODE(question, doc, &question, &(struct error){0}) < 0)
        return 0;
    AUTO_WORLD struct world *world = world_new();
    decider_vouch(world->decider, &question);
    check_saved_rule(world, &question, VERDICT_ALLOW);
    check_saved_rule(world, &question, VERDICT_DENY);
    RELEASE(question, &question);
    return 0;
}
