/* The session's files as a worktree of the user's repository, for `git worktree list` and for editors.
 *
 * Its HEAD is detached, so that the user can check the session's branch out. Its index never has a gitlink:
 * git would go into that folder, and obey the configuration of whatever repository the agent has put there.
 */
#include "task.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../beneath.h"

static char *worktree_name(const struct task *task)
{
    return str_format("weir-%s", task->place.id);
}

static char *admin_path(const struct task *task, const char *file)
{
    return str_format("%sworktrees/weir-%s%s", git_repository_commondir(task->repo), task->place.id, file);
}

/* In place, because a new file would take away the mount that covers this one inside. */
int worktree_link(const struct task *task, struct error *err)
{
    if (task->place.memory)
        return 0;
    AUTO_FREE char *target =
        task->state.on_host ? task_path(task, WORK_GIT_FOLDER, (size_t)0) : admin_path(task, "");
    AUTO_FREE char *text = str_format("gitdir: %s\n", target);
    AUTO_BUFFER struct buffer present = {0};
    AUTO_FD int tree = task_open_files(task, err);
    if (tree < 0)
        return -1;
    if (beneath_read(tree, ".git", PATH_MAX, &present, err) == 0 && str_equal(buffer_text(&present), text))
        return 0;
    AUTO_FD int link = file_open_beneath(tree, ".git", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    return link < 0 || fd_write_all(link, bytes_of(text)) < 0
               ? error_errno(err, "cannot write the worktree's .git")
               : 0;
}

static int write_admin(const struct task *task, const char *file, const char *text, struct error *err)
{
    AUTO_FREE char *path = admin_path(task, file), *line = str_format("%s\n", text);
    return file_replace(AT_FDCWD, path, bytes_of(line), 0666, DURABLE_ACROSS_POWER_LOSS, err);
}

/* At the start it is the user's own, which keeps what they had staged from `git gc`. */
static int write_index(const struct task *task, git_oid head, bool at_start, struct error *err)
{
    AUTO_FREE char *path = admin_path(task, "/index"), *draft = admin_path(task, "/index.new"),
                   *lock = admin_path(task, "/index.new.lock");
    AUTO_BUFFER struct buffer users = {0};
    AUTO_GIT(index) *index = NULL;
    AUTO_GIT(tree) *tree = NULL;
    git_oid id;
    if (at_start)
        user_file_add(&users, git_repository_path(task->repo), "index");
    unlink(lock);
    if (!users.length ||
        file_replace(AT_FDCWD, draft, buffer_bytes(&users), 0666, DURABLE_ACROSS_KILL, err) < 0 ||
        git_index_open(&index, draft) < 0) {
        unlink(draft);
        if (commit_tree_id(task->repo, head, &id, err) < 0 || tree_load(task->repo, id, &tree, err) < 0)
            return -1;
        if (git_index_open(&index, draft) < 0 || git_index_read_tree(index, tree) < 0)
            return error_git(err, "cannot make the worktree's index");
    }
    for (size_t i = git_index_entrycount(index); i-- > 0;) {
        const git_index_entry *entry = git_index_get_byindex(index, i);
        if (entry->mode == GIT_FILEMODE_COMMIT &&
            git_index_remove(index, entry->path, git_index_entry_stage(entry)) < 0)
            return error_git(err, "cannot make the worktree's index");
    }
    if (git_index_write(index) < 0)
        return error_git(err, "cannot write the worktree's index");
    if (file_flush(AT_FDCWD, draft, err) < 0)
        return -1;
    return rename(draft, path) < 0 ? error_errno(err, "cannot write %s", path) : 0;
}

/* libgit2 opens every worktree of a branch's repository to see whether it is checked out, which takes a third
 * of a millisecond each. So it is given the same branch of a repository that has none. */
static int twin_branch(const struct task *task, git_oid tip, const char *folder, git_repository **owner,
                       git_reference **out, struct error *err)
{
    AUTO_FREE char *name = str_format("refs/heads/%s", task->state.branch),
                   *line = str_format("%s\n", oid_text(tip).hex);
    AUTO_FD int git_dir = dir_make(AT_FDCWD, folder, 0700, err) < 0 ? -1 : dir_open(AT_FDCWD, folder, err);
    if (git_dir < 0 || dir_make(git_dir, "objects", 0700, err) < 0 ||
        beneath_write(git_dir, "HEAD", bytes_of(line), err) < 0 ||
        beneath_write(git_dir, name, bytes_of(line), err) < 0)
        return -1;
    return git_repository_open_bare(owner, folder) < 0 || git_reference_lookup(out, *owner, name) < 0
               ? error_git(err, "cannot add the worktree")
               : 0;
}

/* libgit2 wants to make the folder itself, and a branch to put there. So the worktree is added at an empty
 * place, and then pointed at the files. git passes over it until `gitdir` is written, which comes last. */
static int add(struct task *task, git_oid head, struct error *err)
{
    AUTO_FREE char *name = worktree_name(task), *place = task_path(task, WORK_FOLDER "/place");
    AUTO_FREE char *link = task_path(task, WORK_TREE_FOLDER "/.git"), *gitdir = admin_path(task, "/gitdir");
    AUTO_FREE char *empty = path_join(place, "tree"),
                   *branch_name = str_format("refs/heads/%s", task->state.branch);
    AUTO_GIT(repository) *owner = NULL;
    AUTO_GIT(reference) *branch = NULL;
    AUTO_GIT(worktree) *worktree = NULL;
    if (worktree_remove(task, err) < 0 || tree_remove(AT_FDCWD, place, err) < 0)
        return -1;
    git_oid tip = branch_tip_of(task->repo, task->state.branch);
    if (!oid_is_set(tip) || user_repo_has_checked_out(task->repo, branch_name))
        return 0;
    if (twin_branch(task, tip, place, &owner, &branch, err) < 0)
        return -1;
    git_worktree_add_options options = GIT_WORKTREE_ADD_OPTIONS_INIT;
    options.lock = true;
    options.ref = branch;
    options.checkout_options.checkout_strategy = GIT_CHECKOUT_NONE | GIT_CHECKOUT_DONT_WRITE_INDEX;
    options.checkout_options.paths = (git_strarray){(char *[]){".git"}, 1};
    int added = git_worktree_add(&worktree, task->repo, name, empty, &options);
    unlink(gitdir);
    if (added < 0)
        return error_git(err, "cannot add the worktree");
    /* libgit2 writes the repository's whole path there, which breaks the user's git once that folder is
     * renamed. */
    if (write_admin(task, "/commondir", "../..", err) < 0 ||
        write_admin(task, "/HEAD", oid_text(head).hex, err) < 0 ||
        write_index(task, head, oid_same(head, user_repo_head(task->repo)), err) < 0 ||
        write_admin(task, "/gitdir", link, err) < 0)
        return -1;
    return tree_remove(AT_FDCWD, place, err);
}

static int follow(struct task *task, git_oid head, struct error *err)
{
    AUTO_FREE char *name = worktree_name(task), *folder = admin_path(task, "");
    AUTO_GIT(worktree) *worktree = NULL;
    AUTO_BUFFER struct buffer present = {0};
    if (git_worktree_lookup(&worktree, task->repo, name) < 0 || git_worktree_validate(worktree) < 0)
        return add(task, head, err);
    user_file_add(&present, folder, "HEAD");
    if (oid_same(oid_parse(buffer_text(&present)), head))
        return 0;
    return write_index(task, head, false, err) < 0 ? -1 : write_admin(task, "/HEAD", oid_text(head).hex, err);
}

void worktree_follow(struct task *task, git_oid head)
{
    struct error err;
    if (oid_is_set(head) && follow(task, head, &err) < 0)
        task_note(task, "`git worktree list` does not show '%s' as it is: %s", task->place.name, err.message);
}

int worktree_remove(struct task *task, struct error *err)
{
    AUTO_FREE char *name = worktree_name(task), *folder = admin_path(task, ""),
                   *gitdir = admin_path(task, "/gitdir");
    AUTO_GIT(worktree) *worktree = NULL;
    if (!path_exists(AT_FDCWD, folder))
        return 0;
    git_worktree_prune_options options = GIT_WORKTREE_PRUNE_OPTIONS_INIT;
    options.flags = GIT_WORKTREE_PRUNE_VALID | GIT_WORKTREE_PRUNE_LOCKED;
    bool found = git_worktree_lookup(&worktree, task->repo, name) == 0;
    unlink(gitdir);
    /* What a kill has left half made is no worktree to libgit2. */
    if (!found || git_worktree_prune(worktree, &options) < 0)
        return tree_remove(AT_FDCWD, folder, err);
    return 0;
}
