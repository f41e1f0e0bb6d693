/* A session from its start to its end. Whatever fails, the end saves what there is. */
#include "core.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

/* The supervisor must not hold the client's standard error open, nor keep its folder busy. */
static int leave_client(struct session *session, struct error *err)
{
    if ((session->dir = dir_open(AT_FDCWD, session->record.dir, err)) < 0)
        return -1;
    AUTO_FD int diagnostics =
        openat(session->dir, "diagnostics.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (diagnostics < 0 || dup2(diagnostics, STDERR_FILENO) < 0)
        return error_errno(err, "cannot write in %s", session->record.dir);
    return 0;
}

static int open_log(struct session *session, struct error *err)
{
    const struct record *record = &session->record;
    AUTO_FREE char *state = path_state();
    const struct audit_options options = {
        .dir = record->dir,
        .key_dir = state,
        .name = record->name,
        .max_bytes = session->config->audit.max_size,
        .syslog = session->config->audit.syslog,
    };
    AUTO_DOC struct doc *event = doc_event("start");
    doc_set_string(event, "session", record->name);
    doc_set_string(event, "project", record->project.root);
    doc_set_string(event, "mode", mode_name(record->mode));
    doc_set_strings(event, "command", &session->command);
    if (record->mode == MODE_SANDBOXED)
        doc_set_string(event, "runtime", runtime_kind_name(record->runtime));
    if (record->image)
        doc_set_string(event, "image", record->image);
    doc_set_bool(event, "resumed", session->resumed);
    if (audit_open(&options, &session->core->log, err) < 0 ||
        audit_append(session->core->log, event, err) < 0)
        return error_wrap(err, "starting the audit log");
    return 0;
}

static int set_up(struct session *session, const struct doc *request, struct error *err)
{
    struct core *core = session->core;
    if (identity_establish(session, request, err) < 0 || leave_client(session, err) < 0)
        return -1;
    store_announce();
    if ((core->socket_dir = dir_open_private(session->record.socket_dir, err)) < 0 ||
        open_log(session, err) < 0)
        return -1;
    if (parts_begin(session, err) < 0 || parts_prepare(session, err) < 0 || runtime_start(session, err) < 0 ||
        parts_ready(session, err) < 0)
        return -1;
    if (core->failure)
        return error_set(err, "%s", core->failure->message);
    if (chdir("/") < 0)
        return error_errno(err, "cannot leave the current folder");
    return session_save(session, err) < 0 ? -1 : peers_listen(session, err);
}

/* Only when the command itself cannot be run is err->code ENOENT or EACCES. */
static int start(struct session *session, const struct doc *request, struct error *err)
{
    if (set_up(session, request, err) < 0) {
        err->code = 0;
        return -1;
    }
    struct channel *starter = session->core->starter->channel;
    AUTO_DOC struct doc *launching = doc_message("launching");
    channel_send_doc(starter, launching, NULL);
    if (session_start_is_abandoned(session) || channel_flush(starter, -1) < 0)
        return error_set(err, "the start was interrupted");
    session->phase = SESSION_RUNNING;
    if (command_launch(session, err) < 0)
        return -1;

    AUTO_DOC struct doc *started = doc_message("started");
    news_fill_status(session, started);
    doc_set_string(started, "project", session->record.project.root);
    doc_set_string(started, "dir", session->record.dir);
    channel_send_doc(starter, started, NULL);
    store_announce();
    return 0;
}

static void record_ending(struct session *session)
{
    const struct core *core = session->core;
    if (core->failure) {
        AUTO_DOC struct doc *failure = doc_event("failure");
        doc_set_string(failure, "reason", core->failure->message);
        session_record(session, failure);
    }
    session->record.exit = core->failure                  ? STATUS_WEIR_FAILED
                           : core->status == EXIT_UNKNOWN ? 128 + SIGKILL
                                                          : core->status;
    AUTO_DOC struct doc *event = doc_event("exit");
    doc_set_int(event, "status", session->record.exit);
    session_record(session, event);
}

static void add_to_farewell(struct session *session, const char *text)
{
    AUTO_FREE char *before = session->farewell;
    session->farewell = before ? str_format("%s\nweir: %s", before, text) : str_copy(text);
}

static void finish(struct session *session)
{
    struct core *core = session->core;
    struct error err;
    peers_stop_listening(session);
    if (core->parts[PART_RUNTIME])
        runtime_kill(session);
    record_ending(session);
    PARTS_CALL(session, hang_up);
    PARTS_CALL(session, finish);
    news_describe(session);
    parts_release(session);
    if (core->failure)
        add_to_farewell(session, core->failure->message);
    if (audit_close(TAKE(core->log), &err) < 0)
        add_to_farewell(session, err.message);

    doc_set_string(session->record.status, "farewell", session->farewell);
    session->record.ended = clock_unix_ms();
    session->record.pid = 0;
    if ((session->keeps_work ? record_save(&session->record, &err) : record_retire(&session->record, &err)) <
        0)
        add_to_farewell(session, err.message);
    fd_close(&core->lock);
    store_announce();
}

/* Clients hear this only once the lock is free, so that their next command finds the session stopped. */
static struct doc *last_word(const struct session *session, bool started)
{
    if (!started)
        return message_of_error(session->core->failure);
    struct doc *ended = doc_message("ended");
    news_fill_status(session, ended);
    doc_set_int(ended, "status", session->record.exit);
    doc_set_string(ended, "farewell", session->farewell);
    return ended;
}

static void live(struct session *session, const struct doc *request)
{
    struct core *core = session->core;
    struct error err = {0};
    bool started = start(session, request, &err) == 0;
    if (!started) {
        free(core->failure);
        core->failure = NEW(struct error);
        *core->failure = err;
    } else if (session->phase == SESSION_RUNNING) {
        event_base_dispatch(session->loop);
    }
    session->phase = SESSION_ENDING;
    if (core->lock >= 0)
        finish(session);
    AUTO_DOC struct doc *word = last_word(session, started);
    peers_dismiss(session, word);
}

static void on_stop_signal(evutil_socket_t number UNUSED, short what UNUSED, void *session)
{
    session_stop(session);
}

static void release(struct session *session)
{
    work_release(session);
    command_release(session);
    news_close(session);
    leftovers_clear(session);
    fd_close(&session->core->socket_dir);
    fd_close(&session->dir);
    record_release(&session->record);
    config_free(session->config);
    strings_release(&session->command);
    free(session->farewell);
    event_base_free(session->loop);
}

void lifecycle_run(int socket, struct message *start)
{
    bool on_pipes = start->fd_count == STREAM_COUNT;
    struct core core = {.lock = -1, .socket_dir = -1, .listener = -1, .status = EXIT_UNKNOWN};
    for (size_t i = 0; i < STREAM_COUNT; i++)
        core.streams[i] = on_pipes ? fd_take(&start->fds[i]) : -1;
    struct session session = {
        .loop = event_base_new(),
        .dir = -1,
        .streams = on_pipes ? STREAMS_PIPES : STREAMS_TERMINAL,
        .rows = terminal_extent(start->body, "rows", DEFAULT_ROWS),
        .columns = terminal_extent(start->body, "columns", DEFAULT_COLUMNS),
        .core = &core,
    };
    work_preload(&session);
    news_open(&session);
    core.starter = peer_add(&session, socket);
    core.starter->awaits_end = true;

    struct event *signals[ARRAY_LENGTH(stop_signals)];
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++) {
        signals[i] = evsignal_new(session.loop, stop_signals[i], on_stop_signal, &session);
        event_add(signals[i], NULL);
    }
    live(&session, start->body);
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        event_free(signals[i]);
    release(&session);
}
