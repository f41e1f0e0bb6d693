/* What git does about submodules when HEAD moves, and what `git submodule update` would add. */
#include "task.h"

#include <unistd.h>

#include "../beneath.h"

/* Its files have landed with the project's, so only its HEAD and index are behind. */
static int move_submodule(struct task *task, size_t origin, const struct delta *link, struct error *err)
{
    AUTO_GIT(repository) *repo = NULL;
    const struct work_id from = oid_text(link->from.id), to = oid_text(link->to.id);
    if (origin_open(task, origin, &repo, err) < 0)
        return -1;
    if (!oid_same(user_repo_head(repo), link->from.id))
        return 0;
    const struct git_command index = {GIT_ARGUMENTS("read-tree", "-i", "-m", from.hex, to.hex),
                                      .lock = &task->project_lock};
    const struct git_command head = {
        GIT_ARGUMENTS("update-ref", "--no-deref", "-m", "weir: land", "HEAD", to.hex, from.hex),
        .lock = &task->project_lock};
    return user_git_run(repo, &index, err) < 0 ? -1 : user_git_run(repo, &head, err);
}

static void follow_link(struct task *task, int root, const struct delta *delta)
{
    bool was = delta->from.mode == GIT_FILEMODE_COMMIT, is = delta->to.mode == GIT_FILEMODE_COMMIT;
    struct error err;
    AUTO_FD int parent = was && !is ? beneath_open_parent(root, delta->path) : -1;
    if (parent >= 0)
        unlinkat(parent, path_base(delta->path), AT_REMOVEDIR);
    if (is && !was)
        beneath_make_folder(root, delta->path, &err);
    for (size_t i = 1; was && is && i < task->state.origin_count; i++)
        if (str_equal(task->state.origins[i].path, delta->path) && move_submodule(task, i, delta, &err) < 0)
            task_note(task, "the submodule %s stays at its commit: %s", delta->path, err.message);
}

void submodules_follow(struct task *task, git_oid from, git_oid to)
{
    AUTO_DELTAS struct deltas deltas = {0};
    struct error ignored;
    AUTO_FD int root = dir_open(AT_FDCWD, task->place.checkout, &ignored);
    if (commit_tree_id(task->repo, from, &from, &ignored) == 0 &&
        commit_tree_id(task->repo, to, &to, &ignored) == 0)
        deltas_between(task->repo, from, to, &deltas, &ignored);
    for (size_t i = 0; i < deltas.count; i++)
        follow_link(task, root, &deltas.items[i]);
}
