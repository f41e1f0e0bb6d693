/* What messages and stored files hold. Reading is lenient, but what it gives must then survive being written
 * and read again. */
#include <stdlib.h>

#include "weir/client/network.h"
#include "weir/proto/rules.h"
#include "weir/store.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct doc *record_rewritten(const struct doc *doc)
{
    AUTO_RECORD struct record record = {0};
    project_at("/project", &record.project);
    record_decode(doc, &record);
    return record_encode(&record);
}

static struct doc *policy_rewritten(const struct doc *doc)
{
    AUTO_POLICY struct policy *policy = policy_new();
    return policy_decode(doc, policy, &(struct error){0}) < 0 ? NULL : policy_encode(policy);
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

    struct network_status status;
    network_status_decode(doc_get(doc, "status"), &status);
    if (status.forward_count > GATEWAY_MAX_FORWARDS || status.server_count > GATEWAY_MAX_SERVERS)
        abort();
    AUTO(network_report_release) struct network_report report = {0};
    network_report_decode(doc, &report);
    return 0;
}
