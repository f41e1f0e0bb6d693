#include "far.h"
#include "weir/work/workspaces.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const struct message_kind *kind;
    task_handler *handle;
    enum fetch_need need; /* of a session on another machine */
} handlers[] = {
    {&writer_open, task_open},
    {&writer_checkpoint, task_checkpoint, FETCH_SAVED},
    {&writer_finish, task_finish, FETCH_LAST},
    {&writer_refresh, task_refresh, FETCH_IF_POSSIBLE},
    {&writer_rename, task_rename},
    {&writer_drift, task_drift},
    {&writer_remove, task_remove, FETCH_SURELY},
    {&writer_preview, task_preview, FETCH_IF_POSSIBLE},
    {&writer_land, task_land, FETCH_IF_POSSIBLE},
    {&writer_undo, task_undo},
    {&writer_sync, task_sync, FETCH_SURELY},
    {&writer_rewind, task_rewind, FETCH_SURELY},
    {&writer_discard, task_discard, FETCH_SURELY},
    {&writer_anchor, task_anchor},
    {&writer_export, task_export},
    {&writer_fingerprint, task_fingerprint},
    {&writer_survey, task_survey},
    {&writer_dispatch, task_dispatch, FETCH_IF_POSSIBLE},
    {&writer_mirror, task_mirror},
    {&writer_receive, task_receive},
    {&writer_fetch, task_fetch},
};

/* The task borrows from the message. */
static void take_request(struct task *task, struct message *message)
{
    if (message->kind == &writer_open) {
        task->opening = *BODY(message, writer_open);
        task->rules = task->opening.rules;
    } else if (message->kind == &writer_finish) {
        task->ending = *BODY(message, writer_finish);
    } else if (message->kind == &writer_fingerprint) {
        task->patterns = BODY(message, writer_fingerprint)->patterns;
    } else if (message->kind == &writer_remove) {
        task->removal = *BODY(message, writer_remove);
    } else if (message->kind->shape == work_transfer_shape) {
        const struct work_transfer *transfer = message->content;
        task->options = transfer->options;
        task->rules = transfer->rules;
    }
    task->waits_quietly = message->kind == &writer_checkpoint;
    task->request = message;
    if (message->fd_count == 1)
        task->reader.socket = fd_take(&message->fds[0]);
}

static struct outgoing reply_of(struct task *task, const struct message_kind *reply)
{
    if (reply->shape == work_outcome_shape && oid_is_set(task->first_id)) {
        work_id_add(&task->outcome.moved, oid_text(task->first_id), 0);
        work_id_add(&task->outcome.moved, work_state_summary(&task->state).id, 0);
    }
    if (reply->shape == work_outcome_shape)
        return (struct outgoing){reply, &task->outcome};
    if (reply->shape == work_arrival_shape)
        return (struct outgoing){reply, &task->arrival};
    if (reply->shape == work_drift_shape)
        return (struct outgoing){reply, &task->drift};
    if (reply->shape == work_findings_shape)
        return (struct outgoing){reply, &task->findings};
    if (reply->shape == mirror_state_shape)
        return (struct outgoing){reply, &task->mirror};
    if (reply->shape == far_work_shape)
        return with_fd((struct outgoing){reply, &task->far_work}, &task->attached);
    if (task->state.ready) {
        task->report.summary = NEW(struct work_summary);
        *task->report.summary = work_state_summary(&task->state);
    }
    return (struct outgoing){reply, &task->report};
}

static int answer(struct message *message, bool pauses)
{
    AUTO_TASK struct task task = task_new(HELPER_FD, work_place_read(message->body));
    task.pauses = pauses;
    task.asked_ms = clock_steady_ms();
    struct error err;
    int result =
        error_set(&err, "the writer knows no request '%s'; stop and resume the session", message->type);
    for (size_t i = 0; i < ARRAY_LENGTH(handlers); i++) {
        if (handlers[i].kind == message->kind) {
            take_request(&task, message);
            bool fetches =
                task.place.machine && !task.options.as_saved && !task.removal.force && !task.ending.discard;
            result = fetches && far_catch_up(&task, handlers[i].need, &err) < 0
                         ? -1
                         : handlers[i].handle(&task, &err);
        }
    }

    /* Whoever asked may act on the reply at once, so the locks go first. */
    work_call_close(&task.reader);
    fd_close(&task.session_lock);
    fd_close(&task.project_lock);
    fd_close(&task.far_lock);
    return message_answer(HELPER_FD, message, result,
                          result < 0 ? FAILURE(&err) : reply_of(&task, message->kind->reply), &err);
}

int main(void)
{
    /* Set when weir is run from a git hook, and then about some other repository or index. */
    static const char *const foreign[] = {"GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
                                          "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX"};
    for (size_t i = 0; i < ARRAY_LENGTH(foreign); i++)
        unsetenv(foreign[i]);
    signal(SIGPIPE, SIG_IGN);
    objects_start();
    AUTO_FD int hold = -1;
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        struct error err;
        if (message_receive(HELPER_FD, &writer_orders, -1, &message, &err) < 0)
            return err.code != EPIPE && message_send(HELPER_FD, FAILURE(&err), &err) == 0;
        if (message.kind == &writer_diagnostics && message.fd_count == 1) {
            dup2(message.fds[0], STDERR_FILENO);
            continue;
        }
        if (message.kind == &writer_hold && message.fd_count == 1) {
            hold = fd_take(&message.fds[0]);
            continue;
        }
        if (answer(&message, hold >= 0) < 0)
            return 1;
    }
}
