/* A big project's spare checkout. It is written in the background once a session has started, no agent ever
 * sees it, and the next session takes it over and brings it up to date. There is at most one a project. */
#include "task.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "apply.h"
#include "weir/sys/ids.h"

#define SPARE_FLUSHED "flushed"

enum { SPARE_LEAST_FILES = 2000, SPARE_MAX_GIB = 4, SPARE_FREE_TIMES = 5, SPARE_MAX_DAYS = 14 };

static char *boot_id(void)
{
    AUTO_FD int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    struct buffer text = {0};
    if (fd >= 0)
        fd_read_all(fd, sizeof(struct label) * 2, &text, &(struct error){0});
    return buffer_take(&text);
}

static int lock_spare(const char *project_dir, bool wait, struct error *err)
{
    AUTO_FREE char *path = path_join(project_dir, WORK_SPARE_LOCK_FILE);
    return file_lock(AT_FDCWD, path, wait, err);
}

/* Taking it */

/* After a power cut, files that were never flushed may be empty. */
static bool is_intact(const char *spare, const struct doc *record)
{
    AUTO_FREE char *flushed = path_join(spare, SPARE_FLUSHED);
    AUTO_FREE char *boot = boot_id();
    return path_exists(AT_FDCWD, flushed) || (*boot && str_equal(boot, doc_string(record, "boot", "")));
}

static int drop_unwanted_copies(const struct task *task, int tree, const struct doc *record,
                                struct error *err)
{
    AUTO_STRINGS struct strings copied = {0};
    AUTO_FREE char *hide = strings_join(&task->state.hide, "\n");
    doc_strings(record, "brought", &copied);
    for (size_t i = 0; i < copied.count; i++)
        if ((!strings_contain(&task->state.copied, copied.items[i]) ||
             !str_equal(hide, doc_string(record, "hide", ""))) &&
            tree_remove(tree, copied.items[i], err) < 0)
            return -1;
    return 0;
}

/* Through a repository of its own, so that the session never comes to borrow from the spare. */
static int changes_since(const struct task *task, const char *spare, git_oid tree, struct deltas *out,
                         struct error *err)
{
    char *folders[] = {path_join(spare, STORE_INCOMING), task_path(task, WORK_FOLDER "/" STORE_INCOMING),
                       task_path(task, WORK_FOLDER "/" STORE_FLUSHED),
                       path_join(git_repository_commondir(task->repo), "objects")};
    AUTO_GIT(odb) *odb = NULL;
    AUTO_GIT(repository) *both = NULL;
    bool opened = git_odb_new(&odb) == 0;
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        opened = opened && git_odb_add_disk_alternate(odb, folders[i]) == 0;
        free(folders[i]);
    }
    if (!opened || git_repository_wrap_odb(&both, odb) < 0)
        return error_git(err, "cannot open the spare's objects");
    return deltas_between(both, tree, task->state.tree, out, err);
}

static int bring_up_to_date(struct task *task, const char *spare, struct error *err)
{
    AUTO_DOC struct doc *record = work_record_load(spare, WORK_SPARE_RECORD, err);
    AUTO_FREE char *path = path_join(spare, "tree");
    AUTO_FD int tree = record && is_intact(spare, record) ? dir_open(AT_FDCWD, path, err) : -1;
    AUTO_DELTAS struct deltas deltas = {0};
    if (tree < 0 || drop_unwanted_copies(task, tree, record, err) < 0 ||
        changes_since(task, spare, oid_read(record, "tree"), &deltas, err) < 0 ||
        files_apply(&(struct files){task->repo, tree, DURABLE_ACROSS_KILL}, &deltas, err) < 0)
        return -1;
    return copy_ignored_again(task, path, doc_int(record, "time", 0), err);
}

static int move(const char *from_folder, const char *from, const char *to_folder, const char *to,
                struct error *err)
{
    AUTO_FREE char *source = path_join(from_folder, from);
    AUTO_FREE char *target = path_join(to_folder, to);
    return rename(source, target) < 0 ? error_errno(err, "cannot move %s", source) : 0;
}

int spare_take(struct task *task, struct error *err)
{
    const char *project = task->place.project_dir;
    const char *session = task->place.session_dir;
    AUTO_FREE char *waiting = path_join(project, WORK_SPARE_FOLDER);
    AUTO_FREE char *taken = task_path(task, WORK_FOLDER "/" WORK_SPARE_FOLDER);
    if (!path_exists(AT_FDCWD, waiting))
        return 0;
    /* A spare that is still being written is waited for, since it is nearer to done than a new one would be.
     */
    task->last_progress = 0;
    task_progress(task, "taking over the spare checkout");
    AUTO_FD int lock = lock_spare(project, true, err);
    if (lock < 0 || rename(waiting, taken) < 0)
        return 0;
    fd_close(&lock);
    bool usable = bring_up_to_date(task, taken, err) == 0;
    if (usable && (move(taken, "tree", session, WORK_TREE_FOLDER, err) < 0 ||
                   move(taken, "stamps", session, WORK_STAMPS_FILE, err) < 0))
        return -1;
    return tree_remove(AT_FDCWD, taken, err) < 0 ? -1 : usable;
}

/* Making it */

static bool has_room(const struct task *task)
{
    AUTO_FREE char *tree = task_path(task, WORK_TREE_FOLDER);
    uint64_t size = tree_disk_use(AT_FDCWD, tree);
    struct statvfs disk;
    return size <= (uint64_t)SPARE_MAX_GIB << 30 && statvfs(task->place.project_dir, &disk) == 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize / SPARE_FREE_TIMES >= size;
}

static int write_spare(struct task *task, const char *spare, struct error *err)
{
    AUTO_FREE char *path = path_join(spare, "tree");
    AUTO_FREE char *boot = boot_id();
    AUTO_FREE char *hide = strings_join(&task->state.hide, "\n");
    AUTO_DOC struct doc *record = doc_object();
    AUTO_STAMPED struct stamped files = {0};
    doc_set_int(record, "time", clock_unix_ms());
    doc_set_string(record, "boot", boot);
    doc_set_string(record, "hide", hide);
    doc_set_strings(record, "brought", &task->state.copied);
    oid_write(record, "tree", task->state.tree);
    AUTO_FD int tree = dir_make(AT_FDCWD, path, 0777, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
    if (tree < 0 || tree_write_out(task, task->state.tree, tree, &files, err) < 0 ||
        copy_ignored(task, path, err) < 0)
        return -1;
    stamps_save(spare, "stamps", &files);
    return work_record_save(spare, WORK_SPARE_RECORD, record, DURABLE_ACROSS_KILL, err);
}

static void remove_forgotten_spares(const char *project_dir)
{
    AUTO_FREE char *projects = path_parent(project_dir);
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    dir_list(AT_FDCWD, projects, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *project = path_join(projects, names.items[i]);
        AUTO_FREE char *spare = path_join(project, WORK_SPARE_FOLDER);
        struct stat status;
        if (stat(spare, &status) == 0 &&
            status.st_mtime < clock_unix_ms() / 1000 - SPARE_MAX_DAYS * 24 * 3600)
            work_spare_remove(project, &ignored);
    }
}

static void make_spare(struct task *task, int lock)
{
    AUTO_FREE char *spare = path_join(task->place.project_dir, WORK_SPARE_FOLDER);
    struct error err;
    AUTO_FD int folder = dir_open(AT_FDCWD, spare, &err);
    bool made = folder >= 0 && has_room(task) &&
                store_open(&task->store, task->repo, spare, spare, &err) == 0 &&
                write_spare(task, spare, &err) == 0;
    if (!made)
        tree_remove(AT_FDCWD, spare, &err);
    close(lock);
    if (made && syncfs(folder) == 0)
        file_replace(folder, SPARE_FLUSHED, bytes_of(""), 0600, DURABLE_ACROSS_KILL, &err);
    remove_forgotten_spares(task->place.project_dir);
}

/* Returns true in a copy of this process that nobody waits for, and that holds none of the task's locks. */
static bool go_to_background(struct task *task)
{
    if (fork() != 0)
        return false;
    setsid();
    fd_close(&task->socket);
    fd_close(&task->reader.socket);
    fd_close(&task->project_lock);
    fd_close(&task->session_lock);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    return true;
}

void spare_prepare(struct task *task)
{
    AUTO_FREE char *spare = path_join(task->place.project_dir, WORK_SPARE_FOLDER);
    struct error err;
    AUTO_FD int lock =
        task->state.size < SPARE_LEAST_FILES ? -1 : lock_spare(task->place.project_dir, false, &err);
    if (lock < 0 || mkdir(spare, 0700) < 0)
        return;
    /* The session may be gone before the spare is written. Without these, that fails and is cleared away. */
    if (task->store.folder)
        store_share(&task->store, spare, &err);
    if (!go_to_background(task))
        return;
    make_spare(task, lock);
    _exit(0);
}

int tree_discard(struct task *task, const char *path, struct error *err)
{
    AUTO_FREE char *trash = work_trash_path(task->place.project_dir);
    if (task->ending.leave_trash)
        return trash_put(trash, path, err);
    if (task->state.size < SPARE_LEAST_FILES)
        return ids_remove_tree(AT_FDCWD, path, err);
    if (trash_put(trash, path, err) < 0)
        return -1;
    if (!go_to_background(task))
        return 0;
    trash_empty(trash);
    _exit(0);
}
