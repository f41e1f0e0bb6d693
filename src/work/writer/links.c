/* Finding the files that run or are obeyed under another name: a live hook, or CLAUDE.md, may be a link to
 * them. */
#include "task.h"

#include <stdlib.h>

enum { MAX_HOPS = 40 };

/* Each step counts, and so does a file that is not there yet. */
static void follow_link(struct task *task, const char *link)
{
    AUTO_FREE char *path = str_copy(link);
    for (int hop = 0; hop < MAX_HOPS; hop++) {
        AUTO_FREE char *target = path_read_link(AT_FDCWD, path), *folder = path_parent(path);
        if (!target)
            return;
        AUTO_FREE char *joined = *target == '/' ? str_copy(target) : path_join(folder, target),
                       *parent = path_parent(joined), *real = realpath(parent, NULL),
                       *next = path_join(real ?: parent, path_base(joined));
        free(path);
        path = path_tidy(next);
        const char *below = path_below(path, task->place.checkout);
        if (below && *below && task->state.linked.count < WORK_LISTED_PATHS)
            strings_add_once(&task->state.linked, below);
    }
}

static void follow_hooks(struct task *task)
{
    AUTO_FREE char *folder = user_repo_hooks_folder(task->repo), *real = realpath(folder, NULL);
    AUTO_STRINGS struct strings names = {0};
    follow_link(task, folder);
    dir_list(AT_FDCWD, folder, &names, &(struct error){0});
    for (size_t i = 0; real && i < names.count; i++) {
        AUTO_FREE char *hook = path_join(real, names.items[i]);
        follow_link(task, hook);
    }
}

static int note_link(const char *folder, const git_tree_entry *entry, void *links)
{
    if (git_tree_entry_filemode(entry) == GIT_FILEMODE_LINK)
        strings_addf(links, "%s%s", folder, git_tree_entry_name(entry));
    return 0;
}

/* Ignored links are looked for only at the top, where such names as .envrc lie. */
int session_adopt_links(struct task *task, struct error *err)
{
    AUTO_RUN_FLAGS struct run_flags flags = {0};
    AUTO_STRINGS struct strings names = {0};
    AUTO_GIT(tree) *tree = NULL;
    git_oid committed;
    if (session_adopt_hooks_path(task, err) < 0 || run_flags_load(task->state.hooks_path, &flags, err) < 0 ||
        dir_list(AT_FDCWD, task->place.checkout, &names, err) < 0)
        return -1;
    if (commit_tree_id(task->repo, user_repo_head(task->repo), &committed, err) == 0 &&
        tree_load(task->repo, committed, &tree, err) == 0 && tree)
        git_tree_walk(tree, GIT_TREEWALK_PRE, note_link, &names);
    strings_release(&task->state.linked);
    follow_hooks(task);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(task->place.checkout, names.items[i]);
        if (run_flags_by_name(&flags, names.items[i]))
            follow_link(task, path);
    }
    return 0;
}

/* The reader flags files by what the saved state says of hooks and links. */
int session_update_links(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_FREE char *hooks = str_copy(state->hooks_path ?: ""), *linked = strings_join(&state->linked, "\n");
    if (session_adopt_links(task, err) < 0)
        return -1;
    AUTO_FREE char *now = strings_join(&state->linked, "\n");
    return str_equal(hooks, state->hooks_path ?: "") && str_equal(linked, now) ? 0 : task_save(task, err);
}
