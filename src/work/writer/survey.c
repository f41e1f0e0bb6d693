/* A quick look at many stopped sessions, which changes nothing and takes no lock. */
#include "task.h"

#include "apply.h"

enum { FILES_TRIED = 8 };

/* If the checkout has a file as it was before the session changed it, no merge can have brought that change.
 */
static bool surely_is_unlanded(struct task *task, int checkout, const char *session_dir)
{
    AUTO_WORK_STATE struct work_state state = {0};
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_FREE char *folder = path_join(session_dir, WORK_FOLDER);
    struct error ignored;
    if (work_state_load(session_dir, &state, &ignored) < 0 || !state.ready || state.legacy ||
        !work_state_is_unlanded(&state) ||
        store_open(&task->store, task->repo, folder, folder, &ignored) < 0 ||
        deltas_between(task->repo, state.merge_base.base, state.tree, &deltas, &ignored) < 0)
        return false;
    for (size_t i = 0; i < deltas.count && i < FILES_TRIED; i++)
        if (leaf_same(leaf_present(checkout, deltas.items[i].path), deltas.items[i].from))
            return true;
    return false;
}

int task_survey(struct task *task, struct error *err)
{
    const struct strings *dirs = &BODY(task->request, writer_survey)->session_dirs;
    AUTO_FD int checkout = dir_open(AT_FDCWD, task->place.checkout, err);
    if (checkout < 0 || user_repo_open_project(&task->place, &task->repo, err) < 0)
        return -1;
    for (size_t i = 0; i < dirs->count; i++)
        if (surely_is_unlanded(task, checkout, dirs->items[i]))
            strings_add(&task->findings.unlanded, dirs->items[i]);
    return 0;
}
