/* weir/NAME in the user's repository. The session's store keeps its commits, so weir leaves the branch
 * alone once the user has checked it out or moved it. */
#include "task.h"

#include <stdlib.h>

git_oid branch_tip_of(git_repository *repo, const char *branch)
{
    AUTO_FREE char *name = str_format("refs/heads/%s", branch);
    git_oid tip;
    return git_reference_name_to_id(&tip, repo, name) == 0 ? tip : NO_OID;
}

void branch_choose(struct task *task)
{
    /* A branch named "weir" leaves no room for a folder of that name. */
    char separator = oid_is_set(branch_tip_of(task->repo, "weir")) ? '-' : '/';
    char *branch = str_format("weir%c%s", separator, task->place.name);
    if (oid_is_set(branch_tip_of(task->repo, branch))) {
        AUTO_FREE char *taken = branch;
        branch = str_format("%s-%s", taken, task->place.id);
        task_note(task, "the branch %s exists already, so this session's is %s", taken, branch);
    }
    free(task->state.branch);
    task->state.branch = branch;
    task->state.branch_tip = NO_OID;
    str_replace(&task->state.name, task->place.name);
}

/* A kill may come between moving the branch and saving the state. */
static bool was_moved_by_weir(git_repository *repo, const char *name, git_oid tip)
{
    AUTO_GIT(reflog) *log = NULL;
    const git_reflog_entry *last =
        git_reflog_read(&log, repo, name) == 0 ? git_reflog_entry_byindex(log, 0) : NULL;
    return last && oid_same(*git_reflog_entry_id_new(last), tip) &&
           str_equal(git_reflog_entry_message(last), OWN_REF_MESSAGE);
}

static bool is_ours(const struct task *task)
{
    AUTO_GIT(reference) *ref = NULL;
    if (git_branch_lookup(&ref, task->repo, task->state.branch, GIT_BRANCH_LOCAL) < 0)
        return true;
    const git_oid *tip = git_reference_target(ref);
    return tip && !user_repo_has_checked_out(task->repo, git_reference_name(ref)) &&
           (oid_same(*tip, task->state.branch_tip) ||
            was_moved_by_weir(task->repo, git_reference_name(ref), *tip));
}

static void branch_move(struct task *task, git_oid tip)
{
    AUTO_FREE char *name = str_format("refs/heads/%s", task->state.branch);
    struct error err;
    if (!is_ours(task))
        return;
    if (own_ref_set(task->repo, name, tip, &err) < 0)
        task_note(task, "%s", err.message);
    else
        task->state.branch_tip = tip;
}

void branch_follow(struct task *task)
{
    struct work_state *state = &task->state;
    if (!state->branch || !(state->anchored || state->legacy))
        return;
    /* An agent that has gone back to some other branch has still made these commits. */
    AUTO_FREE char *name = str_format("refs/heads/%s", state->branch);
    git_oid head = work_state_head(state);
    git_oid tip =
        !state->commits && strings_contain(&state->stranded, name) ? tips_find(&state->kept, name) : head;
    struct error err;
    if (task_publish_commit(task, tip, &err) < 0 ||
        (!oid_same(tip, head) && task_publish_commit(task, head, &err) < 0)) {
        if (!task->waits_quietly)
            task_note(task, "%s stays behind: %s", state->branch, err.message);
        return;
    }
    if (!oid_same(tip, branch_tip_of(task->repo, state->branch)))
        branch_move(task, tip);
    if (!task->place.machine)
        worktree_follow(task, head);
}

bool branch_reserve(struct task *task)
{
    struct work_state *state = &task->state;
    if (!state->branch || oid_is_set(state->branch_tip))
        return false;
    AUTO_FREE char *worktree =
        str_format("%sworktrees/weir-%s", git_repository_commondir(task->repo), task->place.id);
    if (oid_is_set(branch_tip_of(task->repo, state->branch)) && path_exists(AT_FDCWD, worktree))
        return false;
    if (oid_is_set(branch_tip_of(task->repo, state->branch)))
        branch_choose(task);
    state->branch_tip = work_state_head(state);
    return true;
}

void branch_remove(struct task *task)
{
    if (task->state.branch)
        branch_move(task, NO_OID);
}

int task_rename(struct task *task, struct error *err)
{
    if (task_lock_session(task, err) < 0)
        return -1;
    if (task->state.branch && !str_equal(task->state.name, task->place.name)) {
        branch_remove(task);
        branch_choose(task);
        branch_follow(task);
    }
    str_replace(&task->report.branch, task->state.branch);
    return task_save(task, err);
}
