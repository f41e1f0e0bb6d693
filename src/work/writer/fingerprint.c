/* Naming the content of some of a session's files, by the ids in its snapshot. */
#include "task.h"

#include <fnmatch.h>

/* `parts` are what is left of a pattern, up to a NULL. A link may lead anywhere, so it counts as all the
 * files. */
static int add_matches(struct task *task, const char *path, struct leaf leaf, char *const *parts,
                       struct error *err)
{
    if (leaf.mode == GIT_FILEMODE_LINK)
        leaf.id = task->state.tree;
    if (!parts || !*parts || leaf.mode != GIT_FILEMODE_TREE) {
        strings_addf(&task->report.fingerprint, "%o %s %s", leaf.mode, oid_text(leaf.id).hex, path);
        return 0;
    }
    AUTO_GIT(tree) *tree = NULL;
    if (tree_load(task->repo, leaf.id, &tree, err) < 0)
        return -1;
    for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        if (fnmatch(*parts, git_tree_entry_name(entry), 0) != 0 &&
            !str_equal(*parts, git_tree_entry_name(entry)))
            continue;
        AUTO_FREE char *below = path_join(path, git_tree_entry_name(entry));
        if (add_matches(task, below, (struct leaf){git_tree_entry_filemode(entry), *git_tree_entry_id(entry)},
                        parts + 1, err) < 0)
            return -1;
    }
    return 0;
}

int task_fingerprint(struct task *task, struct error *err)
{
    if (task_lock_project(task, err) < 0 || task_lock_session(task, err) < 0)
        return -1;
    for (size_t i = 0; i < task->patterns.count; i++) {
        AUTO_STRINGS struct strings parts = {0};
        strings_split(&parts, task->patterns.items[i], "/");
        if (add_matches(task, ".", (struct leaf){GIT_FILEMODE_TREE, task->state.tree}, parts.items, err) < 0)
            return -1;
    }
    return 0;
}
