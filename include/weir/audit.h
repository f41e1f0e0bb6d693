/* The audit log: JSON Lines, each chained to the one before it and signed with the user's Ed25519 key.
 *
 *   {"seq":2,"time":"...","event":"...", ... ,"prev":"SHA-256 OF LINE 1","sig":"SIGNATURE OF THIS LINE"}
 *
 * The signature covers the line up to `,"sig"`. The first entry, "log", holds the format's version and
 * the key's id. The last entry of a finished log is "seal". docs/reference/audit.md lists the others. */
#ifndef WEIR_AUDIT_H
#define WEIR_AUDIT_H

#include "weir/base/doc.h"

#define AUDIT_LOG_FILE "audit.jsonl"
#define AUDIT_HEAD_FILE "audit.head" /* a copy of the newest seal, which shows a log that was cut back */
#define AUDIT_KEY_FILE "key.pem"     /* beside the copy of another machine's log */
/* In an entry that repeats one of another machine's log: its number there. It keeps that entry's time. */
#define AUDIT_FAR_KEY "far"

enum {
    AUDIT_VERSION = 1,
    AUDIT_MAX_LINE_BYTES = 8 << 20,
    AUDIT_MAX_TEXT_BYTES = 2048, /* a longer field is cut, and ends in "..." */
    AUDIT_DEFAULT_MAX_BYTES = 256 << 20,
};

/* Keys */

struct audit_public_key {
    uint8_t bytes[32];
};

/* A SHA-256 in hexadecimal. */
struct audit_digest {
    char hex[65];
};

struct audit_digest audit_digest_of(struct bytes data);

/* The public half of the key in `key_dir`. A missing key is made if `create`, and otherwise ENOENT. */
int audit_key_public(const char *key_dir, bool create, struct audit_public_key *out, struct error *err);

/* PEM, as openssl writes and reads it. */
char *audit_key_to_pem(const struct audit_public_key *key);
int audit_key_from_pem(const char *text, struct audit_public_key *out, struct error *err);

/* The SHA-256 of the key's DER form. */
struct audit_digest audit_key_id(const struct audit_public_key *key);

/* Writing. Any number of processes may write one log at once. Nothing is synced to the disk. */

struct audit;

struct audit_options {
    const char *dir;           /* where the log lives; it must exist */
    const char *key_dir;       /* where the key lives, or is to be made */
    const char *name;          /* the session's, for the first entry and for syslog */
    uint64_t max_bytes;        /* 0: AUDIT_DEFAULT_MAX_BYTES */
    bool syslog;               /* forward each line too, never waiting for the daemon */
    const char *syslog_socket; /* NULL: /dev/log */
};

/* Starts or continues a log. One that its last writer left unsealed gets a "recovered" entry. */
int audit_open(const struct audit_options *options, struct audit **out, struct error *err);

/* Adds `event`, one of proto/events.h, whole or not at all. Query strings are taken out, and
 * whatever could be a secret out of "command". Past `max_bytes`, the events that an agent can cause fail
 * with EFBIG. After any failure the caller must not let the event take effect. */
int audit_append(struct audit *log, const struct doc *event, struct error *err);

/* After a failure: whether the log, with this as its new `max_bytes`, and the disk have room again. */
bool audit_has_room(struct audit *log, uint64_t max_bytes);
/* Seals the log, unless another writer still has it open, and frees `log`. NULL is fine. */
int audit_close(struct audit *log, struct error *err);

/* Opens, appends and closes. */
int audit_append_once(const struct audit_options *options, const struct doc *event, struct error *err);

/* Reading */

/* A descriptor for reading. Refuses anything but a regular file, without blocking. */
int audit_open_file(const char *path, struct error *err);

/* Whether a writer, other than through `fd`, has the log open. */
bool audit_is_being_written(int fd);

/* Whole lines from a descriptor that it borrows. Zero it, set `fd`, and `offset` to the start of a line. */
struct audit_reader {
    int fd;
    uint64_t offset; /* of the next line */
    struct buffer ahead;
    size_t consumed;
};

/* 1 and a line without its newline, valid until the next call; 0 when no whole line is left for now. */
int audit_reader_next(struct audit_reader *reader, struct bytes *line, struct error *err);
void audit_reader_release(struct audit_reader *reader);

#define AUTO_AUDIT_READER AUTO(audit_reader_release)

/* Finds where the last `count` whole lines begin. For 0, that is just after the last newline. */
int audit_tail_offset(int fd, size_t count, uint64_t *offset, struct error *err);

/* The line's object, or NULL unless it has a number and an event. The signature is not checked. */
struct doc *audit_entry_parse(struct bytes line);

/* Fails when `first` is the first entry of a format that is newer than this build. */
int audit_check_version(const struct doc *first, struct error *err);

/* An entry, or an event, as one line for people, without its time. Safe to show. */
char *audit_describe(const struct doc *entry);

/* A copy of the log that another machine writes */

struct audit_copy;

/* Opens the one in `dir`, or starts it, and keeps the key beside it. */
struct audit_copy *audit_copy_open(const char *dir, const char *key_pem, struct error *err);
uint64_t audit_copy_size(const struct audit_copy *copy);
/* Adds a line, and returns its entry. A line that is not the next, or not the key's, is kept as evidence, and
 * after it nothing more is taken. */
struct doc *audit_copy_add(struct audit_copy *copy, struct bytes line, struct error *err);
void audit_copy_close(struct audit_copy *copy); /* NULL is fine */

/* Verifying */

enum audit_state {
    AUDIT_SEALED,   /* whole */
    AUDIT_OPEN,     /* whole so far, and still being written */
    AUDIT_UNSEALED, /* what is there is true, but entries may be missing at `line` */
    AUDIT_BROKEN,   /* not what was written, from `line` on */
};

struct audit_report {
    enum audit_state state;
    uint64_t entries;         /* that were found true */
    struct audit_digest head; /* of the last of them */
    uint64_t line;            /* counted from 1; 0 when nothing is wrong */
    struct error problem;     /* names the line */
    uint64_t bytes;           /* that those entries take */
};

struct audit_check {
    int fd;
    const struct audit_public_key *key;
    struct bytes head_file; /* the content of AUDIT_HEAD_FILE, or empty */

    /* Optional: sees the entries in order. Believe them only if the log does not prove broken. */
    void (*visit)(void *context, const struct doc *entry, const struct audit_digest *digest);
    void *context;

    /* Optional, for a part of the log: it follows the entries that an earlier check found true, and ends with
     * the line that reaches this many bytes. The line at which a part is broken is not searched for. */
    const struct audit_report *after;
    uint64_t most_bytes;
};

/* Fails only when the log cannot be read, or has a newer version. */
int audit_verify(const struct audit_check *check, struct audit_report *out, struct error *err);

#endif
