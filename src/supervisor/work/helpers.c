/* The writer and the reader. The reader says when the agent's writes have settled; the writer then saves a
 * checkpoint. */
#include "state.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

/* The writer stays for a moment after a request, so that a short command needs only one. */
enum { WRITER_LINGER_MS = 1000, MAX_RESTARTS = 5 };

struct work_place work_place_of(const struct session *session)
{
    const struct record *record = &session->record;
    return (struct work_place){record->project.root, record->project.state, record->dir, record->id,
                               record->name};
}

void helper_dismiss(struct session *session, struct helper *helper)
{
    session_reap(session, &helper->process);
    channel_close(TAKE(helper->channel));
}

static int helper_start(struct session *session, enum work_helper which,
                        const struct channel_handlers *handlers, struct helper *out, struct error *err)
{
    struct work_call started;
    if (out->channel)
        return 0;
    if (work_call_open(which, &started, err) < 0)
        return -1;
    *out = (struct helper){started.process, channel_open(session->loop, started.socket, handlers, session)};
    return 0;
}

static void take_summary(struct session *session, const struct work_summary *summary)
{
    if (!summary || EQUAL(work_summary, summary, &session->work->summary))
        return;
    session->work->summary = *summary;
    session_changed(session);
}

/* The writer */

static void on_writer(void *owner, struct message *message)
{
    struct session *session = owner;
    struct work *work = session->work;
    const struct work_notice *notice = BODY_IF(message, writer_notice) ?: BODY_IF(message, writer_progress);
    if (notice) {
        work->writer_waits = notice->waits;
        session_follow_up(session);
    }
    if (message->kind == &writer_notice)
        session_tell(session, "%s", notice->text);
    if (notice && session->phase != PHASE_RUNNING && (notice->waits || message->kind == &writer_progress))
        session_progress(session, *notice->text ? notice->text : NULL);
    if (message->kind == &writer_event)
        session_log_entry(session, BODY(message, writer_event)->entry);
    if (message->kind == &writer_mounts && !work->mounts.kind)
        message_copy(message_again(message), &work->mounts);
}

static void on_writer_gone(void *owner, UNUSED const struct error *why)
{
    struct session *session = owner;
    helper_dismiss(session, &session->work->writer);
}

int writer_start(struct session *session, struct error *err)
{
    static const struct channel_handlers handlers = {on_writer, on_writer_gone, .protocol = &writer_reports};
    return helper_start(session, WORK_WRITER, &handlers, &session->work->writer, err);
}

struct writing {
    struct session *session;
    call_done *done;
    void *owner;
};

static void on_written(void *owner, struct message *reply, const struct error *failure)
{
    static const struct error died = {EPIPE, "weir's writer helper ended before it was done"};
    AUTO_FREE struct writing *writing = owner;
    struct work *work = writing->session->work;
    work->writer_waits = false;
    if (--work->calls == 0)
        timer_start(work->writer_lingers, WRITER_LINGER_MS);
    if (reply)
        take_summary(writing->session, ((const struct work_report *)reply->content)->summary);
    writing->done(writing->owner, reply, failure && failure->code == EPIPE ? &died : failure);
}

/* The writer gets a socket to the watching reader, which knows what has changed. */
void work_ask_writer(struct session *session, struct outgoing request, call_done *done, void *owner)
{
    struct work *work = session->work;
    struct error err;
    int pair[2] = {-1, -1};
    if (writer_start(session, &err) < 0 || (work->watching && socket_pair(pair, &err) < 0)) {
        done(owner, NULL, &err);
        return;
    }
    AUTO_FD int readers = pair[0], writers = pair[1];
    if (work->watching)
        channel_send(work->reader.channel, with_fd(MESSAGE(reader_serve), &readers));
    struct writing *writing = NEW(struct writing);
    *writing = (struct writing){session, done, owner};
    work->calls++;
    event_del(work->writer_lingers);
    channel_call(work->writer.channel, with_fd(request, &writers), -1, on_written, writing);
}

static void on_saved(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct session *session = owner;
    struct work *work = session->work;
    work->saving = false;
    work->save_again |= failure && failure->code == EPIPE && work->restarts++ < MAX_RESTARTS;
    if (failure && !str_equal(work->last_failure, failure->message) && session->phase == PHASE_RUNNING)
        session_tell(session, "no checkpoint was taken: %s", failure->message);
    if (failure)
        str_replace(&work->last_failure, failure->message);
    session_follow_up(session);
}

void work_follow_up(struct session *session)
{
    struct work *work = session->work;
    if (!work->save_again || work->saving || session->phase == PHASE_ENDING)
        return;
    const struct work_place place = work_place_of(session);
    work->saving = true;
    work->save_again = false;
    work_ask_writer(session, MESSAGE_OF(writer_checkpoint, &place), on_saved, session);
}

/* The reader */

static void on_reader(void *owner, struct message *message)
{
    struct session *session = owner;
    AUTO_WORK_SAVED struct work_saved saved = {0};
    if (message->kind == &reader_settled) {
        session->work->save_again = true;
        session_follow_up(session);
    }
    /* The saved state has changed, as it does after a land. It is read from the disk, since the reader is not
     * trusted. */
    if (message->kind == &reader_saved &&
        work_saved_load(session->record.dir, &saved, &(struct error){0}) == 0 && saved.exists)
        take_summary(session, &saved.summary);
}

static void on_reader_gone(void *owner, UNUSED const struct error *why)
{
    struct session *session = owner;
    struct work *work = session->work;
    bool watched = work->watching;
    work->watching = false;
    process_signal(&work->reader.process, SIGKILL);
    helper_dismiss(session, &work->reader);
    if (watched && session->phase != PHASE_ENDING &&
        (work->restarts++ >= MAX_RESTARTS || reader_start_watching(session, &(struct error){0}) < 0))
        session_tell(session, "the file watcher keeps failing: checkpoints are now taken only by `weir diff` "
                              "and at the end");
}

int reader_start(struct session *session, struct error *err)
{
    static const struct channel_handlers handlers = {on_reader, on_reader_gone, .protocol = &reader_reports};
    return helper_start(session, WORK_READER, &handlers, &session->work->reader, err);
}

int reader_start_watching(struct session *session, struct error *err)
{
    const struct work_place place = work_place_of(session);
    if (reader_start(session, err) < 0)
        return -1;
    session->work->watching = true;
    channel_send(session->work->reader.channel, MESSAGE_OF(reader_watch, &place));
    return 0;
}
