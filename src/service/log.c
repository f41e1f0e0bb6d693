/* Adding to a session's log or a project's, and reading one. Nothing is verified on the way. */
#include "handlers.h"
#include "weir/sys/watcher.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>

/* How often a follower looks when inotify cannot serve, and when a writer may be about to go. */
enum { FOLLOW_RETRY_MS = 200 };

enum { BATCH_ENTRIES = 100, BATCH_BYTES = 256 << 10 };

static int append(const struct project *project, struct audit_options options, const struct doc *event,
                  struct error *err)
{
    /* A configuration that is broken at the moment must not keep an event out of the log. */
    struct error ignored;
    AUTO_CONFIG struct config *config = config_load(project->root, &ignored);
    AUTO_FREE char *key_dir = path_state();
    options.key_dir = key_dir;
    options.syslog = config && config->audit.syslog;
    options.max_bytes = config ? config->audit.max_size : 0;
    if (audit_append_once(&options, event, err) < 0)
        return -1;
    store_announce();
    return 0;
}

int log_for_session(const struct record *record, const struct doc *event, struct error *err)
{
    return append(&record->project, (struct audit_options){.dir = record->dir, .name = record->name}, event,
                  err);
}

int log_for_project(const struct project *project, struct outgoing event, struct error *err)
{
    AUTO_DOC struct doc *entry = message_encode(&log_events, event);
    if (project_create(project, err) < 0)
        return -1;
    return append(project, (struct audit_options){.dir = project->state, .name = project_name(project)},
                  entry, err);
}

char *log_path(const char *dir)
{
    return path_join(dir, AUDIT_LOG_FILE);
}

static int64_t parse_time(const char *text)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S.", &parts);
    return rest ? (int64_t)timegm(&parts) * 1000 + strtol(rest, NULL, 10) % 1000 : 0;
}

static enum log_weight weight_of(const struct doc *entry, const char *event)
{
    static const struct {
        const char *word; /* an event, or else a decision */
        enum log_weight weight;
    } weights[] = {
        {"lookup", LOG_ROUTINE},    {"close", LOG_ROUTINE},      {"log", LOG_ROUTINE},
        {"seal", LOG_ROUTINE},      {"question", LOG_WAITING},   {"open", LOG_WAITING},
        {"tripwire", LOG_ALARMING}, {"failure", LOG_ALARMING},   {"freeze", LOG_ALARMING},
        {"damaged", LOG_ALARMING},  {"recovered", LOG_ALARMING}, {"land", LOG_GRANTED},
        {"allow", LOG_GRANTED},     {"ask", LOG_WAITING},        {"deny", LOG_ALARMING},
    };
    const char *decision = doc_string(entry, "decision", NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(weights); i++)
        if (str_equal(weights[i].word, event) || str_equal(weights[i].word, decision))
            return weights[i].weight;
    return LOG_PLAIN;
}

static int describe(struct bytes line, struct log_entry *out, struct error *err)
{
    AUTO_DOC struct doc *entry = audit_entry_parse(line);
    const char *event = doc_string(entry, "event", "damaged");
    *out = (struct log_entry){
        .time_ms = parse_time(doc_string(entry, "time", "")),
        .weight = weight_of(entry, event),
        .event = text_escape(event),
        .sentence = entry ? audit_describe(entry) : str_copy("a damaged line; 'weir audit verify' says more"),
    };
    return audit_check_version(entry, err);
}

/* Sends the next entries. Returns 1 if there may be more, and 0 if there are none for now. */
static int send_batch(const struct service_call *call, struct audit_reader *reader, struct error *err)
{
    struct log_entries batch = {0};
    AUTO_BUFFER struct buffer stored = {0};
    uint64_t start = reader->offset;
    struct bytes line;
    int found = 1;
    while (found > 0 && batch.count < BATCH_ENTRIES && reader->offset - start < BATCH_BYTES &&
           (found = audit_reader_next(reader, &line, err)) > 0) {
        found = describe(line, ARRAY_PUSH(batch.items, batch.count), err) < 0 ? -1 : 1;
        if (REQUEST(call, service_log)->stored) {
            buffer_add(&stored, line.data, line.length);
            buffer_add_char(&stored, '\n');
        }
    }
    batch.offset = reader->offset;
    if (found >= 0 && batch.count)
        call_say(call, with_payload(MESSAGE_OF(service_says_entries, &batch), buffer_bytes(&stored)));
    RELEASE(log_entries, &batch);
    return found;
}

static int send_all(const struct service_call *call, struct audit_reader *reader, struct error *err)
{
    int more = 1;
    while (more > 0)
        more = send_batch(call, reader, err);
    return more;
}

static int follow(const struct service_call *call, const char *path, struct audit_reader *reader,
                  struct error *err)
{
    AUTO_FD int watcher = watcher_open(err);
    if (watcher >= 0 && watcher_add(watcher, path, IN_MODIFY | IN_CLOSE_WRITE, err) < 0)
        fd_close(&watcher);
    for (bool closed = false;;) {
        bool written = audit_is_being_written(reader->fd);
        if (send_all(call, reader, err) < 0)
            return -1;
        /* The kernel reports that a dying writer has closed the file before it drops that writer's lock. */
        struct pollfd waits[] = {{watcher, POLLIN}, {call->interrupt, POLLIN}};
        if (written)
            poll(waits, ARRAY_LENGTH(waits), watcher < 0 || closed ? FOLLOW_RETRY_MS : -1);
        if (!written || waits[1].revents)
            return 0;
        closed = watcher >= 0 && watcher_read(watcher, NULL, NULL) & (IN_CLOSE_WRITE | IN_Q_OVERFLOW);
    }
}

static char *path_for(const struct service_call *call)
{
    return log_path(call->session ? call->session->dir : call->project->state);
}

int serve_log(struct service_call *call, struct error *err)
{
    const struct log_request *request = REQUEST(call, service_log);
    AUTO_FREE char *path = path_for(call);
    AUTO_FD int file = audit_open_file(path, err);
    AUTO_AUDIT_READER struct audit_reader reader = {file, request->offset};
    if (file < 0 && err->code == ENOENT)
        err->code = ENODATA;
    if (file < 0 || (!request->offset && request->last >= 0 &&
                     audit_tail_offset(file, (size_t)request->last, &reader.offset, err) < 0))
        return -1;
    return request->follow && audit_is_being_written(file) ? follow(call, path, &reader, err)
                                                           : send_all(call, &reader, err);
}

int serve_log_path(struct service_call *call, UNUSED struct error *err)
{
    REPLY(call, service_log_path)->text = path_for(call);
    return 0;
}

void call_log(const struct service_call *call, const struct record *session, struct outgoing event)
{
    AUTO_DOC struct doc *entry = message_encode(&log_events, event);
    struct error err;
    if (log_for_session(session, entry, &err) < 0)
        call_notice(call, err.message);
}
