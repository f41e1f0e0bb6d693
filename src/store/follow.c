/* Finding a project's state again when its folder has been renamed, or is seen at another path. */
#include "store_private.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void list_worktrees(const char *git_dir, struct strings *out)
{
    AUTO_FREE char *folder = path_join(git_dir, "worktrees");
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, folder, &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++)
        if (str_starts_with(names.items[i], "weir-") &&
            strlen(names.items[i]) == strlen("weir-") + SESSION_ID_LENGTH)
            strings_take(out, path_join(folder, names.items[i]));
}

void store_mend_worktrees(const char *git_dir)
{
    AUTO_STRINGS struct strings worktrees = {0};
    list_worktrees(git_dir, &worktrees);
    for (size_t i = 0; i < worktrees.count; i++) {
        AUTO_FREE char *path = path_join(worktrees.items[i], "commondir");
        AUTO_BUFFER struct buffer text = {0};
        struct error ignored;
        if (file_read(AT_FDCWD, path, PATH_MAX, &text, &ignored) == 0 && buffer_text(&text)[0] != '.')
            file_replace(AT_FDCWD, path, bytes_of("../..\n"), 0666, DURABLE_ACROSS_POWER_LOSS, &ignored);
    }
}

/* The same .git folder says so. One that was moved to another disk, or is of release 0.1, is known by the
 * worktrees of the project's sessions, as long as the old place does not have them too. */
static bool was_here(const struct project *former, const char *identity, const struct strings *worktrees)
{
    AUTO_DOC struct doc *description = project_description(former->state, &(struct error){0});
    if (identity && str_equal(doc_string(description, "repository", NULL), identity))
        return true;
    AUTO_FREE char *old_git = path_join(former->root, ".git");
    for (size_t i = 0; i < worktrees->count && !path_exists(AT_FDCWD, old_git); i++) {
        AUTO_FREE char *session =
            str_format("%s/sessions/%s", former->state, path_base(worktrees->items[i]) + strlen("weir-"));
        if (path_exists(AT_FDCWD, session))
            return true;
    }
    return false;
}

static int take_over(struct project *project, const struct project *former, struct error *err)
{
    AUTO_FD int lock = project_lock(former, err);
    AUTO_DOC struct doc *description = lock < 0 ? NULL : project_description(former->state, err);
    AUTO_FREE char *path = path_join(former->state, "project.json");
    if (!description)
        return -1;
    if (symlink(path_base(former->state), project->state) < 0)
        return error_errno(err, "cannot write %s", project->state);
    config_kept_follow(former->root, project->root);
    str_replace(&project->state, former->state);
    return project_save_description(project, doc_int(description, "count", 0), err) < 0
               ? -1
               : versioned_flush(path, err);
}

void project_follow(struct project *project)
{
    AUTO_FREE char *git_dir = path_join(project->root, ".git"),
                   *identity = config_repository_identity(project->root);
    AUTO_STRINGS struct strings worktrees = {0};
    AUTO_PROJECTS struct projects all = {0};
    struct error err;
    list_worktrees(git_dir, &worktrees);
    store_mend_worktrees(git_dir);
    projects_list(&all, NULL);
    for (size_t i = 0; i < all.count; i++) {
        if (!was_here(&all.items[i], identity, &worktrees))
            continue;
        if (take_over(project, &all.items[i], &err) < 0)
            say("the sessions that this project had at %s stay there: %s", all.items[i].root, err.message);
        store_announce();
        return;
    }
}
