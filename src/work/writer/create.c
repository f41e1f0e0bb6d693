/* Making a session's worktree. */
#include "task.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apply.h"
#include "far.h"

static int resolve_base(struct task *task, git_oid *out, struct error *err)
{
    const char *name = task->opening.base;
    *out = NO_OID;
    if (!name)
        return task->state.in_place ? 0 : user_repo_check_idle(task->repo, err);
    AUTO_FREE char *commit = str_format("%s^{commit}", name);
    const struct git_command command = {GIT_ARGUMENTS("rev-parse", "--verify", "--end-of-options", commit)};
    if (user_git_id(task->repo, command, out, err) < 0)
        return error_set(err, "--base %s is not a branch, a tag or a commit of this repository", name);
    return 0;
}

static int fill_from_snapshot(struct task *task, int tree, struct error *err)
{
    AUTO_STAMPED struct stamped files = {0};
    if (tree_write_out(task, task->state.tree, tree, &files, err) < 0)
        return -1;
    stamps_save(task->place.session_dir, WORK_STAMPS_FILE, &files);
    return 0;
}

static int remove_hidden(const struct globs *hidden, int root, const char *path, struct error *err)
{
    AUTO_FD int folder = file_open_beneath(root, *path ? path : ".", O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRINGS struct strings names = {0};
    if (*path && !str_equal(path, ".git") && globs_judge(hidden, path, folder >= 0) == GLOB_MATCHED)
        return tree_remove(root, path, err);
    if (folder >= 0 && dir_list(folder, ".", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = str_format("%s%s%s", path, *path ? "/" : "", names.items[i]);
        if (remove_hidden(hidden, root, child, err) < 0)
            return -1;
    }
    return 0;
}

static bool always(UNUSED struct scan *scan, UNUSED const char *path)
{
    return true;
}

/* Through the user's git, which has the filters, and can fetch what a partial clone lacks. */
static int fill_from_commits(struct task *task, int tree, struct error *err)
{
    struct work_state *state = &task->state;
    for (size_t i = 0; i < state->origin_count; i++) {
        AUTO_GIT(repository) *repo = NULL;
        AUTO_FREE char *git_dir = task_path(task, WORK_GIT_FOLDER, i);
        AUTO_FREE char *index = path_join(git_dir, "index");
        AUTO_FREE char *files = task_path(task, WORK_TREE_FOLDER "/%s", state->origins[i].path);
        struct work_id commit = oid_text(state->origins[i].head);
        const struct git_command command = {GIT_ARGUMENTS("read-tree", "-u", "--reset", commit.hex),
                                            .index_file = index, .work_tree = files};
        if (origin_open(task, i, &repo, err) < 0 || dir_make(AT_FDCWD, git_dir, 0700, err) < 0 ||
            dir_make(AT_FDCWD, files, 0777, err) < 0 || user_git_run(repo, &command, err) < 0)
            return -1;
    }
    AUTO_GLOBS struct globs hidden = {0};
    AUTO_STAMPED struct stamped files = {0};
    globs_add_all(&hidden, &state->hide);
    struct scan scan = {task->repo, state, .is_tracked = always};
    if ((hidden.count && remove_hidden(&hidden, tree, "", err) < 0) ||
        scan_folder(&scan, tree, &files, err) < 0)
        return -1;
    stamps_save(task->place.session_dir, WORK_STAMPS_FILE, &files);
    state->tree = files.leaf.id;
    return 0;
}

int files_make(struct task *task, bool from_commit, const struct strings *empty, struct error *err)
{
    AUTO_FREE char *path = task_path(task, WORK_TREE_FOLDER);
    int from_spare = from_commit || task->rules.bare ? 0 : spare_take(task, err);
    if (!from_spare && dir_make(AT_FDCWD, path, 0777, err) < 0)
        return -1;
    AUTO_FD int tree = from_spare < 0 ? -1 : task_open_files(task, err);
    if (tree < 0 || worktree_link(task, err) < 0 ||
        (!from_commit && !task->place.inside && private_git_foretell(task, err) < 0) ||
        (!from_spare && (from_commit ? fill_from_commits : fill_from_snapshot)(task, tree, err) < 0))
        return -1;
    for (size_t i = 0; i < empty->count; i++)
        beneath_make_folder(tree, empty->items[i], &(struct error){0});
    for (size_t i = 0; i < task->state.origin_count; i++)
        if (private_git_create(task, i, from_commit ? INDEX_IN_PLACE : INDEX_OF_USER, err) < 0)
            return -1;
    filters_tabulate(task, work_state_head(&task->state), task->state.tree);
    return private_git_link(task, err) < 0 ? -1 : copy_ignored(task, path, err);
}

/* Its files are made on its machine. Only git's filters, for a start from a commit, need some here. */
static int prepare_far(struct task *task, bool from_commit, struct error *err)
{
    AUTO_FREE char *path = task_path(task, WORK_TREE_FOLDER);
    AUTO_FD int tree =
        from_commit && dir_make(AT_FDCWD, path, 0777, err) == 0 ? task_open_files(task, err) : -1;
    git_oid head = work_state_head(&task->state);
    if (from_commit &&
        (tree < 0 || fill_from_commits(task, tree, err) < 0 || tree_remove(AT_FDCWD, path, err) < 0))
        return -1;
    if (task->state.origin_count > 1)
        task_note(task, "its submodules go to %s as plain files, without their history", task->place.machine);
    return task_pin(task, &(struct oids){&head, oid_is_set(head)}, err) < 0 || far_take_copies(task, err) < 0
               ? -1
               : 0;
}

/* Refuses a project that holds weir's own folders, as a repository of dotfiles does. Snapshots would take in
 * keys, and a land could write weir's policy. */
static int refuse_private_places(const char *checkout, struct error *err)
{
    char *(*const finders[])(void) = {path_home, path_state, path_config};
    for (size_t i = 0; i < ARRAY_LENGTH(finders); i++) {
        AUTO_FREE char *place = finders[i]();
        AUTO_FREE char *real = realpath(place, NULL);
        if (path_below(real ? real : place, checkout))
            return error_set(err,
                             "the repository at %s holds %s, which must stay out of sessions; give the "
                             "project a repository of its own with `git init`",
                             checkout, place);
    }
    return 0;
}

static int create(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_STRINGS struct strings empty = {0};
    AUTO_LEAVINGS struct leavings leavings = {0};
    AUTO_FREE char *cache = task_path(task, WORK_CACHE_FOLDER);
    git_oid base;
    int64_t begun_ms = clock_unix_ms();
    state->legacy = !task->opening.own_store;
    state->on_host = task->opening.on_host;
    state->epoch = disk_epoch(task->place.session_dir);
    if (refuse_private_places(task->place.checkout, err) < 0 || dir_make(AT_FDCWD, cache, 0700, err) < 0 ||
        (!state->legacy && task_open_store(task, err) < 0) || session_adopt_rules(task, err) < 0 ||
        resolve_base(task, &base, err) < 0 || origins_find(task, base, &empty, err) < 0 ||
        checkout_snapshot(task, CHECKOUT_TO_ENTER, &state->tree, &leavings, err) < 0)
        return -1;
    git_oid head = work_state_head(state);
    if (state->in_place && task_pin(task, &(struct oids){&head, oid_is_set(head)}, err) < 0)
        return -1;
    if (!state->in_place) {
        branch_choose(task);
        /* Saved now, so that what follows can be cleared away after a kill. */
        if (copy_ignored_choose(task, &leavings, err) < 0 ||
            work_state_save(task->place.session_dir, state, DURABLE_ACROSS_KILL, err) < 0)
            return -1;
        copy_ignored_advise(task, &leavings);
        fd_close(&task->project_lock);
        strings_add_all(&empty, oid_is_set(base) ? NULL : leavings.empty_folders.items);
        if (task->place.machine ? prepare_far(task, oid_is_set(base), err) < 0
                                : files_make(task, oid_is_set(base), &empty, err) < 0)
            return -1;
        if (!task->place.machine)
            secrets_bring_local_files(task, &leavings);
        if (task->rules.caches.count && !task->place.machine)
            times_follow_checkout(task, oid_is_set(base) ? 0 : begun_ms);
    }
    session_follow_checkout(task);
    bool has_history = state->checkpoint_count;
    state->merge_base = merge_base_at(state->tree, head);
    state->ready = true;
    if (checkpoint_add(task, state->tree, head, "start", err) < 0)
        return -1;
    if (state->legacy)
        branch_follow(task);
    if ((state->legacy || has_history
             ? task_save(task, err)
             : work_state_save(task->place.session_dir, state, DURABLE_ACROSS_KILL, err)) < 0)
        return -1;
    if (!state->in_place && !oid_is_set(base) && !task->rules.bare && !task->place.machine)
        spare_prepare(task);
    return 0;
}

static int create_afresh(struct task *task, bool in_place, struct error *err)
{
    int cleared = task->state.origin_count ? session_clear(task, err) : 0;
    work_state_release(&task->state);
    task->state.in_place = in_place;
    task->rules.bare |=
        !task->place.machine && task->opening.source && !*task->opening.source->version.id.hex;
    if (cleared == 0 && (task->place.inside ? hosted_create : create)(task, err) == 0 &&
        (!task->opening.source || fork_take_over(task, err) == 0))
        return 0;
    session_clear(task, &(struct error){0});
    return -1;
}

/* A trusted session's checkpoints go along. Its saved state stands until the new one replaces it. */
static int move_into_sandbox(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    struct work_state fresh = {.checkpoints = TAKE(state->checkpoints),
                               .checkpoint_count = state->checkpoint_count,
                               .last_checkpoint = state->last_checkpoint,
                               .given = state->given};
    state->checkpoint_count = 0;
    work_state_release(state);
    *state = fresh;
    if (create(task, err) == 0)
        return 0;
    session_drop_half_made(task, &(struct error){0});
    return -1;
}

int task_open(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    bool in_place = task->opening.in_place;
    if (task_lock_project(task, err) < 0 || (task_lock_session(task, err) < 0 && err->code != NO_FILES))
        return -1;
    if (state->ready && in_place && !state->in_place)
        return error_coded(err, EEXIST, "'%s' has a worktree of its own, so it cannot go on in trusted mode",
                           task->place.name);
    bool resumed = state->ready && !state->in_place;
    if (!state->ready && create_afresh(task, in_place, err) < 0)
        return -1;
    if (state->in_place && !in_place && move_into_sandbox(task, err) < 0)
        return -1;
    if (in_place)
        return 0;
    if (state->on_host != task->opening.on_host) {
        state->on_host = task->opening.on_host;
        if (task_save(task, err) < 0)
            return -1;
    }
    str_replace(&task->report.branch, state->branch);
    if (task->place.machine)
        return 0;
    private_git_describe(task, &task->report);
    if (!resumed)
        return 0;
    if (task->place.inside && hosted_resume(task, err) < 0)
        return -1;
    return owners_take_back(task, NO_OID, NO_OID, err) < 0 ? -1 : private_git_link(task, err);
}
