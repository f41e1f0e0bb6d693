/* Files that root or a container has made in a session. The writer runs the user's git, and so cannot stay in
 * a namespace that has their ids. It gives the user those that it is about to change. */
#include "task.h"

#include <fts.h>
#include <unistd.h>

#include "weir/sys/ids.h"

struct taking {
    const struct task *task;
    const struct deltas *deltas;
};

/* It stops where the path does, and at a link. */
static void take_path(int root, const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, path, "/");
    AUTO_FD int at = dup(root);
    for (size_t i = 0; at >= 0; i++) {
        struct stat status;
        if (fstat(at, &status) == 0 && status.st_uid != geteuid() &&
            fchownat(at, "", geteuid(), getegid(), AT_EMPTY_PATH) < 0)
            return;
        AUTO_FD int above = fd_take(&at);
        at = i < names.count ? openat(above, names.items[i], O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    }
}

static void take_tree(char *folder)
{
    AUTO_FD int root = open(folder, O_PATH | O_CLOEXEC);
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_NS && entry->fts_statp->st_uid != geteuid())
            take_path(root, path_below(entry->fts_path, folder));
    if (walk)
        fts_close(walk);
}

static int take(const void *subject, struct error *err)
{
    const struct taking *taking = subject;
    const struct work_state *state = &taking->task->state;
    AUTO_FD int tree = task_open_files(taking->task, err);
    take_path(tree, ".git");
    for (size_t i = 0; i < taking->deltas->count; i++)
        take_path(tree, taking->deltas->items[i].path);
    for (size_t i = 0; i < state->origin_count; i++) {
        AUTO_FREE char *git_dir = task_path(taking->task, WORK_GIT_FOLDER, i);
        take_tree(git_dir);
    }
    return 0;
}

int owners_take_back(const struct task *task, git_oid from, git_oid to, struct error *err)
{
    AUTO_FREE char *mark = task_path(task, WORK_OTHER_IDS_FILE);
    AUTO_DELTAS struct deltas deltas = {0};
    if (!path_exists(AT_FDCWD, mark))
        return 0;
    if (!oid_same(from, to) && deltas_between(task->repo, from, to, &deltas, err) < 0)
        return -1;
    return ids_run(take, &(struct taking){task, &deltas}, err);
}
