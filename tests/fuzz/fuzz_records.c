/* What stored files hold. What reading gives must survive being written and read again. */
#include <stdlib.h>

#include "weir/proto/rules.h"
#include "weir/store.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct doc *record_rewritten(const struct doc *doc)
{
    struct record record;
    if (DECODE(record, doc, &record, &(struct error){0}) < 0)
        return NULL;
    struct doc *again = ENCODE(record, &record);
    RELEASE(record, &record);
    return again;
}

static struct doc *policy_rewritten(const struct doc *doc)
{
    struct error err;
    AUTO_POLICY struct policy *policy = policy_new();
    struct rule_entries read = {0}, written = {0};
    bool valid =
        doc && DECODE(rule_entries, doc, &read, &err) == 0 && policy_add_entries(policy, &read, &err) == 0;
    rule_entries_add_policy(&written, policy);
    struct doc *again = valid ? ENCODE(rule_entries, &written) : NULL;
    RELEASE(rule_entries, &read);
    RELEASE(rule_entries, &written);
    return again;
}

static void check_settles(const struct doc *doc, struct doc *(*rewritten)(const struct doc *))
{
    AUTO_DOC struct doc *once = rewritten(doc);
    AUTO_DOC struct doc *twice = once ? rewritten(once) : NULL;
    if (once && (!twice || !doc_equal(once, twice)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_DOC struct doc *doc = doc_parse((struct bytes){data, size}, &(struct error){0});
    if (!doc)
        return 0;
    check_settles(doc, record_rewritten);
    check_settles(doc_get(doc, "rules"), policy_rewritten);
    return 0;
}
