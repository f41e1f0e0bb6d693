/* The copy of a log that another machine writes. Each line is checked as it arrives. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "entry.h"
#include "weir/sys.h"

enum { KEY_MAX_BYTES = 4096 };

struct audit_copy {
    int fd;
    struct audit_public_key key;
    struct chain chain;
    uint64_t size;
};

static int load_key(int folder, const char *key_pem, struct audit_public_key *out, struct error *err)
{
    AUTO_BUFFER struct buffer kept = {0};
    if (!path_exists(folder, AUDIT_KEY_FILE) &&
        file_replace(folder, AUDIT_KEY_FILE, bytes_of(key_pem), 0600, DURABLE_ACROSS_POWER_LOSS, err) < 0)
        return -1;
    return file_read(folder, AUDIT_KEY_FILE, KEY_MAX_BYTES, &kept, err) < 0
               ? -1
               : audit_key_from_pem(buffer_text(&kept), out, err);
}

/* Half a line, from a kill, is removed and comes again. */
static int find_end(struct audit_copy *copy, struct error *err)
{
    AUTO_AUDIT_READER struct audit_reader reader = {.fd = copy->fd};
    struct bytes line;
    int found =
        audit_tail_offset(copy->fd, 1, &reader.offset, err) < 0 ? -1 : audit_reader_next(&reader, &line, err);
    if (found < 0)
        return -1;
    AUTO_DOC struct doc *last = found ? audit_entry_parse(line) : NULL;
    if (found)
        copy->chain = (struct chain){(uint64_t)doc_int(last, "seq", 0), audit_digest_of(line)};
    copy->size = reader.offset;
    return ftruncate(copy->fd, (off_t)copy->size) < 0 ? error_errno(err, "cannot cut the log's copy") : 0;
}

struct audit_copy *audit_copy_open(const char *dir, const char *key_pem, struct error *err)
{
    AUTO_FD int folder = dir_make(AT_FDCWD, dir, 0700, err) < 0 ? -1 : dir_open(AT_FDCWD, dir, err);
    if (folder < 0)
        return NULL;
    struct audit_copy *copy = NEW(struct audit_copy);
    *copy = (struct audit_copy){openat(folder, AUDIT_LOG_FILE, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                                .chain = chain_start()};
    if (copy->fd < 0)
        error_format_errno(err, "cannot write in %s", dir);
    else if (load_key(folder, key_pem, &copy->key, err) == 0 && find_end(copy, err) == 0)
        return copy;
    audit_copy_close(copy);
    return NULL;
}

uint64_t audit_copy_size(const struct audit_copy *copy)
{
    return copy->size;
}

struct doc *audit_copy_add(struct audit_copy *copy, struct bytes line, struct error *err)
{
    AUTO_BUFFER struct buffer whole = {0};
    buffer_add(&whole, line.data, line.length);
    buffer_add_char(&whole, '\n');
    if (copy->fd < 0 || fd_write_all(copy->fd, buffer_bytes(&whole)) < 0) {
        error_format_errno(err, "cannot add to its copy");
        fd_close(&copy->fd);
        return NULL;
    }
    copy->size += whole.length;
    AUTO_DOC struct doc *entry = entry_is_signed_by(line, &copy->key) ? audit_entry_parse(line) : NULL;
    if ((uint64_t)doc_int(entry, "seq", 0) != copy->chain.seq + 1 ||
        !str_equal(doc_string(entry, "prev", NULL), copy->chain.head.hex)) {
        error_format_set(err, "line %" PRIu64 " %s", copy->chain.seq + 1,
                         entry ? "does not follow the line before" : "is not signed with the machine's key");
        fd_close(&copy->fd);
        return NULL;
    }
    copy->chain = (struct chain){copy->chain.seq + 1, audit_digest_of(line)};
    return TAKE(entry);
}

void audit_copy_close(struct audit_copy *copy)
{
    if (copy)
        fd_close(&copy->fd);
    free(copy);
}
