#include "entry.h"

#include <string.h>

#define SIGNATURE_OPENS ",\"sig\":\""
#define SIGNATURE_CLOSES "\"}"

struct chain chain_start(void)
{
    struct chain chain = {0};
    memset(chain.head.hex, '0', sizeof chain.head.hex - 1);
    return chain;
}

bool entry_key_is_reserved(const char *key)
{
    static const char *const reserved[] = {"seq", "time", "event", "prev", "sig"};
    for (size_t i = 0; i < ARRAY_LENGTH(reserved); i++)
        if (str_equal(key, reserved[i]))
            return true;
    return false;
}

void entry_write(struct chain *chain, const struct doc *event, int64_t unix_ms, const struct signing_key *key,
                 struct buffer *out)
{
    AUTO_DOC struct doc *entry = doc_object();
    doc_set_int(entry, "seq", (int64_t)++chain->seq);
    const struct label now = time_label(unix_ms);
    doc_set_string(entry, "time",
                   doc_get(event, AUDIT_FAR_KEY) ? doc_string(event, "time", now.text) : now.text);
    doc_set_string(entry, "event", doc_string(event, "event", "unknown"));
    for (const char *name = doc_next_key(event, NULL); name; name = doc_next_key(event, name))
        if (!entry_key_is_reserved(name) && doc_get(event, name))
            doc_set(entry, name, redact_field(name, doc_get(event, name)));
    doc_set_string(entry, "prev", chain->head.hex);

    size_t start = out->length;
    doc_write(entry, DOC_ONE_LINE, out);
    buffer_truncate(out, out->length - strlen("}"));
    AUTO_FREE char *signature = signature_make(key, bytes_from(buffer_bytes(out), start));
    buffer_addf(out, SIGNATURE_OPENS "%s" SIGNATURE_CLOSES, signature);
    chain->head = audit_digest_of(bytes_from(buffer_bytes(out), start));
    buffer_add_char(out, '\n');
}

struct doc *audit_entry_parse(struct bytes line)
{
    struct error ignored;
    AUTO_DOC struct doc *entry = line.length ? doc_parse(line, &ignored) : NULL;
    if (doc_int(entry, "seq", 0) < 1 || !doc_string(entry, "event", NULL))
        return NULL;
    return TAKE(entry);
}

bool entry_is_signed_by(struct bytes line, const struct audit_public_key *key)
{
    const size_t opens = strlen(SIGNATURE_OPENS);
    const size_t suffix = opens + SIGNATURE_TEXT_BYTES + strlen(SIGNATURE_CLOSES);
    if (line.length <= suffix)
        return false;

    struct bytes message = {line.data, line.length - suffix};
    struct bytes signature = {line.data + message.length + opens, SIGNATURE_TEXT_BYTES};
    return memcmp(line.data + message.length, SIGNATURE_OPENS, opens) == 0 &&
           memcmp(signature.data + signature.length, SIGNATURE_CLOSES, strlen(SIGNATURE_CLOSES)) == 0 &&
           signature_holds(key, message, signature);
}

bool entry_is(const struct doc *entry, const char *event)
{
    return str_equal(doc_string(entry, "event", NULL), event);
}

int audit_check_version(const struct doc *first, struct error *err)
{
    int64_t version = entry_is(first, "log") ? doc_int(first, "version", 0) : 0;
    if (version > AUDIT_VERSION)
        return error_set(err, "the log has format %lld, and this weir knows only %d; upgrade weir",
                         (long long)version, AUDIT_VERSION);
    return 0;
}
