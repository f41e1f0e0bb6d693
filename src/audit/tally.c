#include "tally.h"

#include <stdio.h>
#include <string.h>

#include "weir/sys.h"

#define TALLY_FILE "audit.tally"

/* The file is a signature, then the rest that it covers. That starts with these words, which neither an entry
 * nor a receipt can start with. The number changes whenever a summary comes to hold more. */
static const char heading[] = "\nweir tally 1\n";

enum { TALLY_MAX_BYTES = 64 << 20, MOST_STEP_BYTES = 2 * TALLY_EVERY_BYTES };

static struct doc *load(int dir, const struct audit_public_key *key)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    if (dir < 0 || file_read(dir, TALLY_FILE, TALLY_MAX_BYTES, &text, &ignored) < 0 ||
        text.length < SIGNATURE_TEXT_BYTES || !str_starts_with(text.data + SIGNATURE_TEXT_BYTES, heading))
        return NULL;
    struct bytes whole = buffer_bytes(&text), covered = bytes_from(whole, SIGNATURE_TEXT_BYTES);
    return signature_holds(key, covered, (struct bytes){whole.data, SIGNATURE_TEXT_BYTES})
               ? doc_parse(bytes_from(covered, strlen(heading)), &ignored)
               : NULL;
}

int tally_read(int dir, const struct audit_check *check, struct summary *out, struct audit_report *report,
               struct error *err)
{
    AUTO_DOC struct doc *tally = load(dir, check->key);
    struct audit_check reading = *check;
    reading.visit = summary_take;
    reading.context = out;
    if (tally) {
        struct audit_report known = {.entries = (uint64_t)doc_int(tally, "entries", 0),
                                     .bytes = (uint64_t)doc_int(tally, "bytes", 0)};
        snprintf(known.head.hex, sizeof known.head.hex, "%s", doc_string(tally, "head", ""));
        reading.after = &known;
        *out = summary_decode(doc_get(tally, "summary"));
        if (audit_verify(&reading, report, err) == 0 && report->state != AUDIT_BROKEN)
            return 0;
        summary_release(out);
        reading.after = NULL;
    }
    *out = summary_new(check->key);
    return audit_verify(&reading, report, err);
}

void tally_advance(int dir, int log, const struct signing_key *key)
{
    const struct audit_check check = {log, &key->public, .most_bytes = MOST_STEP_BYTES};
    AUTO_SUMMARY struct summary summary = {0};
    struct audit_report report;
    struct error ignored;
    if (tally_read(dir, &check, &summary, &report, &ignored) < 0 || report.state == AUDIT_BROKEN)
        return;
    AUTO_DOC struct doc *tally = doc_object();
    AUTO_BUFFER struct buffer covered = {0};
    doc_set_int(tally, "entries", (int64_t)report.entries);
    doc_set_int(tally, "bytes", (int64_t)report.bytes);
    doc_set_string(tally, "head", report.head.hex);
    doc_set(tally, "summary", summary_encode(&summary));
    buffer_add_text(&covered, heading);
    doc_write(tally, DOC_ONE_LINE, &covered);
    AUTO_FREE char *signature = signature_make(key, buffer_bytes(&covered)),
                   *text = str_format("%s%s", signature, buffer_text(&covered));
    file_replace(dir, TALLY_FILE, bytes_of(text), 0600, DURABLE_ACROSS_KILL, &ignored);
}
