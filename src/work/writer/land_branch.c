/* Landing a session's work on a branch, which leaves the checkout alone, and taking that back. */
#include "land.h"

#include <errno.h>
#include <stdlib.h>

#include "weir/sys/versioned.h"

/* In a project's folder: the last land on each branch, by the branch's name. */
#define BRANCH_LANDS_FILE "branch-lands.json"

static struct doc *load_lands(const struct task *task, struct error *err)
{
    AUTO_FREE char *path = path_join(task->place.project_dir, BRANCH_LANDS_FILE);
    return versioned_load(path, RECORD_FORMAT(1), err) ?: err->code == ENOENT ? doc_object() : NULL;
}

/* Branches that have gone are forgotten, but for `coming`. */
static int save_lands(const struct task *task, const struct doc *lands, const char *coming, struct error *err)
{
    AUTO_FREE char *path = path_join(task->place.project_dir, BRANCH_LANDS_FILE);
    AUTO_DOC struct doc *kept = doc_object();
    const struct doc *branches = doc_get(lands, "branches");
    for (const char *name = NULL; (name = doc_next_key(branches, name));)
        if (str_equal(name, coming) || oid_is_set(branch_tip_of(task->repo, name)))
            doc_set(doc_child_object(kept, "branches"), name, doc_copy(doc_get(branches, name)));
    return versioned_save(path, RECORD_FORMAT(1), kept, DURABLE_ACROSS_POWER_LOSS, err);
}

static int remember_land(const struct task *task, const char *branch, struct move head, git_oid old,
                         struct error *err)
{
    AUTO_DOC struct doc *lands = load_lands(task, err);
    if (!lands)
        return -1;
    struct doc *land = doc_object();
    doc_set_string(land, "id", task->place.id);
    doc_set_string(land, "name", task->place.name);
    doc_set_string(land, "session",
                   path_below(task->place.session_dir, task->place.project_dir) ?: task->place.session_dir);
    oid_write(land, "from", head.from);
    oid_write(land, "to", head.to);
    oid_write(land, "old", old);
    oid_write(land, "export_tree", task->state.export.tree);
    oid_write(land, "export_head", task->state.export.head);
    doc_set(doc_child_object(lands, "branches"), branch, land);
    return save_lands(task, lands, branch, err);
}

/* git keeps no branch a/b beside a branch a. */
static bool clashes(git_repository *repo, const char *branch)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_BUFFER struct buffer output = {0};
    const struct git_command list = {
        GIT_ARGUMENTS("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"), .output = &output};
    user_git_run(repo, &list, &(struct error){0});
    strings_split(&names, buffer_text(&output), "\n");
    for (size_t i = 0; i < names.count; i++)
        if (path_below(names.items[i], branch) || path_below(branch, names.items[i]))
            return true;
    return false;
}

/* A branch that an earlier --branch made is continued. Returns its tip in `old`, or none for a new one. */
static int check_branch(struct task *task, const char *branch, git_oid *old, struct error *err)
{
    const struct export *export = &task->state.export;
    AUTO_GIT(reference) *ref = NULL;
    int valid = 0;
    *old = NO_OID;
    if (git_branch_name_is_valid(&valid, branch) < 0 || !valid)
        return error_set(err, "'%s' is not a valid name for a branch", branch);
    if (project_is_plain_folder(task))
        return error_set(err, "a plain folder has no branches; land without --branch");
    if (git_branch_lookup(&ref, task->repo, branch, GIT_BRANCH_LOCAL) < 0)
        return clashes(task->repo, branch) ? error_set(err,
                                                       "git cannot keep a branch %s beside one that is named "
                                                       "like its folder, or lies below it",
                                                       branch)
                                           : 0;
    if (!str_equal(export->branch, branch) || !git_reference_target(ref))
        return error_set(err, "the branch %s exists already; choose another name", branch);
    if (user_repo_has_checked_out(task->repo, git_reference_name(ref)))
        return error_set(err, "the branch %s is checked out; land without --branch, or switch away", branch);
    *old = *git_reference_target(ref);
    return 0;
}

static int move_branch(struct task *task, const char *branch, struct move head, git_oid old,
                       struct error *err)
{
    struct work_state *state = &task->state;

    AUTO_FREE char *name = str_format("refs/heads/%s", branch);
    struct work_id from = oid_text(old);
    struct work_id to = oid_text(head.to);
    const struct git_command update = {
        GIT_ARGUMENTS("update-ref", "-m", "weir: land", name, to.hex, from.hex), .lock = &task->project_lock};
    if (task_publish_commit(task, head.to, err) < 0 || remember_land(task, branch, head, old, err) < 0 ||
        user_git_run(task->repo, &update, err) < 0)
        return -1;

    str_replace(&state->export.branch, branch);
    state->export = (struct export){state->export.branch, task->offered.tree, task->offered.head, head.to};
    state->has_landed = true;
    return task_save(task, err);
}

static struct replay replay_for(struct task *task, git_oid old)
{
    const struct work_state *state = &task->state;
    return (struct replay){task,
                           oid_is_set(old) ? merge_base_at(state->export.tree, state->export.head)
                                           : state->merge_base,
                           oid_is_set(old) ? old : state->merge_base.user_head,
                           CONFLICT_STOPS,
                           task->options.dry ? SIGN_NOT : SIGN_OR_FAIL,
                           task->options.squash ? ALL_IN_ONE_COMMIT : UNCOMMITTED_IN_LAST_COMMIT,
                           task->options.message};
}

int land_aim_at_branch(struct task *task, const char *branch, struct replay *out, struct error *err)
{
    git_oid old;
    if (check_branch(task, branch, &old, err) < 0)
        return -1;
    const struct replay whole = replay_for(task, old);
    *out = (struct replay){task, whole.merge_base, whole.tip};
    return 0;
}

/* A branch that was deleted after a merge or a push has lost nothing. */
int land_forget_lost_branch(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_BUFFER struct buffer output = {0};
    AUTO_STRINGS struct strings holders = {0};
    if (!state->export.branch || oid_is_set(branch_tip_of(task->repo, state->export.branch)))
        return 0;
    const struct work_id tip = oid_text(state->export.tip);
    const struct git_command list = {GIT_ARGUMENTS("for-each-ref", "--count=2",
                                                   "--format=%(refname:lstrip=2)", "--contains", tip.hex,
                                                   "refs/heads", "refs/remotes", "refs/tags"),
                                     .output = &output};
    user_git_run(task->repo, &list, &(struct error){0});
    strings_split(&holders, buffer_text(&output), "\n");
    if (holders.count > (size_t)strings_contain(&holders, state->branch))
        return 0;
    free(state->export.branch);
    state->export = (struct export){0};
    return task_save(task, err);
}

int land_on_branch(struct task *task, const char *branch, struct error *err)
{
    const struct work_state *state = &task->state;
    git_oid old;
    if (check_branch(task, branch, &old, err) < 0)
        return -1;
    git_strarray remotes = {0};
    git_remote_list(&remotes, task->repo);
    task->outcome.has_remote = remotes.count > 0;
    git_strarray_dispose(&remotes);
    AUTO_REPLAY struct replay replay = replay_for(task, old);
    struct move head = {replay.tip};
    if (replay_run(&replay, err) < 0)
        return -1;
    if (replay.conflicts.count || replay.mixed.count)
        return task_conflict(
            task, replay.conflicts.count ? &replay.conflicts : &replay.mixed,
            "the agent's changes to these files depend on uncommitted changes, which a branch cannot hold; "
            "commit yours, `weir sync`, and try again",
            NULL);
    if (work_state_changed_submodule(state))
        task_note(task, "a branch cannot hold the files of %s, a submodule; `weir land %s -- %s` lands them",
                  work_state_changed_submodule(state), task->place.name, work_state_changed_submodule(state));
    if (!replay.made.count)
        return task_result(task, WORK_NOTHING, "'%s' has nothing new for a branch", task->place.name);
    head.to = replay.tip;
    struct move trees;
    int go = land_check_flags(task, (struct move){0}, head, &replay, err);
    if (go <= 0 || task->options.dry)
        return go <= 0 ? go : task_would_do(task);
    if (commit_tree_id(task->repo, head.from, &trees.from, err) < 0 ||
        commit_tree_id(task->repo, head.to, &trees.to, err) < 0 ||
        move_branch(task, branch, head, old, err) < 0)
        return -1;
    return land_report(task, trees, head.to, &replay.made, branch);
}

/* Taking it back */

static int check_unpublished(struct task *task, const char *branch, struct move head, struct error *err)
{
    AUTO_FREE char *ref = str_format("refs/heads/%s", branch);
    AUTO_OIDS struct oids landed = {0};
    AUTO_BUFFER struct buffer holders = {0};
    if (!oid_same(branch_tip_of(task->repo, branch), head.to))
        return error_set(err, "%s has moved since '%s' landed on it, so use git", branch, task->place.name);
    if (user_repo_has_checked_out(task->repo, ref))
        return error_set(err, "the branch %s is checked out; switch away first", branch);
    if (user_git_commits(task->repo, head.to, &(struct oids){&head.from, oid_is_set(head.from)}, &landed,
                         err) < 0)
        return -1;
    const struct work_id first = oid_text(landed.count ? landed.items[landed.count - 1] : head.to);
    const struct git_command list = {GIT_ARGUMENTS("for-each-ref", "--count=1", "--format=%(refname:short)",
                                                   "--contains", first.hex, "refs/remotes"),
                                     .output = &holders};
    if (user_git_run(task->repo, &list, err) < 0)
        return -1;
    return holders.length
               ? error_set(err, "that land has been pushed, to %s, so `git revert` is the way back",
                           str_trim(holders.data))
               : 0;
}

/* With the session gone, the branch holds the only copy of its work. */
static int give_work_back(struct task *task, const char *branch, const struct doc *land, struct error *err)
{
    struct work_state *state = &task->state;
    if (!state->ready) {
        branch_choose(task);
        AUTO_FREE char *ref = str_format("refs/heads/%s", state->branch);
        return own_ref_set(task->repo, ref, oid_read(land, "to"), err);
    }
    git_oid tree = oid_read(land, "export_tree");
    if (!str_equal(state->export.branch, branch))
        return 0;
    if (oid_is_set(oid_read(land, "old")) && object_exists(task->repo, tree)) {
        state->export =
            (struct export){state->export.branch, tree, oid_read(land, "export_head"), oid_read(land, "old")};
    } else {
        free(state->export.branch);
        state->export = (struct export){0};
    }
    return task_save(task, err);
}

int task_undo_branch(struct task *task, struct error *err)
{
    const char *branch = task->options.branch;
    AUTO_DOC struct doc *lands = task_lock_project(task, err) < 0 ? NULL : load_lands(task, err);
    const struct doc *land = doc_get(doc_get(lands, "branches"), branch);
    if (lands && task->place.workspace_count && !str_equal(task->place.id, doc_string(land, "id", NULL)))
        return task_result(task, WORK_NOTHING,
                           "its land on %s was taken back already, or another has come since", branch);
    if (!land)
        return lands ? error_set(err, "there is no land to take back on the branch %s", branch) : -1;
    const char *folder = doc_string(land, "session", "");
    AUTO_FREE char *session_dir =
        *folder == '/' ? str_copy(folder) : path_join(task->place.project_dir, folder);
    task->place.session_dir = session_dir;
    task->place.id = doc_string(land, "id", "");
    task->place.name = doc_string(land, "name", "");
    const struct move head = {oid_read(land, "from"), oid_read(land, "to")};
    AUTO_FREE char *ref = str_format("refs/heads/%s", branch);
    const struct work_id old = oid_text(oid_read(land, "old")), tip = oid_text(head.to);
    const struct git_command update = {
        *old.hex ? GIT_ARGUMENTS("update-ref", "-m", "weir: undo", ref, old.hex, tip.hex)
                 : GIT_ARGUMENTS("update-ref", "-d", ref, tip.hex),
        .lock = &task->project_lock};
    if (check_unpublished(task, branch, head, err) < 0)
        return -1;
    if (task->options.dry)
        return task_would_do(task);
    if ((task_lock_session(task, err) < 0 && err->code != NO_FILES && err->code != ENOENT) ||
        give_work_back(task, branch, land, err) < 0 || user_git_run(task->repo, &update, err) < 0)
        return -1;
    str_replace(&task->outcome.session_id, task->place.id);
    task_result(task, WORK_DONE, "took back the land of '%s' on %s; %s%s", task->place.name, branch,
                task->state.ready ? "it has that work again" : "its work is on the branch ",
                task->state.ready ? "" : task->state.branch);
    doc_remove(doc_child_object(lands, "branches"), branch);
    return save_lands(task, lands, NULL, err);
}
