#include "weir/audit/receipt.h"

#include "tally.h"

#define PAYLOAD_TYPE "application/vnd.in-toto+json"

struct doc *audit_receipt_statement(const struct audit_check *check, int tally_dir, struct error *err)
{
    AUTO_SUMMARY struct summary summary = {0};
    struct audit_report report;
    if (tally_read(tally_dir, check, &summary, &report, err) < 0)
        return NULL;
    if (report.state == AUDIT_BROKEN || report.entries == 0) {
        error_format_set(err, "the log does not verify, so it cannot back a receipt: %s",
                         report.problem.message);
        return NULL;
    }
    summary.gap |= report.state == AUDIT_UNSEALED;
    return summary_statement(&summary);
}

struct doc *audit_receipt_envelope(const struct doc *statement, const char *key_dir, struct error *err)
{
    AUTO_SIGNING_KEY struct signing_key key = {0};
    if (signing_key_load(key_dir, false, &key, err) < 0)
        return NULL;

    AUTO_BUFFER struct buffer payload = {0};
    doc_write(statement, DOC_ONE_LINE, &payload);
    /* DSSE signs this encoding of the type and the payload, not the payload alone. */
    AUTO_FREE char *encoding = str_format("DSSEv1 %zu %s %zu %s", sizeof PAYLOAD_TYPE - 1, PAYLOAD_TYPE,
                                          payload.length, buffer_text(&payload));
    AUTO_FREE char *signature = signature_make(&key, bytes_of(encoding));
    AUTO_FREE char *payload_text = audit_base64(buffer_bytes(&payload));

    struct doc *envelope = doc_object();
    doc_set_string(envelope, "payloadType", PAYLOAD_TYPE);
    doc_set_string(envelope, "payload", payload_text);
    struct doc *signer = doc_append_object(doc_child_array(envelope, "signatures"));
    doc_set_string(signer, "keyid", audit_key_id(&key.public).hex);
    doc_set_string(signer, "sig", signature);
    return envelope;
}
