/* The writer and the reader. The reader says when the agent's writes have settled; the writer then saves a
 * checkpoint. */
#include "state.h"
#include "weir/decide.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

/* The writer stays for a moment after a request, so that a short command needs only one. */
enum { WRITER_LINGER_MS = 1000, MAX_RESTARTS = 5 };

struct work_place workspace_place(const struct workspace *workspace)
{
    struct work_place place = workspace->session->work->places.places[workspace->index];
    place.name = workspace->session->record.name; /* which a rename replaces */
    return place;
}

void helper_dismiss(struct session *session, struct helper *helper)
{
    session_reap(session, &helper->process);
    channel_close(TAKE(helper->channel));
}

static int helper_start(struct workspace *workspace, enum work_helper which,
                        const struct channel_handlers *handlers, struct helper *out, struct error *err)
{
    struct work_call started;
    if (out->channel)
        return 0;
    if (work_call_open(which, &started, err) < 0)
        return -1;
    *out = (struct helper){started.process,
                           channel_open(workspace->session->loop, started.socket, handlers, workspace)};
    return 0;
}

static void take_summary(struct workspace *workspace, const struct work_summary *summary)
{
    if (!summary || EQUAL(work_summary, summary, &workspace->summary))
        return;
    workspace->summary = *summary;
    session_changed(workspace->session);
}

/* The writer */

static void on_writer(void *owner, struct message *message)
{
    struct workspace *workspace = owner;
    const struct work_notice *notice = BODY_IF(message, writer_notice) ?: BODY_IF(message, writer_progress);
    if (notice) {
        workspace->writer_waits = notice->waits;
        session_follow_up(workspace->session);
    }
    if (message->kind == &writer_notice)
        session_tell(workspace->session, "%s", notice->text);
    /* Nobody may be attached to hear it. */
    if (message->kind == &writer_notice && !notice->waits && workspace->session->phase == PHASE_RUNNING)
        decider_alert(workspace->session->decider, "work", notice->text);
    if (notice && workspace->session->phase != PHASE_RUNNING &&
        (notice->waits || message->kind == &writer_progress))
        session_progress(workspace->session, *notice->text ? notice->text : NULL);
    if (message->kind == &writer_event)
        session_log_entry(workspace->session, BODY(message, writer_event)->entry);
    if (message->kind == &writer_mounts && !workspace->mounts.kind)
        message_copy(message_again(message), &workspace->mounts);
}

static void on_writer_gone(void *owner, UNUSED const struct error *why)
{
    struct workspace *workspace = owner;
    helper_dismiss(workspace->session, &workspace->writer);
}

int writer_start(struct workspace *workspace, struct error *err)
{
    static const struct channel_handlers handlers = {on_writer, on_writer_gone, .protocol = &writer_reports};
    return helper_start(workspace, WORK_WRITER, &handlers, &workspace->writer, err);
}

struct writing {
    struct workspace *workspace;
    call_done *done;
    void *owner;
};

static void on_written(void *owner, struct message *reply, const struct error *failure)
{
    static const struct error died = {EPIPE, "weir's writer helper ended before it was done"};
    AUTO_FREE struct writing *writing = owner;
    struct workspace *workspace = writing->workspace;
    workspace->writer_waits = false;
    if (--workspace->calls == 0)
        timer_start(workspace->writer_lingers, WRITER_LINGER_MS);
    if (reply && reply->kind->shape == work_report_shape)
        take_summary(workspace, ((const struct work_report *)reply->content)->summary);
    writing->done(writing->owner, reply, failure && failure->code == EPIPE ? &died : failure);
}

/* The writer gets a socket to the watching reader, which knows what has changed. */
void work_ask_writer(struct workspace *workspace, struct outgoing request, call_done *done, void *owner)
{
    struct error err;
    int pair[2] = {-1, -1};
    if (writer_start(workspace, &err) < 0 || (workspace->watching && socket_pair(pair, &err) < 0)) {
        done(owner, NULL, &err);
        return;
    }
    AUTO_FD int readers = pair[0], writers = pair[1];
    if (workspace->watching)
        channel_send(workspace->reader.channel, with_fd(MESSAGE(reader_serve), &readers));
    struct writing *writing = NEW(struct writing);
    *writing = (struct writing){workspace, done, owner};
    workspace->calls++;
    event_del(workspace->writer_lingers);
    channel_call(workspace->writer.channel, with_fd(request, &writers), -1, on_written, writing);
}

static void on_saved(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct workspace *workspace = owner;
    workspace->saving = false;
    workspace->save_again |= failure && failure->code == EPIPE && workspace->restarts++ < MAX_RESTARTS;
    if (failure && !str_equal(workspace->last_failure, failure->message) &&
        workspace->session->phase == PHASE_RUNNING)
        session_tell(workspace->session, "no checkpoint was taken: %s", failure->message);
    if (failure)
        str_replace(&workspace->last_failure, failure->message);
    session_follow_up(workspace->session);
}

void work_follow_up(struct session *session)
{
    for (size_t i = 0; i < session->work->count && session->phase != PHASE_ENDING; i++) {
        struct workspace *workspace = session->work->each[i];
        if (!workspace->save_again || workspace->saving)
            continue;
        const struct work_place place = workspace_place(workspace);
        workspace->saving = true;
        workspace->save_again = false;
        work_ask_writer(workspace, MESSAGE_OF(writer_checkpoint, &place), on_saved, workspace);
    }
}

/* The reader */

static void on_reader(void *owner, struct message *message)
{
    struct workspace *workspace = owner;
    AUTO_WORK_SAVED struct work_saved saved = {0};
    if (message->kind == &reader_settled) {
        workspace->save_again = true;
        session_follow_up(workspace->session);
    }
    /* The saved state has changed, as it does after a land. It is read from the disk, since the reader is not
     * trusted. */
    if (message->kind == &reader_saved &&
        work_saved_load(workspace_place(workspace).session_dir, &saved, &(struct error){0}) == 0 &&
        saved.exists)
        take_summary(workspace, &saved.summary);
}

static void on_reader_gone(void *owner, UNUSED const struct error *why)
{
    struct workspace *workspace = owner;
    bool watched = workspace->watching;
    workspace->watching = false;
    process_signal(&workspace->reader.process, SIGKILL);
    helper_dismiss(workspace->session, &workspace->reader);
    if (watched && workspace->session->phase != PHASE_ENDING &&
        (workspace->restarts++ >= MAX_RESTARTS || reader_start_watching(workspace, &(struct error){0}) < 0))
        session_tell(workspace->session,
                     "the file watcher keeps failing: checkpoints are now taken only by `weir diff` "
                     "and at the end");
}

int reader_start(struct workspace *workspace, struct error *err)
{
    static const struct channel_handlers handlers = {on_reader, on_reader_gone, .protocol = &reader_reports};
    return helper_start(workspace, WORK_READER, &handlers, &workspace->reader, err);
}

int reader_start_watching(struct workspace *workspace, struct error *err)
{
    const struct work_place place = workspace_place(workspace);
    if (reader_start(workspace, err) < 0)
        return -1;
    workspace->watching = true;
    channel_send(workspace->reader.channel, MESSAGE_OF(reader_watch, &place));
    return 0;
}
