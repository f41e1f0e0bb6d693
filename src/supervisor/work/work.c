#include "../container/container.h"
#include "state.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a stop lets the writer work, and wait for a lock, before it kills it. The files are then kept. */
enum { STOP_PATIENCE_MS = 20 * 1000, LOCK_PATIENCE_MS = 3000, PATIENCE_STEP_MS = 250 };

static void on_lingered(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct session *session = owner;
    helper_dismiss(session, &session->work->writer);
}

void work_preload(struct session *session)
{
    session->work = NEW(struct work);
    session->work->writer_lingers = evtimer_new(session->loop, on_lingered, session);
    /* A failure is met again, and reported, with the first request. */
    writer_start(session, &(struct error){0});
}

static void on_opened(void *owner, struct message *reply, const struct error *failure)
{
    struct session *session = owner;
    struct work *work = session->work;
    struct record *record = &session->record;
    work->opening = false;
    work->opened = !failure;
    if (failure) {
        work->opening_failure = *failure;
        return;
    }
    if (!work->mounts.kind)
        message_copy(message_again(reply), &work->mounts);
    if (session_is_isolated(session)) {
        str_replace(&record->branch, BODY(reply, writer_open_reply)->branch);
        free(record->worktree);
        record->worktree = work_tree_path(record->dir);
    }
}

int work_begin(struct session *session, struct error *err)
{
    struct work *work = session->work;
    const struct config *config = session->config;
    if (writer_start(session, err) < 0)
        return -1;
    /* The writer still has the client's standard error, which the supervisor has left since. */
    channel_send(work->writer.channel, with_fd(MESSAGE(writer_diagnostics), &(int){STDERR_FILENO}));
    session->keeps_work = work->opening = true;
    work_ask_writer(session,
                    MESSAGE(writer_open, work_place_of(session), !session_is_isolated(session),
                            session->record.options.base, config->files.hide, config->files.copy),
                    on_opened, session);
    return 0;
}

/* A session in the checkout itself can do without its snapshots, unless another's are in the way. */
static int opening_result(const struct session *session, struct error *err)
{
    const struct work *work = session->work;
    if (session->over)
        return error_set(err, "the start was interrupted");
    if (work->opening || work->opened ||
        (!session_is_isolated(session) && work->opening_failure.code != EEXIST))
        return 0;
    *err = work->opening_failure;
    return -1;
}

int work_await(struct session *session, struct error *err)
{
    while (session->work->opening && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    return opening_result(session, err);
}

int work_add_mounts(struct session *session, struct error *err)
{
    const struct work *work = session->work;
    while (work->opening && !work->mounts.kind && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    if (opening_result(session, err) < 0)
        return -1;
    const struct work_report *report = work->mounts.content;
    if (!report && work->opening_failure.code != ENOTDIR)
        session_tell(session, "there will be no checkpoints: %s", work->opening_failure.message);
    for (size_t i = 0; report && i < report->mount_count; i++) {
        const struct work_mount *mount = &report->mounts[i];
        container_mount(session, mount->writable ? SANDBOX_WRITABLE : SANDBOX_READ_ONLY, mount->source,
                        mount->target);
    }
    return report ? reader_start(session, err) : 0;
}

int work_watch(struct session *session, struct error *err)
{
    struct record *record = &session->record;
    if (work_await(session, err) < 0)
        return -1;
    if (!session->work->opened)
        return 0;
    /* Where it starts may be ignored or empty in the checkout, or gone since. */
    const char *below = path_below(record->directory, record->project.root);
    if (record->worktree && below && *below && work_make_folder(record->dir, below, err) < 0)
        str_replace(&record->directory, record->project.root);
    return reader_start_watching(session, err);
}

void work_describe(const struct session *session, struct live_status *status)
{
    status->work = session->work->summary;
}

/* The end */

static void on_patience_step(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *owner)
{
    session_wake_helpers();
}

/* Returns once the writer has answered everything. A stop is not kept waiting for long. */
static void await_writer(struct session *session)
{
    struct work *work = session->work;
    int64_t unhurried = clock_steady_ms(), unblocked = unhurried; /* when each was last true */
    if (!work->patience) {
        work->patience = event_new(session->loop, -1, EV_PERSIST, on_patience_step, NULL);
        timer_start(work->patience, PATIENCE_STEP_MS);
    }
    while (work->calls) {
        event_base_loop(session->loop, EVLOOP_ONCE);
        int64_t now = clock_steady_ms();
        unhurried = session->stopping ? unhurried : now;
        unblocked = work->writer_waits ? unblocked : now;
        work->gave_up |=
            session->stopping && (now - unhurried > STOP_PATIENCE_MS || now - unblocked > LOCK_PATIENCE_MS ||
                                  (work->opening && work->writer_waits));
        if (work->gave_up && work->calls)
            process_signal(&work->writer.process, SIGKILL);
    }
}

void work_finish(struct session *session)
{
    struct work *work = session->work;
    struct record *record = &session->record;
    AUTO_WORK_SAVED struct work_saved saved = {0};
    if (work->opening)
        await_writer(session);
    if (!work->opened) {
        session->keeps_work = session->keeps_work &&
                              (work_saved_load(record->dir, &saved, &(struct error){0}) < 0 || saved.exists);
        return;
    }
    AUTO_AWAITED struct awaited finished = {0};
    work_ask_writer(session,
                    MESSAGE(writer_finish, work_place_of(session),
                            record->options.remove && session->command_started, .leave_trash = true),
                    awaited_done, &finished);
    await_writer(session);
    if (finished.failed) {
        session->exit_summary = str_format("%s; the session's files are kept",
                                           work->gave_up ? "the stop could not wait for its work to be saved"
                                                         : finished.failure.message);
        return;
    }
    const struct work_report *report = BODY(&finished.reply, writer_finish_reply);
    session->keeps_work = report->kept;
    session->exit_summary = str_copy(report->exit_summary);
    if (!report->kept) {
        str_replace(&record->branch, NULL);
        str_replace(&record->worktree, NULL);
        work->summary = (struct work_summary){0};
    }
}

void work_release(struct session *session)
{
    struct work *work = session->work;
    process_signal(&work->reader.process, SIGKILL);
    helper_dismiss(session, &work->reader);
    helper_dismiss(session, &work->writer);
    event_free(work->writer_lingers);
    if (work->patience)
        event_free(work->patience);
    message_release(&work->mounts);
    free(work->last_failure);
    free(work->holders);
    free(TAKE(session->work));
}

/* Requests */

struct renaming {
    struct session *session;
    struct caller caller;
};

static void on_renamed(void *owner, struct message *reply, const struct error *failure)
{
    AUTO_FREE struct renaming *renaming = owner;
    struct session *session = renaming->session;
    struct error err;
    if (failure)
        session_tell(session, "the branch keeps its name: %s", failure->message);
    else if (reply)
        str_replace(&session->record.branch, BODY(reply, writer_rename_reply)->branch);
    session_changed(session);
    peer_answer(session, renaming->caller, MESSAGE(control_rename_reply),
                record_save(&session->record, &err) < 0 ? &err : NULL);
}

void work_follow_name(struct session *session, struct caller caller)
{
    const struct work_place place = work_place_of(session);
    struct renaming *renaming = NEW(struct renaming);
    *renaming = (struct renaming){session, caller};
    if (session->work->opened)
        work_ask_writer(session, MESSAGE_OF(writer_rename, &place), on_renamed, renaming);
    else
        on_renamed(renaming, NULL, NULL);
}

void work_peer_left(struct session *session, uint64_t peer)
{
    struct work *work = session->work;
    for (size_t i = work->holder_count; i-- > 0;) {
        if (work->holders[i] != peer)
            continue;
        work->holders[i] = work->holders[--work->holder_count];
        container_resume(session);
    }
}

static void on_held(struct session *session, void *owner, const struct error *failure)
{
    AUTO_FREE struct caller *caller = owner;
    if (failure)
        work_peer_left(session, caller->peer);
    peer_answer(session, *caller, MESSAGE(control_hold_reply), failure);
}

int work_on_hold(struct session *session, struct request *request, UNUSED struct error *err)
{
    struct work *work = session->work;
    struct caller *caller = NEW(struct caller);
    *caller = request->caller;
    *ARRAY_PUSH(work->holders, work->holder_count) = caller->peer;
    container_pause(session, on_held, caller);
    return REPLY_LATER;
}

int work_on_let_go(struct session *session, struct request *request, UNUSED struct error *err)
{
    work_peer_left(session, request->caller.peer);
    return 0;
}
