/* The session's files: its worktree, checkpoints while it runs, and the clean-up. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <event2/event.h>

#include "runtime.h"
#include "weir/work.h"
#include "work.h"

/* The writer stays for a moment after a request, so that a short command needs only one. */
enum { WRITER_LINGER_SECONDS = 1, MAX_READER_RESTARTS = 5, READER_EXIT_MS = 5000 };

enum writing { WRITER_IDLE, WRITER_OPENING, WRITER_SAVING };

struct work {
    struct session *session;
    struct work_listener listener;
    bool opened;
    struct doc *summary;

    struct work_call writer;
    enum writing writing;
    bool save_again;
    char *last_failure;
    struct event *writer_speaks, *writer_lingers;

    struct work_call reader; /* its socket moves into `watch` */
    struct channel *watch;
    int restarts;

    struct peer **holders; /* clients for whom the session is paused */
    size_t holder_count;
};

static struct doc *request_of(const struct session *session, const char *type)
{
    const struct record *record = &session->record;
    return work_request(type, &(struct work_place){record->project.root, record->project.state, record->dir,
                                                   record->id, record->name});
}

static void hear_progress(void *session, const char *text)
{
    session_progress(session, "%s", text);
}

static void hear_note(void *session, const char *text)
{
    session_tell(session, "%s", text);
}

static void hear_event(void *session, const struct doc *event)
{
    session_record(session, event);
}

static void take_summary(struct work *work, const struct doc *message)
{
    const struct doc *summary = doc_get(message, "summary");
    if (!summary || (work->summary && doc_equal(summary, work->summary)))
        return;
    doc_free(work->summary);
    work->summary = doc_copy(summary);
    session_changed(work->session);
}

/* The writer */

static void close_writer(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    work_call_close(&((struct work *)owner)->writer);
}

static void stop_listening(struct work *work)
{
    if (work->writer_speaks)
        event_free(TAKE(work->writer_speaks));
    work->writing = WRITER_IDLE;
    event_add(work->writer_lingers, &(struct timeval){WRITER_LINGER_SECONDS, 0});
}

/* The writer gets a socket to the watching reader, which knows what has changed. */
static int send_to_writer(struct work *work, const struct doc *request, struct error *err)
{
    event_del(work->writer_lingers);
    if (work->writer.socket >= 0 && fd_wait(work->writer.process.pidfd, POLLIN, 0) > 0)
        work_call_close(&work->writer);
    int pair[2] = {-1, -1};
    if ((work->writer.socket < 0 && work_call_open(WORK_WRITER, &work->writer, err) < 0) ||
        (work->watch && socket_pair(pair, err) < 0))
        return -1;
    AUTO_FD int readers = pair[0];
    AUTO_FD int writers = pair[1];
    if (work->watch) {
        AUTO_DOC struct doc *serve = doc_message("serve");
        channel_send_doc(work->watch, serve, &(struct attachment){.fds = &readers, .fd_count = 1});
    }
    return work_call_send(&work->writer, request, writers, err);
}

static void report_failure(struct work *work, const struct error *err)
{
    if (!str_equal(work->last_failure, err->message))
        session_tell(work->session, "no checkpoint was taken: %s", err->message);
    str_replace(&work->last_failure, err->message);
}

static void save(struct work *work);

static void on_writer(evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct work *work = owner;
    AUTO_MESSAGE struct message message = {0};
    struct error err;
    bool alive = message_read(fd, -1, &message, &err) == 0;
    if (alive && (str_equal(message.type, "progress") || work_listener_hear(&work->listener, &message)))
        return;
    stop_listening(work);
    if (!alive)
        work_call_close(&work->writer);
    if (!alive || message_check(&message, &err) < 0)
        report_failure(work, &err);
    take_summary(work, message.body);
    if (work->save_again || (!alive && work->restarts++ < MAX_READER_RESTARTS))
        save(work);
}

static void save(struct work *work)
{
    work->save_again = work->writing != WRITER_IDLE;
    if (work->save_again)
        return;
    AUTO_DOC struct doc *request = request_of(work->session, "checkpoint");
    struct error err;
    if (send_to_writer(work, request, &err) < 0) {
        report_failure(work, &err);
        return;
    }
    work->writing = WRITER_SAVING;
    work->writer_speaks =
        event_new(work->session->loop, work->writer.socket, EV_READ | EV_PERSIST, on_writer, work);
    event_add(work->writer_speaks, NULL);
}

static struct doc *await_writer(struct work *work, struct error *err)
{
    struct doc *reply = work_call_answer(&work->writer, &work->listener, err);
    stop_listening(work);
    take_summary(work, reply);
    return reply;
}

static struct doc *ask_writer(struct work *work, const struct doc *request, struct error *err)
{
    if (work->writing != WRITER_IDLE)
        doc_free(await_writer(work, err));
    return send_to_writer(work, request, err) < 0 ? NULL : await_writer(work, err);
}

/* The reader */

static void on_reader(void *owner, struct message *message)
{
    if (str_equal(message->type, "settled")) {
        save(owner);
    } else if (str_equal(message->type, "saved")) {
        /* As after a land. The reader's word is not taken for what the state says. */
        struct work *work = owner;
        AUTO_DOC struct doc *state = work_stored_state(work->session->record.dir, &(struct error){0});
        take_summary(work, state);
    }
}

static void stop_reader(struct work *work)
{
    process_signal(&work->reader.process, SIGKILL);
    channel_close(TAKE(work->watch));
    fd_close(&work->reader.socket);
}

static int start_watching(struct work *work, struct error *err);

static void on_reader_gone(void *owner, UNUSED const struct error *why)
{
    struct work *work = owner;
    struct error err;
    stop_reader(work);
    process_finish(&work->reader.process, READER_EXIT_MS);
    if (work->restarts++ >= MAX_READER_RESTARTS || start_watching(work, &err) < 0)
        session_tell(work->session,
                     "the file watcher keeps failing: checkpoints are now taken only by `weir diff` "
                     "and at the end");
}

static int start_watching(struct work *work, struct error *err)
{
    static const struct channel_handlers handlers = {on_reader, on_reader_gone};
    if (work->reader.socket < 0 && work_call_open(WORK_READER, &work->reader, err) < 0)
        return -1;
    AUTO_DOC struct doc *request = request_of(work->session, "watch");
    work->watch = channel_open(work->session->loop, fd_take(&work->reader.socket), &handlers, work);
    channel_send_doc(work->watch, request, NULL);
    return 0;
}

/* The session's life */

void work_preload(struct session *session)
{
    struct work *work = session->work = NEW(struct work);
    *work = (struct work){session,
                          {hear_progress, hear_note, hear_event, session},
                          .writer = WORK_NO_CALL,
                          .reader = WORK_NO_CALL};
    work->writer_lingers = evtimer_new(session->loop, close_writer, work);
    /* A failure is met again, and reported, with the first request. */
    work_call_open(WORK_WRITER, &work->writer, &(struct error){0});
}

static int begin(struct session *session, struct error *err)
{
    struct work *work = session->work;
    /* The writer still has the client's standard error, which the supervisor has left since. */
    AUTO_DOC struct doc *diagnostics = doc_message("diagnostics");
    if (work->writer.socket >= 0 && work_call_send(&work->writer, diagnostics, STDERR_FILENO, err) < 0)
        work_call_close(&work->writer);
    bool trusted = session->record.mode == MODE_TRUSTED;
    if (trusted && session->record.options.base)
        return error_set(err, "--base needs a worktree, and a trusted session runs in the checkout itself");
    AUTO_DOC struct doc *request = request_of(session, "open");
    doc_set_bool(request, "in_place", trusted);
    doc_set_string(request, "base", session->record.options.base);
    doc_set_strings(request, "hide", &session->config->files.hide);
    doc_set_strings(request, "copy", &session->config->files.copy);
    if (send_to_writer(work, request, err) < 0)
        return -1;
    work->writing = WRITER_OPENING;
    return 0;
}

/* Returns the writer's next word: "mounts", after which it is still at work, or its answer. */
static struct doc *hear_opening(struct work *work, struct error *err)
{
    struct record *record = &work->session->record;
    struct doc *word = work_call_answer(&work->writer, &work->listener, err);
    if (str_equal(doc_string(word, "type", NULL), "mounts"))
        return word;
    stop_listening(work);
    take_summary(work, word);
    work->opened = word;
    if (word && record->mode != MODE_TRUSTED) {
        str_replace(&record->branch, doc_string(word, "branch", NULL));
        free(record->worktree);
        record->worktree = work_tree_path(record->dir);
    }
    return word;
}

int work_await(struct session *session, struct error *err)
{
    while (session->work->writing == WRITER_OPENING) {
        AUTO_DOC struct doc *word = hear_opening(session->work, err);
        if (!word)
            return -1;
    }
    return 0;
}

static int prepare(struct session *session, struct error *err)
{
    AUTO_DOC struct doc *word = hear_opening(session->work, err);
    if (!word && session->record.mode == MODE_TRUSTED && err->code != EEXIST) {
        if (err->code != ENOTDIR)
            session_tell(session, "there will be no checkpoints: %s", err->message);
        return 0;
    }
    if (!word)
        return -1;
    const struct doc *mounts = doc_get(word, "mounts");
    for (size_t i = 0; i < doc_length(mounts); i++) {
        const struct doc *mount = doc_at(mounts, i);
        runtime_mount(session, doc_bool(mount, "writable") ? SANDBOX_WRITABLE : SANDBOX_READ_ONLY,
                      doc_string(mount, "source", ""), doc_string(mount, "target", ""));
    }
    return work_call_open(WORK_READER, &session->work->reader, err);
}

static int ready(struct session *session, struct error *err)
{
    struct record *record = &session->record;
    if (work_await(session, err) < 0)
        return -1;
    if (!session->work->opened)
        return 0;
    /* Where it starts may be ignored or empty in the checkout, or gone since. */
    const char *below = path_below(record->directory, record->project.root);
    if (record->mode != MODE_TRUSTED && below && *below && work_make_folder(record->dir, below, err) < 0)
        str_replace(&record->directory, record->project.root);
    return start_watching(session->work, err);
}

static void describe(const struct session *session, struct doc *status)
{
    if (session->work && session->work->summary)
        doc_set(status, "work", doc_copy(session->work->summary));
}

static void renamed(struct session *session, UNUSED const char *old_name)
{
    AUTO_DOC struct doc *request = request_of(session, "rename");
    struct error err;
    AUTO_DOC struct doc *reply = session->work->opened ? ask_writer(session->work, request, &err) : NULL;
    if (reply)
        str_replace(&session->record.branch, doc_string(reply, "branch", NULL));
    if (reply && session_save(session, &err) < 0)
        session_tell(session, "%s", err.message);
}

static void finish(struct session *session)
{
    struct work *work = session->work;
    struct error err;
    work_await(session, &err);
    AUTO_WORK_STORED struct work_stored stored = {0};
    if (!work->opened) {
        session->keeps_work = work_stored_load(session->record.dir, &stored, &err) < 0 || stored.exists;
        return;
    }
    AUTO_DOC struct doc *request = request_of(session, "finish");
    doc_set_bool(request, "discard", session->record.options.remove && session->command_started);
    doc_set_bool(request, "leave_trash", true);
    AUTO_DOC struct doc *reply = ask_writer(work, request, &err);
    if (!reply) {
        session->farewell = str_format("%s; the session's files are kept", err.message);
        return;
    }
    session->keeps_work = doc_bool(reply, "kept");
    session->farewell = str_copy(doc_string(reply, "farewell", NULL));
    if (!session->keeps_work) {
        str_replace(&session->record.branch, NULL);
        str_replace(&session->record.worktree, NULL);
        doc_release(&work->summary);
    }
}

void work_release(struct session *session)
{
    struct work *work = session->work;
    if (!work)
        return;
    stop_listening(work);
    fd_close(&work->writer.socket);
    session_leave_ending(session, &work->writer.process);
    stop_reader(work);
    session_leave_ending(session, &work->reader.process);
    event_free(work->writer_lingers);
    doc_free(work->summary);
    free(work->last_failure);
    free(work->holders);
    free(TAKE(session->work));
}

/* A client that is about to write the session's files pauses it for as long as its connection lasts. */

static int hold(struct session *session, struct request *request, struct error *err)
{
    struct work *work = session->work;
    if (runtime_pause(session, err) < 0)
        return -1;
    *ARRAY_PUSH(work->holders, work->holder_count) = request->peer;
    return 0;
}

static void peer_left(struct session *session, struct peer *peer)
{
    struct work *work = session->work;
    for (size_t i = work ? work->holder_count : 0; i-- > 0;) {
        if (work->holders[i] != peer)
            continue;
        work->holders[i] = work->holders[--work->holder_count];
        runtime_resume(session);
    }
}

static int let_go(struct session *session, struct request *request, UNUSED struct error *err)
{
    peer_left(session, request->peer);
    return 0;
}

const struct part part_work = {
    .rank = PART_WORK,
    .begin = begin,
    .prepare = prepare,
    .ready = ready,
    .describe = describe,
    .peer_left = peer_left,
    .renamed = renamed,
    .finish = finish,
    .release = work_release,
    .requests = (const struct request_handler[]){{"work-hold", hold}, {"work-release", let_go}, {0}},
};
