/* The last signature vouches for the whole chain before it, so a true log needs only that one checked.
 * Every signature is checked only to find the place where a log has gone wrong. */
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "entry.h"

enum depth { LAST_SIGNATURE, EVERY_SIGNATURE };

struct walk {
    const struct audit_check *check;
    enum depth depth;
    struct audit_report *report;
    struct chain chain;
    struct buffer last_line;
    bool sealed;
    uint64_t first_gap;  /* the first "recovered" entry */
    struct chain anchor; /* the seal of the head file; its number is 0 when there is none */
};

#define FOUND(walk, new_state, at, ...)                          \
    do {                                                         \
        (walk)->report->state = (new_state);                     \
        (walk)->report->line = (at);                             \
        error_format_set(&(walk)->report->problem, __VA_ARGS__); \
    } while (0)

static void report_bad_signature(struct walk *walk, const struct doc *entry, uint64_t number)
{
    struct audit_digest expected = audit_key_id(walk->check->key);
    const char *named = number == 1 ? doc_string(entry, "key", NULL) : NULL;
    if (named && !str_equal(named, expected.hex))
        FOUND(walk, AUDIT_BROKEN, number,
              "line 1 names the key %.16s, not %.16s; give the signer's public key with --key", named,
              expected.hex);
    else
        FOUND(walk, AUDIT_BROKEN, number, "line %" PRIu64 " was changed: its signature does not match",
              number);
}

static bool is_in_place(struct walk *walk, struct bytes line, const struct doc *entry)
{
    uint64_t number = walk->chain.seq + 1;
    uint64_t seq = (uint64_t)doc_int(entry, "seq", 0);
    if (!entry)
        FOUND(walk, AUDIT_BROKEN, number, "line %" PRIu64 " was changed or cut: it is not an entry", number);
    else if (walk->depth == EVERY_SIGNATURE && !entry_is_signed_by(line, walk->check->key))
        report_bad_signature(walk, entry, number);
    else if (seq != number)
        FOUND(walk, AUDIT_BROKEN, number, "line %" PRIu64 " holds entry %" PRIu64 ": lines were %s", number,
              seq, seq > number ? "dropped or swapped" : "repeated or swapped");
    else if (!str_equal(doc_string(entry, "prev", NULL), walk->chain.head.hex))
        FOUND(walk, AUDIT_BROKEN, number,
              "line %" PRIu64 " does not follow the line before: it is from another log", number);
    else if (number == walk->anchor.seq && !str_equal(audit_digest_of(line).hex, walk->anchor.head.hex))
        FOUND(walk, AUDIT_BROKEN, number, "line %" PRIu64 " is not the seal that " AUDIT_HEAD_FILE " holds",
              number);
    return walk->report->state != AUDIT_BROKEN;
}

static int take_line(struct walk *walk, struct bytes line, struct error *err)
{
    AUTO_DOC struct doc *entry = audit_entry_parse(line);
    if (walk->chain.seq == 0 && audit_check_version(entry, err) < 0)
        return -1;
    if (!is_in_place(walk, line, entry))
        return 0;

    walk->chain = (struct chain){walk->chain.seq + 1, audit_digest_of(line)};
    walk->sealed = entry_is(entry, "seal");
    if (!walk->first_gap && entry_is(entry, "recovered"))
        walk->first_gap = walk->chain.seq;
    buffer_truncate(&walk->last_line, 0);
    buffer_add(&walk->last_line, line.data, line.length);
    if (walk->check->visit && walk->depth == LAST_SIGNATURE)
        walk->check->visit(walk->check->context, entry, &walk->chain.head);
    return 0;
}

static void judge_end(struct walk *walk, bool torn, bool being_written)
{
    uint64_t last = walk->chain.seq;
    if (last > 0 && !entry_is_signed_by(buffer_bytes(&walk->last_line), walk->check->key))
        report_bad_signature(walk, NULL, last);
    else if (walk->anchor.seq > last)
        FOUND(walk, AUDIT_BROKEN, last + 1,
              "the log was cut off at line %" PRIu64 ": it was sealed at line %" PRIu64, last + 1,
              walk->anchor.seq);
    else if (walk->first_gap)
        FOUND(walk, AUDIT_UNSEALED, walk->first_gap,
              "the log was found unsealed, and continued at line %" PRIu64
              ": entries just before that may be missing",
              walk->first_gap);
    else if (being_written)
        walk->report->state = AUDIT_OPEN;
    else if (torn)
        FOUND(walk, AUDIT_UNSEALED, last + 1, "the log is unsealed: line %" PRIu64 " is cut off", last + 1);
    else if (!walk->sealed)
        FOUND(walk, AUDIT_UNSEALED, last + 1,
              "the log is unsealed: it ends before line %" PRIu64
              ", after a crash or a cut, or as a copy of a running session's",
              last + 1);
}

static int walk_lines(struct walk *walk, struct error *err)
{
    /* Whether the log has a writer is asked before and after reading, because one may come or go meanwhile.
     */
    bool being_written = audit_is_being_written(walk->check->fd);
    AUTO_AUDIT_READER struct audit_reader reader = {walk->check->fd,
                                                    walk->check->after ? walk->check->after->bytes : 0};
    uint64_t end = walk->check->most_bytes ? reader.offset + walk->check->most_bytes : UINT64_MAX;
    struct bytes line;
    int more = 0;
    while (walk->report->state != AUDIT_BROKEN && reader.offset < end &&
           (more = audit_reader_next(&reader, &line, err)) > 0)
        if (take_line(walk, line, err) < 0)
            return -1;
    if (more < 0 && err->code != EMSGSIZE)
        return -1;
    if (more < 0)
        FOUND(walk, AUDIT_BROKEN, walk->chain.seq + 1, "line %" PRIu64 " is too long for an entry",
              walk->chain.seq + 1);

    walk->report->bytes = reader.offset;
    struct stat status;
    if (fstat(reader.fd, &status) < 0)
        return error_errno(err, "reading the log");
    if (walk->report->state != AUDIT_BROKEN)
        judge_end(walk, (uint64_t)status.st_size > reader.offset,
                  being_written || audit_is_being_written(reader.fd));
    return 0;
}

/* A head file that is not a true seal proves nothing, and is passed over. */
static struct chain read_anchor(const struct audit_check *check)
{
    struct bytes line = {check->head_file.data, check->head_file.length ? check->head_file.length - 1 : 0};
    AUTO_DOC struct doc *seal = audit_entry_parse(line);
    if (!entry_is(seal, "seal") || !entry_is_signed_by(line, check->key))
        return chain_start();
    return (struct chain){(uint64_t)doc_int(seal, "seq", 0), audit_digest_of(line)};
}

static int verify_at(enum depth depth, const struct audit_check *check, struct audit_report *out,
                     struct error *err)
{
    *out = (struct audit_report){.state = AUDIT_SEALED};
    struct walk walk = {
        .check = check, .depth = depth, .report = out, .chain = chain_start(), .anchor = read_anchor(check)};
    if (check->after)
        walk.chain = (struct chain){check->after->entries, check->after->head};
    int result = walk_lines(&walk, err);
    buffer_release(&walk.last_line);
    out->entries = walk.chain.seq;
    out->head = walk.chain.head;
    return result;
}

int audit_verify(const struct audit_check *check, struct audit_report *out, struct error *err)
{
    if (verify_at(LAST_SIGNATURE, check, out, err) < 0)
        return -1;
    return out->state == AUDIT_BROKEN && !check->after && !check->most_bytes
               ? verify_at(EVERY_SIGNATURE, check, out, err)
               : 0;
}
