/* Saving a session's work as it runs and ends, and removing it. */
#include "task.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "land.h"
#include "weir/sys/ids.h"

static int unregister_worktree(struct task *task, struct error *err)
{
    if (worktree_remove(task, err) < 0)
        return -1;
    branch_remove(task);
    return 0;
}

int session_clear(struct task *task, struct error *err)
{
    AUTO_FREE char *work = task_path(task, WORK_FOLDER);
    AUTO_FREE char *state = task_path(task, WORK_STATE_FILE);
    AUTO_FREE char *unready = task_path(task, WORK_UNREADY_FILE);
    AUTO_FREE char *previous = task_path(task, WORK_PREVIOUS_FILE), *tree = task_path(task, WORK_TREE_FOLDER),
                   *aside = task_path(task, WORK_TREE_FOLDER ".old");
    AUTO_ROOTS struct roots landed = {0};
    if (task->store.folder)
        undo_roots(task, &landed);
    if (landed.trees.count && undo_keep(task, &landed, err) < 0)
        task_note(task, "its land can no longer be taken back: %s", err->message);
    unlink(previous);
    /* From here on a kill leaves a session without files, not one whose agent seems to have deleted some. */
    task->state.ready = false;
    if (path_exists(AT_FDCWD, state))
        unlink(unready);
    if (rename(state, unready) < 0 && errno != ENOENT)
        return error_errno(err, "cannot remove %s", state);
    rename(tree, aside);
    if (task->repo && (unregister_worktree(task, err) < 0 || task_unpin(task, err) < 0))
        return -1;
    return tree_discard(task, work, err);
}

/* All but the trusted session's state, its store and the reader's folder. The record of what to remove goes
 * last. */
static int remove_private_files(const struct task *task, struct error *err)
{
    AUTO_FD int folder = dir_open(AT_FDCWD, task->place.session_dir, err);
    AUTO_STRINGS struct strings names = {0};
    if (folder < 0 || dir_list(folder, WORK_FOLDER, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(WORK_FOLDER, names.items[i]);
        bool stays = str_equal(path, WORK_STATE_FILE) || str_equal(path, WORK_CACHE_FOLDER) ||
                     str_equal(path, WORK_UNREADY_FILE) || str_equal(path, WORK_PREVIOUS_FILE) ||
                     str_equal(names.items[i], STORE_FLUSHED) || str_equal(names.items[i], STORE_INCOMING);
        if (!stays && ids_remove_tree(folder, path, err) < 0)
            return -1;
    }
    return tree_remove(folder, WORK_STAMPS_FILE, err) < 0 ? -1 : tree_remove(folder, WORK_UNREADY_FILE, err);
}

int session_drop_half_made(struct task *task, struct error *err)
{
    AUTO_WORK_STATE struct work_state half_made = {0};
    if (work_state_load_from(task->place.session_dir, WORK_UNREADY_FILE, &half_made, err) < 0)
        return err->code == ENOENT ? 0 : -1;
    struct work_state trusted = task->state;
    task->state = half_made;
    int result = unregister_worktree(task, err);
    task->state = trusted;
    return result < 0 ? -1 : remove_private_files(task, err);
}

int task_checkpoint(struct task *task, struct error *err)
{
    if (task_lock_session(task, err) < 0 || session_snapshot(task, "edits", SNAPSHOT_STALE_FOLDERS, err) < 0)
        return -1;
    task_bound_store(task);
    return task->state.anchored || task->state.legacy ? 0 : task_save(task, err);
}

int task_refresh(struct task *task, struct error *err)
{
    if (task_lock_all(task, err) < 0)
        return -1;
    fd_close(&task->project_lock);
    if (session_update_links(task, err) < 0 || land_forget_lost_branch(task, err) < 0 ||
        session_snapshot(task, "edits", SNAPSHOT_EVERYTHING, err) < 0)
        return -1;
    strings_copy(&task->report.omissions, &task->state.omissions);
    return 0;
}

static char *describe_work(const struct work_state *state)
{
    AUTO_STRINGS struct strings parts = {0};
    if (state->files)
        strings_addf(&parts, "%lld changed file%s (+%lld -%lld)", (long long)state->files,
                     plural(state->files), (long long)state->added, (long long)state->removed);
    if (state->commits)
        strings_addf(&parts, "%lld commit%s", (long long)state->commits, plural(state->commits));
    for (size_t i = 0; i < state->stranded.count && i < 3; i++) {
        const char *branch = str_after(state->stranded.items[i], "refs/heads/");
        strings_addf(&parts, "work on %s", branch ? branch : state->stranded.items[i]);
    }
    if (state->omissions.count)
        strings_addf(&parts, "work that a land leaves out (%s)", state->omissions.items[0]);
    if (!parts.count)
        strings_add(&parts, "earlier work that was taken back");
    return strings_join(&parts, ", ");
}

static char *exit_summary(const struct task *task)
{
    const struct work_state *state = &task->state;
    const char *name = task->place.name;
    AUTO_FREE char *described = describe_work(state);
    AUTO_FREE char *work =
        task->place.workspace ? str_format("%s in %s", described, task->place.checkout) : TAKE(described);
    if (state->in_place && state->files)
        return str_format(
            "'%s' leaves %s in the checkout; `weir diff %s` shows them, and `weir rewind %s %lld` "
            "takes them back",
            name, work, name, name, (long long)state->checkpoints[0].n);
    if (!work_state_is_unlanded(state) && state->export.branch && work_state_is_exported(state))
        return str_format("'%s' has landed on the branch %s; `weir rm %s` removes the session", name,
                          state->export.branch, name);
    if (!state->files && !state->commits)
        return str_format("'%s' has %s; see `weir checkpoints %s`", name, work, name);
    return str_format("'%s' has %s; review with `weir diff %s`, then `weir land %s`", name, work, name, name);
}

int task_finish(struct task *task, struct error *err)
{
    const struct work_state *state = &task->state;
    if (task_lock_session(task, err) < 0)
        return err->code == NO_FILES ? session_clear(task, err) : -1;
    if (task->ending.discard)
        return session_clear(task, err);
    if (land_forget_lost_branch(task, err) < 0 ||
        session_snapshot(task, "exit", SNAPSHOT_EVERYTHING, err) < 0)
        return -1;

    bool has_work = state->files || work_state_is_unlanded(state) || work_state_has_set_aside(state);
    if (!has_work && !task->ending.keep)
        return session_clear(task, err);
    if (!state->anchored && task_save(task, err) < 0)
        return -1;
    task->report.exit_summary = has_work ? exit_summary(task) : NULL;
    task->report.kept = true;
    return 0;
}

/* As when the user has merged the session's branch by hand. */
static bool checkout_has_its_files(struct task *task)
{
    const struct work_state *state = &task->state;
    AUTO_MERGED struct merged merged = {0};
    struct error ignored;
    git_oid checkout;
    return !state->stranded.count && !state->omissions.count &&
           checkout_snapshot(task, CHECKOUT_TO_CHANGE, &checkout, NULL, &ignored) == 0 &&
           merge_trees(task->repo, &(struct merge){state->merge_base.base, checkout, state->tree}, &merged,
                       &ignored) == 0 &&
           !merged.conflicts.count && oid_same(merged.tree, checkout);
}

static int check_landed(struct task *task, struct error *err)
{
    const char *name = task->place.name;
    if (task->state.in_place)
        return 0;
    if (land_forget_lost_branch(task, err) < 0 ||
        session_snapshot(task, "edits", SNAPSHOT_EVERYTHING, err) < 0)
        return error_wrap(err, "cannot tell whether all has landed (--force removes it anyway)");
    bool unlanded = work_state_is_unlanded(&task->state);
    if (!unlanded && work_state_guards_checkpoints(&task->state))
        return error_coded(
            err, ENOTEMPTY,
            "'%s' has work that only its checkpoints hold; `weir checkpoints %s` lists them, and "
            "`weir rm %s --force` drops it",
            name, name, name);
    bool has_files = unlanded && checkout_has_its_files(task);
    if (!unlanded || (has_files && !task->state.commits))
        return 0;
    if (has_files && task->state.files)
        return error_coded(err, ENOTEMPTY,
                           "your checkout has the changes of '%s', but not its own commits, which have not "
                           "landed; `weir rm %s --force` drops them",
                           name, name);
    AUTO_FREE char *work = describe_work(&task->state);
    bool lands = task->state.files || task->state.commits;
    const char *outcome = !lands                        ? "goes back to it"
                          : task->state.omissions.count ? "keeps the rest"
                                                        : "keeps it";
    return error_coded(
        err, ENOTEMPTY,
        "'%s' has work that has not landed: %s; `weir %s %s` %s, and `weir rm %s --force` drops it", name,
        work, lands ? "land" : "resume", name, outcome, name);
}

int task_remove(struct task *task, struct error *err)
{
    bool force = task->removal.force;
    if (task_lock_all(task, err) < 0 && err->code != NO_FILES && !force)
        return error_wrap(err, "cannot tell whether all has landed (--force removes it anyway)");
    if (task->state.ready && !force && check_landed(task, err) < 0)
        return -1;
    fd_close(&task->project_lock);
    return task->removal.only_check ? 0 : session_clear(task, err);
}

int task_drift(struct task *task, struct error *err)
{
    const struct work_state *state = &task->state;
    AUTO_OIDS struct oids known = {0};
    AUTO_OIDS struct oids commits = {0};
    AUTO_DELTAS struct deltas deltas = {0};
    git_oid checkout;
    if (task_lock_all(task, err) < 0)
        return -1;
    if (state->in_place)
        return 0;
    oids_add(&known, state->merge_base.user_head);
    oids_add(&known, work_state_head(state));
    if (session_adopt_rules(task, err) < 0 ||
        checkout_for_sync(task, CHECKOUT_TO_COMPARE, &checkout, NULL, err) < 0 ||
        deltas_between(task->repo, state->merge_base.base, checkout, &deltas, err) < 0 ||
        user_git_commits(task->repo, user_repo_head(task->repo), &known, &commits, err) < 0)
        return -1;
    task->drift.commits = (int64_t)commits.count;
    task->drift.files = (int64_t)deltas.count;
    return 0;
}
