#include "../container/container.h"
#include "state.h"
#include "weir/decide.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* How long a stop lets the writer work, and wait for a lock, before it kills it. The files are then kept. */
enum { STOP_PATIENCE_MS = 20 * 1000, LOCK_PATIENCE_MS = 3000, PATIENCE_STEP_MS = 250 };

static void on_lingered(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct workspace *workspace = owner;
    helper_dismiss(workspace->session, &workspace->writer);
}

static void add_workspace(struct session *session)
{
    struct work *work = session->work;
    struct workspace *workspace = work->each[work->count] = NEW(struct workspace);
    *workspace = (struct workspace){session, work->count++,
                                    .writer_lingers = evtimer_new(session->loop, on_lingered, workspace)};
}

void work_preload(struct session *session)
{
    session->work = NEW(struct work);
    add_workspace(session);
    /* A failure is met again, and reported, with the first request. */
    writer_start(session->work->each[0], &(struct error){0});
}

static void on_opened(void *owner, struct message *reply, const struct error *failure)
{
    struct workspace *workspace = owner;
    struct record *record = &workspace->session->record;
    workspace->opening = false;
    workspace->opened = !failure;
    if (failure) {
        workspace->opening_failure = *failure;
        return;
    }
    if (!workspace->mounts.kind)
        message_copy(message_again(reply), &workspace->mounts);
    /* It loads on the core that the writer has left. work_watch() meets a failure again, and reports it. */
    if (workspace->session->phase == PHASE_STARTING && !session_is_deputy(workspace->session))
        reader_start(workspace, &(struct error){0});
    if (!workspace->index && BODY(reply, writer_open_reply)->branch) {
        str_replace(&record->branch, BODY(reply, writer_open_reply)->branch);
        free(record->worktree);
        record->worktree = record->options.machine ? NULL : work_tree_path(record->dir);
    }
}

static bool has_own_files(const struct workspace *workspace)
{
    return session_is_isolated(workspace->session) ||
           (!workspace->index && workspace->session->record.options.worktree);
}

/* The first workspace owns the policy, but each project's own file says what is hidden and denied. */
static int open_workspace(struct workspace *workspace, const struct work_rules *agents, struct error *err)
{
    struct session *session = workspace->session;
    const struct work_place place = workspace_place(workspace);
    AUTO_CONFIG struct config *own =
        workspace->index ? config_load(place.memory ? NULL : place.checkout, err) : NULL;
    if ((workspace->index && (!own || dir_make(AT_FDCWD, place.session_dir, 0700, err) < 0)) ||
        (session->other_ids && work_mark_other_ids(place.session_dir, err) < 0) ||
        writer_start(workspace, err) < 0)
        return -1;
    for (size_t i = 0; own && i < policy_count(own->policy); i++)
        if (policy_rule(own->policy, i)->origin == ORIGIN_PROJECT &&
            policy_rule(own->policy, i)->verdict == VERDICT_DENY)
            decider_lend_rule(session->decider, policy_rule(own->policy, i));

    /* The writer still has the client's standard error, which the supervisor has left since. */
    channel_send(workspace->writer.channel, with_fd(MESSAGE(writer_diagnostics), &(int){STDERR_FILENO}));
    session->keeps_work = workspace->opening = true;
    const struct run_options *options = &session->record.options;
    struct work_opening opening = {place,
                                   !has_own_files(workspace),
                                   workspace->index ? NULL : options->base,
                                   work_rules_of(own ?: session->config, options),
                                   .on_host = has_own_files(workspace) && !session_is_isolated(session),
                                   .own_store = true};
    for (size_t i = 0; i < session->fork.source_count; i++)
        if (str_equal(session->fork.sources[i].project_dir, place.project_dir))
            opening.source = &session->fork.sources[i];
    strings_copy(&opening.rules.secrets, &agents->secrets);
    if (!workspace->index)
        strings_copy(&opening.rules.local, &agents->local);
    work_ask_writer(workspace, MESSAGE_OF(writer_open, &opening), on_opened, workspace);
    RELEASE(work_rules, &opening.rules);
    return 0;
}

int work_begin(struct session *session, const struct work_rules *agents, struct error *err)
{
    struct work *work = session->work;
    workspaces_of(&session->record, &work->places);
    if (!session_has_files(session))
        return 0;
    while (work->count < work->places.count)
        add_workspace(session);
    for (size_t i = 0; i < work->count; i++)
        if (open_workspace(work->each[i], agents, err) < 0)
            return -1;
    return 0;
}

/* A session in the checkout itself can do without its snapshots, unless another's are in the way. */
static int opening_result(const struct workspace *workspace, struct error *err)
{
    if (workspace->session->over)
        return error_set(err, "the start was interrupted");
    if (workspace->opening || workspace->opened || !session_has_files(workspace->session) ||
        (!has_own_files(workspace) && workspace->opening_failure.code != EEXIST))
        return 0;
    *err = workspace->opening_failure;
    return -1;
}

int work_await(struct session *session, struct error *err)
{
    for (size_t i = 0; i < session->work->count; i++) {
        while (session->work->each[i]->opening && !session->over)
            event_base_loop(session->loop, EVLOOP_ONCE);
        if (opening_result(session->work->each[i], err) < 0)
            return -1;
    }
    return 0;
}

static int add_mounts(struct workspace *workspace, struct error *err)
{
    struct session *session = workspace->session;
    while (workspace->opening && !workspace->mounts.kind && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    if (opening_result(workspace, err) < 0)
        return -1;
    const struct work_report *report = workspace->mounts.content;
    if (!report && workspace->opening_failure.code != ENOTDIR)
        session_tell(session, "there will be no checkpoints: %s", workspace->opening_failure.message);
    /* The agent's profile says where its memory goes. */
    bool is_mounted = session_is_isolated(session) && !workspace_place(workspace).memory;
    for (size_t i = 0; report && is_mounted && i < report->mount_count; i++) {
        const struct work_mount *mount = &report->mounts[i];
        container_mount(session, mount->writable ? SANDBOX_WRITABLE : SANDBOX_READ_ONLY, mount->source,
                        mount->target);
    }
    if (report && report->git_config && !workspace->index && session_is_isolated(session))
        container_setenv(session, "GIT_CONFIG_SYSTEM", report->git_config);
    return 0;
}

int work_add_mounts(struct session *session, struct error *err)
{
    for (size_t i = 0; i < session->work->count && session_has_files(session); i++)
        if (add_mounts(session->work->each[i], err) < 0)
            return -1;
    return 0;
}

int work_watch(struct session *session, struct error *err)
{
    struct record *record = &session->record;
    if (work_await(session, err) < 0)
        return -1;
    /* Where it starts may be ignored in the checkout, or gone since. */
    const char *below = path_below(record->directory, record->project.root);
    if (record->worktree && below && *below && work_make_folder(record->dir, below, err) < 0)
        str_replace(&record->directory, record->project.root);
    for (size_t i = 0; i < session->work->count; i++)
        if (session->work->each[i]->opened && reader_start_watching(session->work->each[i], err) < 0)
            return -1;
    return 0;
}

int work_fingerprint(struct session *session, const struct strings *patterns, struct strings *out,
                     struct error *err)
{
    struct workspace *workspace = session->work->each[0];
    AUTO_AWAITED struct awaited answered = {0};
    work_ask_writer(workspace, MESSAGE(writer_fingerprint, workspace_place(workspace), *patterns),
                    awaited_done, &answered);
    while (!answered.done)
        event_base_loop(session->loop, EVLOOP_ONCE);
    if (answered.failed)
        *err = answered.failure;
    else
        strings_add_all(out, BODY(&answered.reply, writer_fingerprint_reply)->fingerprint.items);
    return answered.failed ? -1 : 0;
}

/* A failure is met again, and reported, with the first checkpoint. */
static void on_anchored(void *owner, UNUSED struct message *reply, UNUSED const struct error *failure)
{
    struct workspace *workspace = owner;
    workspace->anchoring = false;
}

void work_anchor(struct session *session)
{
    for (size_t i = 0; i < session->work->count; i++) {
        struct workspace *workspace = session->work->each[i];
        const struct work_place place = workspace_place(workspace);
        workspace->anchoring = workspace->opened;
        if (workspace->opened)
            work_ask_writer(workspace, MESSAGE_OF(writer_anchor, &place), on_anchored, workspace);
        while (workspace->anchoring && !workspace->writer_waits && !session->over)
            event_base_loop(session->loop, EVLOOP_ONCE);
    }
}

int work_dispatch(struct session *session, struct work_dispatch order, struct mirror_state *out,
                  struct error *err)
{
    struct workspace *workspace = session->work->each[0];
    AUTO_AWAITED struct awaited sent = {0};
    order.place = workspace_place(workspace);
    work_ask_writer(workspace, MESSAGE_OF(writer_dispatch, &order), awaited_done, &sent);
    while (!sent.done) {
        if (session->over)
            process_signal(&workspace->writer.process, SIGKILL);
        event_base_loop(session->loop, EVLOOP_ONCE);
    }
    if (sent.failed)
        *err = sent.failure;
    else
        *out = TAKE_BODY(&sent.reply, writer_dispatch_reply);
    return sent.failed ? -1 : 0;
}

void work_save_soon(struct session *session)
{
    session->work->each[0]->save_again = true;
    session_follow_up(session);
}

void work_read_summary(struct session *session)
{
    AUTO_WORK_SAVED struct work_saved saved = {0};
    if (work_saved_load(session->record.dir, &saved, &(struct error){0}) == 0 && saved.exists) {
        session->work->each[0]->summary = saved.summary;
        session_changed(session);
    }
}

void work_describe(const struct session *session, struct live_status *status)
{
    for (size_t i = 0; i < session->work->count; i++)
        work_summary_add(&status->work, &session->work->each[i]->summary, i);
}

/* The end */

static void on_patience_step(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *owner)
{
    session_wake_helpers();
}

/* Returns once the writer has answered everything. A stop is not kept waiting for long. */
static void await_writer(struct workspace *workspace)
{
    struct session *session = workspace->session;
    int64_t unhurried = clock_steady_ms(), unblocked = unhurried; /* when each was last true */
    if (!session->work->patience) {
        session->work->patience = event_new(session->loop, -1, EV_PERSIST, on_patience_step, NULL);
        timer_start(session->work->patience, PATIENCE_STEP_MS);
    }
    while (workspace->calls) {
        event_base_loop(session->loop, EVLOOP_ONCE);
        int64_t now = clock_steady_ms();
        unhurried = session->stopping ? unhurried : now;
        unblocked = workspace->writer_waits ? unblocked : now;
        workspace->gave_up |= session->stopping && !session_is_deputy(session) &&
                              (now - unhurried > STOP_PATIENCE_MS || now - unblocked > LOCK_PATIENCE_MS ||
                               (workspace->opening && workspace->writer_waits));
        if (workspace->gave_up && workspace->calls)
            process_signal(&workspace->writer.process, SIGKILL);
    }
}

/* Returns whether its files are kept. `keep` asks for that in any case. */
static bool finish_workspace(struct workspace *workspace, bool keep, struct strings *summaries)
{
    struct session *session = workspace->session;
    const struct work_place place = workspace_place(workspace);
    AUTO_WORK_SAVED struct work_saved saved = {0};
    if (workspace->opening)
        await_writer(workspace);
    if (!workspace->opened)
        return keep || (session->keeps_work &&
                        (!place.session_dir ||
                         work_saved_load(place.session_dir, &saved, &(struct error){0}) < 0 || saved.exists));

    AUTO_AWAITED struct awaited finished = {0};
    work_ask_writer(
        workspace,
        MESSAGE(writer_finish, place,
                (session->record.options.remove && session->command_started) || session->never_ran, keep,
                .leave_trash = !workspace->index),
        awaited_done, &finished);
    await_writer(workspace);
    if (finished.failed) {
        strings_addf(summaries, "%s; the session's files are kept",
                     workspace->gave_up ? "the stop could not wait for its work to be saved"
                                        : finished.failure.message);
        return true;
    }
    const struct work_report *report = BODY(&finished.reply, writer_finish_reply);
    if (report->exit_summary)
        strings_add(summaries, report->exit_summary);
    if (!report->kept)
        workspace->summary = (struct work_summary){0};
    return report->kept;
}

/* The first workspace comes last, since it stays whenever another does. */
void work_finish(struct session *session)
{
    struct work *work = session->work;
    AUTO_STRINGS struct strings summaries = {0};
    bool others = false;
    for (size_t i = 1; i < work->count; i++)
        others |= finish_workspace(work->each[i], false, &summaries);
    session->keeps_work =
        finish_workspace(work->each[0], others || session->ends_unseen || session_is_hosted(session),
                         &summaries) ||
        others;
    if (summaries.count && !session_is_hosted(session))
        session->exit_summary = strings_join(&summaries, "\nweir: ");
    if (!session->keeps_work) {
        str_replace(&session->record.branch, NULL);
        str_replace(&session->record.worktree, NULL);
    }
    /* A start that was cut short has written nothing but these. */
    for (size_t i = 0; !session->keeps_work && !session->resumed && i < work->places.count; i++)
        if (!work->each[i]->opened)
            work_trash_files(&work->places.places[i], session->record.project.state);
}

void work_release(struct session *session)
{
    struct work *work = session->work;
    for (size_t i = 0; i < work->count; i++) {
        struct workspace *workspace = work->each[i];
        process_signal(&workspace->reader.process, SIGKILL);
        helper_dismiss(session, &workspace->reader);
        helper_dismiss(session, &workspace->writer);
        event_free(workspace->writer_lingers);
        message_release(&workspace->mounts);
        free(workspace->last_failure);
    }
    for (size_t i = 0; i < work->count; i++)
        free(work->each[i]);
    if (work->patience)
        event_free(work->patience);
    workspaces_release(&work->places);
    free(work->holders);
    free(TAKE(session->work));
}

/* Requests */

/* It goes through the workspaces in turn. */
struct renaming {
    struct workspace *workspace;
    struct caller caller;
};

static void rename_branch(struct renaming *renaming);

static void on_renamed(void *owner, struct message *reply, const struct error *failure)
{
    AUTO_FREE struct renaming *renaming = owner;
    struct session *session = renaming->workspace->session;
    size_t index = renaming->workspace->index;
    struct error err;
    if (failure)
        session_tell(session, "the branch keeps its name: %s", failure->message);
    else if (reply && !index)
        str_replace(&session->record.branch, BODY(reply, writer_rename_reply)->branch);
    if (index + 1 < session->work->count && session->phase == PHASE_RUNNING) {
        renaming->workspace = session->work->each[index + 1];
        rename_branch(TAKE(renaming));
        return;
    }
    session_changed(session);
    peer_answer(session, renaming->caller, MESSAGE(control_rename_reply),
                record_save(&session->record, &err) < 0 ? &err : NULL);
}

static void rename_branch(struct renaming *renaming)
{
    const struct work_place place = workspace_place(renaming->workspace);
    if (renaming->workspace->opened)
        work_ask_writer(renaming->workspace, MESSAGE_OF(writer_rename, &place), on_renamed, renaming);
    else
        on_renamed(renaming, NULL, NULL);
}

void work_follow_name(struct session *session, struct caller caller)
{
    struct renaming *renaming = NEW(struct renaming);
    *renaming = (struct renaming){session->work->each[0], caller};
    rename_branch(renaming);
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
