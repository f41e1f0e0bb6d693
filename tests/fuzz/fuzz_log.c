/* Any bytes as a log file; and, signed line by line, as the events of a true log. */
#include <stdlib.h>
#include <string.h>

#include "../../src/audit/entry.h"
#include "weir/audit/receipt.h"
#include "weir/decide/tripwire.h"
#include "weir/sys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static enum audit_state examine(struct bytes log, const struct audit_public_key *key)
{
    struct error err;
    AUTO_FD int fd = fd_in_memory("log", log, &err);
    struct audit_check check = {.fd = fd, .key = key, .head_file = log};
    struct audit_report report;
    uint64_t offset;
    if (audit_tail_offset(fd, 2, &offset, &err) < 0 || offset > log.length)
        abort();
    if (audit_verify(&check, &report, &err) < 0)
        return AUDIT_UNSEALED;

    AUTO_DOC struct doc *statement = audit_receipt_statement(&check, -1, &err);
    if (statement)
        free(audit_receipt_markdown(statement));
    return report.state;
}

static void show_and_judge(const struct doc *event, struct tripwire_memory *memory)
{
    static const struct config config = {
        .tripwires = {.upload = 10, .refused = 3, .deleted = 50, .tor = true, .doh = true}};
    enum tripwire wire;
    AUTO_MESSAGE struct message typed = {.body = doc_copy(event)};
    if (message_decode(&typed, &log_events, NULL, &(struct error){0}) == 0)
        free(tripwire_judge(memory, &config, &typed, 0, &wire));
    AUTO_FREE char *sentence = audit_describe(event);
    if (strpbrk(sentence, "\033\n\r"))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct signing_key key;
    signing_key_from_seed((const uint8_t[KEY_BYTES]){1}, &key);
    if (examine((struct bytes){data, size}, &key.public) == AUDIT_SEALED)
        abort();

    struct error err;
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    audit_key_from_pem(text, &(struct audit_public_key){0}, &err);

    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, "\n");
    AUTO(tripwire_memory_release) struct tripwire_memory memory = {0};
    AUTO_BUFFER struct buffer log = {0};
    struct chain chain = chain_start();
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_DOC struct doc *event = doc_parse(bytes_of(lines.items[i]), &err);
        if (!event)
            continue;
        show_and_judge(event, &memory);
        entry_write(&chain, event, 0, &key, &log);
    }
    if (examine(buffer_bytes(&log), &key.public) == AUDIT_BROKEN)
        abort();
    return 0;
}
