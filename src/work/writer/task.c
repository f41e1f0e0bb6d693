#include "task.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "journal.h"
#include "legacy.h"

enum { PROGRESS_EVERY_MS = 100, SILENT_WAIT_MS = 700, LOCK_RETRY_MS = 2 };

struct task task_new(int socket, struct work_place place)
{
    return (struct task){
        .place = place,
        .socket = socket,
        .attached = -1,
        .far_lock = -1,
        .project_lock = -1,
        .session_lock = -1,
        .reader = WORK_NO_CALL,
        .last_progress = clock_steady_ms(),
    };
}

void task_release(struct task *task)
{
    work_call_close(&task->reader);
    fd_close(&task->session_lock);
    fd_close(&task->project_lock);
    fd_close(&task->far_lock);
    fd_close(&task->attached);
    RELEASE(mirror_state, &task->mirror);
    RELEASE(far_work, &task->far_work);
    store_close(&task->store);
    git_repository_free(task->repo);
    work_state_release(&task->state);
    RELEASE(work_report, &task->report);
    RELEASE(work_outcome, &task->outcome);
    RELEASE(work_findings, &task->findings);
    RELEASE(work_arrival, &task->arrival);
    free(task->head_ref);
}

/* Whoever asked may have gone, which is no reason to stop half way. */
static void report(const struct task *task, struct outgoing message)
{
    message_send(task->socket, message, &(struct error){0});
}

#define FORMATTED(format)                             \
    ({                                                \
        va_list arguments;                            \
        va_start(arguments, format);                  \
        char *text_ = str_vformat(format, arguments); \
        va_end(arguments);                            \
        text_;                                        \
    })

void task_note(const struct task *task, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    AUTO_FREE char *placed = task->place.workspace ? str_format("%s: %s", task->place.checkout, text) : NULL;
    report(task, MESSAGE(writer_notice, placed ?: text));
}

void task_progress(struct task *task, const char *format, ...)
{
    if (clock_steady_ms() - task->last_progress < PROGRESS_EVERY_MS)
        return;
    task->last_progress = clock_steady_ms();
    AUTO_FREE char *text = FORMATTED(format);
    report(task, MESSAGE(writer_progress, text));
}

void task_event(const struct task *task, struct outgoing event)
{
    AUTO_DOC struct doc *entry = message_encode(&log_events, event);
    report(task, MESSAGE(writer_event, entry));
}

int task_result(struct task *task, enum work_result result, const char *format, ...)
{
    task->outcome.result = result;
    free(task->outcome.message);
    task->outcome.message = FORMATTED(format);
    return 0;
}

char *task_path(const struct task *task, const char *format, ...)
{
    AUTO_FREE char *name = FORMATTED(format);
    return path_join(task->place.session_dir, name);
}

int task_open_files(const struct task *task, struct error *err)
{
    AUTO_FREE char *tree = task_path(task, WORK_TREE_FOLDER);
    return dir_open(AT_FDCWD, task->state.in_place ? task->place.checkout : tree, err);
}

char *task_pin_ref(const struct task *task)
{
    return str_format("refs/weir/%s", task->place.id);
}

static int take_lock(struct task *task, const char *folder, struct error *err)
{
    if (!task->repo && user_repo_open_project(&task->place, &task->repo, err) < 0)
        return -1;
    AUTO_FREE char *path = path_join(folder, WORK_LOCK_FILE);
    for (int64_t deadline = clock_steady_ms() + SILENT_WAIT_MS; clock_ms_until(deadline);
         poll(NULL, 0, LOCK_RETRY_MS)) {
        int lock = file_lock(AT_FDCWD, path, false, err);
        if (lock >= 0 || err->code != EAGAIN)
            return lock;
    }
    AUTO_FREE char *text =
        str_format("waiting for another land, sync or start in %s, which may be asking for a passphrase",
                   task->place.checkout);
    report(task, task->waits_quietly ? MESSAGE(writer_progress, text, .waits = true)
                                     : MESSAGE(writer_notice, text, .waits = true));
    int lock = file_lock(AT_FDCWD, path, true, err);
    report(task, MESSAGE(writer_progress, ""));
    return lock;
}

int task_lock_project(struct task *task, struct error *err)
{
    task->project_lock = take_lock(task, task->place.project_dir, err);
    if (task->project_lock < 0 || journal_recover_checkout(task, err) < 0)
        return -1;
    return undo_migrate(task, err);
}

int task_lock_session(struct task *task, struct error *err)
{
    task->session_lock = take_lock(task, task->place.session_dir, err);
    /* The agent must not go on among half-written files, so from here the work outlasts whoever asked. */
    if (task->pauses) {
        prctl(PR_SET_PDEATHSIG, 0);
        signal(SIGHUP, SIG_IGN);
        signal(SIGINT, SIG_IGN);
        signal(SIGTERM, SIG_IGN);
    }
    if (task->session_lock < 0)
        return -1;
    if (session_load(task, err) < 0 && err->code != ENOENT)
        return -1;
    if (!task->state.ready)
        return error_coded(err, NO_FILES, "'%s' has no files of its own; `weir log %s` shows what it did",
                           task->place.name, task->place.name);
    if (journal_recover_session(task, err) < 0 || session_mend_files(task, err) < 0)
        return -1;
    return task->state.in_place ? session_drop_half_made(task, err) : 0;
}

int task_lock_all(struct task *task, struct error *err)
{
    return task_lock_project(task, err) < 0 ? -1 : task_lock_session(task, err);
}

int task_ask_reader(struct task *task, struct outgoing request, struct message *reply, struct error *err)
{
    if (task->reader.socket >= 0) {
        int result = work_ask(&task->reader, request, NULL, reply, err);
        if (result == 0 || task->reader.process.pid)
            return result;
        /* The watching reader has failed or died, perhaps in the middle of a pack. */
        message_release(reply);
        work_call_close(&task->reader);
        if (request.fd_count && (ftruncate(request.fds[0], 0) < 0 || lseek(request.fds[0], 0, SEEK_SET) < 0))
            return error_errno(err, "cannot start the pack again");
    }
    if (work_call_open(WORK_READER, &task->reader, err) < 0)
        return -1;
    return work_ask(&task->reader, request, NULL, reply, err);
}
