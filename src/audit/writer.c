#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "entry.h"
#include "forward.h"
#include "locks.h"
#include "tally.h"
#include "weir/sys.h"

enum { HEAD_FILE_MAX_BYTES = 4096, ROOM_BYTES = 64 << 10 };

struct audit {
    int dir;
    int fd;
    char *path; /* for messages */
    uint64_t max_bytes;
    struct signing_key key;
    struct forwarder forwarder;

    /* The end of the file, as this writer last saw it. */
    uint64_t size;
    struct chain chain;
    bool sealed;
    uint64_t torn_bytes; /* of half a line, removed and not yet reported */
    bool tally_is_due;
};

static void audit_free(struct audit *log)
{
    fd_close(&log->dir);
    fd_close(&log->fd);
    signing_key_release(&log->key);
    forwarder_release(&log->forwarder);
    free(log->path);
    free(log);
}

/* Overwritten in place: replacing a file makes ext4 write it out at once. */
static void write_head_file(const struct audit *log, struct bytes line)
{
    AUTO_FD int fd = openat(log->dir, AUDIT_HEAD_FILE, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || fd_write_all(fd, line) < 0 || ftruncate(fd, (off_t)line.length) < 0)
        unlinkat(log->dir, AUDIT_HEAD_FILE, 0);
}

static uint64_t newest_seal(const struct audit *log)
{
    struct error ignored;
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(log->dir, AUDIT_HEAD_FILE, HEAD_FILE_MAX_BYTES, &text, &ignored) < 0)
        return 0;
    AUTO_DOC struct doc *seal = audit_entry_parse(buffer_bytes(&text));
    return (uint64_t)doc_int(seal, "seq", 0);
}

static int write_entry(struct audit *log, const struct doc *event, struct error *err)
{
    struct chain next = log->chain;
    AUTO_BUFFER struct buffer line = {0};
    entry_write(&next, event, clock_unix_ms(), &log->key, &line);
    if (line.length > AUDIT_MAX_LINE_BYTES)
        return error_set(err, "the entry is longer than %s", size_label(AUDIT_MAX_LINE_BYTES).text);

    if (fd_write_all(log->fd, buffer_bytes(&line)) < 0) {
        int cause = errno;
        if (ftruncate(log->fd, (off_t)log->size) == 0)
            errno = cause;
        return error_errno(err, "adding an entry");
    }
    log->tally_is_due |= log->size % TALLY_EVERY_BYTES + line.length >= TALLY_EVERY_BYTES;
    log->size += line.length;
    log->chain = next;
    log->sealed = entry_is(event, "seal");
    if (log->sealed)
        write_head_file(log, buffer_bytes(&line));
    forwarder_send(&log->forwarder, (struct bytes){(const uint8_t *)line.data, line.length - 1});
    return 0;
}

static int read_line_at(int fd, uint64_t offset, struct buffer *out, struct error *err)
{
    AUTO_AUDIT_READER struct audit_reader reader = {.fd = fd, .offset = offset};
    struct bytes line;
    int found = audit_reader_next(&reader, &line, err);
    if (found > 0)
        buffer_add(out, line.data, line.length);
    return found;
}

/* Learns what other writers have added. Half a line, from one that died, is removed. */
static int read_end(struct audit *log, uint64_t file_size, struct error *err)
{
    uint64_t offset;
    AUTO_BUFFER struct buffer line = {0};
    if (audit_tail_offset(log->fd, 1, &offset, err) < 0)
        return -1;
    int found = read_line_at(log->fd, offset, &line, err);
    if (found < 0)
        return -1;

    if (found) {
        AUTO_DOC struct doc *entry = audit_entry_parse(buffer_bytes(&line));
        if (!entry || !entry_is_signed_by(buffer_bytes(&line), &log->key.public))
            return error_set(err, "its last line is damaged, or was signed with another key; "
                                  "move the file away to begin a new log");
        log->chain = (struct chain){(uint64_t)doc_int(entry, "seq", 0), audit_digest_of(buffer_bytes(&line))};
        log->sealed = entry_is(entry, "seal");
        log->size = offset + line.length + 1;
    }
    if (file_size > log->size && ftruncate(log->fd, (off_t)log->size) < 0)
        return error_errno(err, "removing half a line");
    log->torn_bytes += file_size - log->size;
    return 0;
}

static int catch_up(struct audit *log, struct error *err)
{
    struct stat status;
    if (fstat(log->fd, &status) < 0)
        return error_errno(err, "looking at it");
    if (status.st_nlink == 0 || (uint64_t)status.st_size < log->size)
        return error_set(err, "it was removed, replaced or cut short while in use");
    return (uint64_t)status.st_size == log->size ? 0 : read_end(log, (uint64_t)status.st_size, err);
}

static int write_recovered(struct audit *log, uint64_t lost_seal, struct error *err)
{
    AUTO_DOC struct doc *event = doc_event("recovered");
    if (log->torn_bytes)
        doc_set_int(event, "torn_bytes", (int64_t)log->torn_bytes);
    if (lost_seal)
        doc_set_int(event, "lost_seal", (int64_t)lost_seal);
    if (write_entry(log, event, err) < 0)
        return -1;
    log->torn_bytes = 0;
    return 0;
}

static int write_first_entry(struct audit *log, const char *name, struct error *err)
{
    AUTO_DOC struct doc *event = doc_event("log");
    doc_set_int(event, "version", AUDIT_VERSION);
    doc_set_string(event, "name", name);
    doc_set_string(event, "weir", WEIR_VERSION);
    doc_set_string(event, "key", audit_key_id(&log->key.public).hex);
    return write_entry(log, event, err);
}

static int check_version(int fd, struct error *err)
{
    AUTO_BUFFER struct buffer line = {0};
    if (read_line_at(fd, 0, &line, err) < 0)
        return -1;
    AUTO_DOC struct doc *first = audit_entry_parse(buffer_bytes(&line));
    return audit_check_version(first, err);
}

static int join(struct audit *log, const char *name, struct error *err)
{
    if (check_version(log->fd, err) < 0 || catch_up(log, err) < 0)
        return -1;
    bool abandoned = log->chain.seq > 0 && !log->sealed && !audit_is_being_written(log->fd);
    uint64_t seal = newest_seal(log);
    uint64_t lost_seal = seal > log->chain.seq ? seal : 0;

    if (log_lock_set(log->fd, LOCK_PRESENT, F_RDLCK) < 0)
        return error_errno(err, "locking it");
    if (log->chain.seq == 0 && write_first_entry(log, name, err) < 0)
        return -1;
    if ((abandoned || lost_seal || log->torn_bytes) && write_recovered(log, lost_seal, err) < 0)
        return -1;
    if (lost_seal)
        unlinkat(log->dir, AUDIT_HEAD_FILE, 0);
    return 0;
}

static int lock(const struct audit *log, struct error *err)
{
    return log_lock_set(log->fd, LOCK_APPENDING, F_WRLCK) < 0 ? error_errno(err, "locking it") : 0;
}

/* Passes `result` on, and names the log in a failure. */
static int unlock(const struct audit *log, int result, struct error *err)
{
    log_lock_set(log->fd, LOCK_APPENDING, F_UNLCK);
    return result < 0 ? error_wrap(err, "writing the audit log %s", log->path) : 0;
}

static int open_files(struct audit *log, const struct audit_options *options, struct error *err)
{
    if (forwarder_open(&log->forwarder, options, err) < 0 ||
        signing_key_load(options->key_dir, true, &log->key, err) < 0)
        return -1;
    log->dir = dir_open(AT_FDCWD, options->dir, err);
    if (log->dir < 0)
        return error_wrap(err, "opening the audit log");
    log->fd = openat(log->dir, AUDIT_LOG_FILE, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (log->fd < 0)
        return error_errno(err, "opening the audit log %s", log->path);
    return unlock(log, lock(log, err) < 0 ? -1 : join(log, options->name, err), err);
}

int audit_open(const struct audit_options *options, struct audit **out, struct error *err)
{
    struct audit *log = NEW(struct audit);
    log->dir = log->fd = -1;
    log->path = path_join(options->dir, AUDIT_LOG_FILE);
    log->max_bytes = options->max_bytes ? options->max_bytes : AUDIT_DEFAULT_MAX_BYTES;
    log->chain = chain_start();
    if (open_files(log, options, err) < 0) {
        audit_free(log);
        return -1;
    }
    *out = log;
    return 0;
}

/* These events follow an act of the user's, so the agent cannot flood them, and a full log still takes them.
 */
static bool is_beyond_the_agent(const struct doc *event)
{
    static const char *const events[] = {
        "start",  "exit",  "exec",       "stop",   "rename", "failure", "policy", "answer",
        "revoke", "mode",  "trust",      "land",   "sync",   "rewind",  "undo",   "discard",
        "freeze", "thaw",  "gate",       "limits", "open",   "network", "verify", "open_end",
        "image",  "setup", "time_limit", "send",   "copy",   "system",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(events); i++)
        if (entry_is(event, events[i]))
            return true;
    return false;
}

static int append(struct audit *log, const struct doc *event, struct error *err)
{
    if (catch_up(log, err) < 0 || (log->torn_bytes && write_recovered(log, 0, err) < 0))
        return -1;
    if (log->size >= log->max_bytes && !is_beyond_the_agent(event))
        return error_coded(err, EFBIG, "it has reached %s; raise [audit] max_size",
                           size_label(log->max_bytes).text);
    return write_entry(log, event, err);
}

int audit_append(struct audit *log, const struct doc *event, struct error *err)
{
    /* Before the entry, so that a land's own is never the tally's last, with nothing to show that it is
     * there. */
    if (log->tally_is_due)
        tally_advance(log->dir, log->fd, &log->key);
    log->tally_is_due = false;
    return unlock(log, lock(log, err) < 0 ? -1 : append(log, event, err), err);
}

bool audit_has_room(struct audit *log, uint64_t max_bytes)
{
    struct error ignored;
    struct statvfs disk;
    log->max_bytes = max_bytes ? max_bytes : AUDIT_DEFAULT_MAX_BYTES;
    return unlock(log, lock(log, &ignored) < 0 ? -1 : catch_up(log, &ignored), &ignored) == 0 &&
           log->size < log->max_bytes && fstatvfs(log->fd, &disk) == 0 &&
           disk.f_bavail * disk.f_frsize >= ROOM_BYTES;
}

static int leave(struct audit *log, struct error *err)
{
    int result = catch_up(log, err);
    if (result == 0 && !log->sealed && !audit_is_being_written(log->fd)) {
        AUTO_DOC struct doc *seal = doc_event("seal");
        if (log->forwarder.lost)
            doc_set_int(seal, "syslog_lost", (int64_t)log->forwarder.lost);
        result = write_entry(log, seal, err);
    }
    log_lock_set(log->fd, LOCK_PRESENT, F_UNLCK);
    return result;
}

int audit_close(struct audit *log, struct error *err)
{
    if (!log)
        return 0;
    int result = unlock(log, lock(log, err) < 0 ? -1 : leave(log, err), err);
    audit_free(log);
    return result;
}

int audit_append_once(const struct audit_options *options, const struct doc *event, struct error *err)
{
    struct audit *log;
    if (audit_open(options, &log, err) < 0)
        return -1;
    struct error later;
    int result = audit_append(log, event, err);
    return audit_close(log, result < 0 ? &later : err) < 0 ? -1 : result;
}
