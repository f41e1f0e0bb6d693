/* Filling a new folder from a snapshot: first the folders, then their files, from several threads. */
#include "task.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "apply.h"
#include "parallel.h"

/* Files are dated a little in the past, so that any write by the agent changes their time. */
enum { BACKDATE_SECONDS = 3, FILES_PER_THREAD = 500 };

struct planned_folder {
    char *path;
    struct stamped *node;
};

struct writing {
    struct task *task;
    int root;
    int64_t now;
    struct planned_folder *folders;
    size_t folder_count, file_count;
    atomic_size_t written;
};

static int plan_folder(struct writing *writing, const char *path, struct stamped *node, struct error *err)
{
    AUTO_GIT(tree) *tree = NULL;
    if (tree_load(writing->task->repo, node->leaf.id, &tree, err) < 0)
        return -1;
    for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        *ARRAY_PUSH(node->children, node->count) =
            (struct stamped){str_copy(git_tree_entry_name(entry)),
                             {git_tree_entry_filemode(entry), *git_tree_entry_id(entry)}};
    }
    stamped_sort(node);
    *ARRAY_PUSH(writing->folders, writing->folder_count) = (struct planned_folder){str_copy(path), node};
    for (size_t i = 0; i < node->count; i++) {
        struct stamped *child = &node->children[i];
        if (child->leaf.mode != GIT_FILEMODE_TREE) {
            writing->file_count++;
            continue;
        }
        AUTO_FREE char *below = path_join(path, child->name);
        if (mkdirat(writing->root, below, 0777) < 0)
            return error_errno(err, "cannot make the folder %s", below);
        if (plan_folder(writing, below, child, err) < 0)
            return -1;
    }
    return 0;
}

static int write_files(void *owner, size_t index, bool may_report, struct error *err)
{
    struct writing *writing = owner;
    const struct planned_folder *planned = &writing->folders[index];
    const struct timespec past = {writing->now / 1000 - BACKDATE_SECONDS, 0};
    AUTO_FD int folder = dir_open(writing->root, planned->path, err);
    for (size_t i = 0; folder >= 0 && i < planned->node->count; i++) {
        struct stamped *node = &planned->node->children[i];
        AUTO_FD int fd = -1;
        struct stat status;
        if (node->leaf.mode == GIT_FILEMODE_TREE)
            continue;
        if (leaf_write(writing->task->repo, node->leaf, folder, node->name, &fd, err) < 0)
            return error_wrap(err, "%s/%s", planned->path, node->name);
        if (fd >= 0 && futimens(fd, (struct timespec[]){past, past}) == 0 && fstat(fd, &status) == 0)
            node->stamp = stamp_of(&status, writing->now);
        size_t written = ++writing->written;
        if (may_report)
            task_progress(writing->task, "writing files: %zu of %zu", written, writing->file_count);
    }
    return folder < 0 ? -1 : 0;
}

int tree_write_out(struct task *task, git_oid tree, int folder, struct stamped *out, struct error *err)
{
    struct writing writing = {task, folder, clock_unix_ms()};
    out->leaf = (struct leaf){GIT_FILEMODE_TREE, tree};
    int result = plan_folder(&writing, ".", out, err) < 0
                     ? -1
                     : parallel_run(&(struct parallel_work){write_files, &writing, writing.folder_count,
                                                            writing.file_count / FILES_PER_THREAD + 1},
                                    err);
    for (size_t i = 0; i < writing.folder_count; i++)
        free(writing.folders[i].path);
    free(writing.folders);
    return result;
}
