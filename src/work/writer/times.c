/* The times of a new session's files, when it starts with the checkout's build output. A build tool compares
 * the two, so each file gets the time that it has in the checkout. One that may differ from it there is dated
 * now. */
#include "task.h"

#include "../stamps.h"

struct dating {
    int64_t now_ms;
    int64_t snapshot_ms; /* a file that has changed since is not the one that the session has */
};

static void date_folder(const struct dating *dating, int original, int copy, struct stamped *folder)
{
    for (size_t i = 0; i < folder->count; i++) {
        struct stamped *node = &folder->children[i];
        struct stat status;
        if (node->leaf.mode == GIT_FILEMODE_TREE) {
            AUTO_FD int from = file_open_beneath(original, node->name, O_RDONLY | O_DIRECTORY, 0);
            AUTO_FD int to = file_open_beneath(copy, node->name, O_RDONLY | O_DIRECTORY, 0);
            date_folder(dating, from, to, node);
        }
        bool same = fstatat(original, node->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1000000 <= dating->snapshot_ms;
        utimensat(copy, node->name, same ? (struct timespec[]){status.st_atim, status.st_mtim} : NULL,
                  AT_SYMLINK_NOFOLLOW);
        if (leaf_is_file(node->leaf))
            node->stamp = fstatat(copy, node->name, &status, AT_SYMLINK_NOFOLLOW) == 0
                              ? stamp_of(&status, dating->now_ms)
                              : (struct stamp){0};
    }
}

void times_follow_checkout(const struct task *task, int64_t snapshot_ms)
{
    struct error err;
    AUTO_STAMPED struct stamped files = {0};
    AUTO_FD int checkout = dir_open(AT_FDCWD, task->place.checkout, &err), tree = task_open_files(task, &err);
    stamps_load(task->place.session_dir, WORK_STAMPS_FILE, &files);
    date_folder(&(struct dating){clock_unix_ms(), snapshot_ms}, checkout, tree, &files);
    stamps_save(task->place.session_dir, WORK_STAMPS_FILE, &files);
}
