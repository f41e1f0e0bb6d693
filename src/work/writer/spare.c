/* A big project's spare checkouts. They are written in the background once a session has started, no agent
 * ever sees one, and a later session takes it over and brings it up to date. A project keeps as many as it
 * has lately started sessions at about the same time. A spare's lock is held while it is written, taken or
 * removed. */
#include "task.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "../spares.h"
#include "weir/sys/ids.h"

#define STARTS_FILE "starts.json" /* in the project's folder */

enum {
    SPARE_LEAST_FILES = 2000,
    SPARES_MAX_GIB = 8,
    SPARE_FREE_TIMES = 5,
    SPARE_MAX_DAYS = 14,
    STARTS_REMEMBERED = 20,
    TOGETHER_SECONDS = 60,
    BLOCK_BYTES = 4096,
};

/* How many to keep */

/* Notes this start. Returns the most of the last ones that came together. */
static size_t count_wanted(const char *project_dir)
{
    struct error ignored;
    AUTO_FREE char *lock_path = path_join(project_dir, STARTS_FILE ".lock");
    AUTO_FD int lock = file_lock(AT_FDCWD, lock_path, true, &ignored);
    AUTO_DOC struct doc *old = work_record_load(project_dir, STARTS_FILE, &ignored), *record = doc_object();
    const struct doc *before = doc_get(old, "starts");
    struct doc *starts = doc_child_array(record, "starts");
    doc_set_int(doc_append_object(starts), "time", clock_unix_ms());
    for (size_t i = 0; i < doc_length(before) && i + 1 < STARTS_REMEMBERED; i++)
        doc_append(starts, doc_copy(doc_at(before, i)));
    if (lock >= 0)
        work_record_save(project_dir, STARTS_FILE, record, DURABLE_ACROSS_KILL, &ignored);

    size_t most = 1;
    for (size_t i = 0; i + most < doc_length(starts) && most < WORK_MAX_SPARES;)
        if (doc_int(doc_at(starts, i + most), "time", 0) / 1000 + TOGETHER_SECONDS >
            doc_int(doc_at(starts, i), "time", 0) / 1000)
            most++;
        else
            i++;
    return most;
}

static uint64_t disk_use_of(const struct stamped *node)
{
    uint64_t size = (node->stamp.size / BLOCK_BYTES + 1) * BLOCK_BYTES;
    for (size_t i = 0; i < node->count; i++)
        size += node->children[i].leaf.mode ? disk_use_of(&node->children[i]) : 0;
    return size;
}

/* Measured in the checkout, since the session may be gone already. */
static size_t count_affordable(const struct task *task)
{
    AUTO_STAMPED struct stamped files = {0};
    stamps_load(task->place.project_dir, WORK_CHECKOUT_STAMPS_FILE, &files);
    uint64_t size = disk_use_of(&files), room = 0;
    for (size_t i = 0; i < task->state.copied.count; i++) {
        AUTO_FREE char *path = path_join(task->place.checkout, task->state.copied.items[i]);
        size += tree_disk_use(AT_FDCWD, path);
    }
    struct statvfs disk;
    if (statvfs(task->place.project_dir, &disk) == 0)
        room = (uint64_t)disk.f_bavail * disk.f_frsize / SPARE_FREE_TIMES;
    return (room < (uint64_t)SPARES_MAX_GIB << 30 ? room : (uint64_t)SPARES_MAX_GIB << 30) / size;
}

/* Making them */

struct claim {
    size_t number;
    char *path;
    int lock;
};

struct claims {
    struct claim items[WORK_MAX_SPARES];
    size_t count;
};

static void claims_release(struct claims *claims)
{
    for (size_t i = 0; i < claims->count; i++) {
        free(claims->items[i].path);
        fd_close(&claims->items[i].lock);
    }
}

static void claim_if_missing(const char *project_dir, size_t number, struct claims *claims)
{
    struct error ignored;
    AUTO_FREE char *spare = spare_path(project_dir, number), *trash = work_trash_path(project_dir);
    AUTO_FD int lock = spare_is_whole(spare) ? -1 : spare_lock(spare, false, &ignored);
    if (lock >= 0 && !spare_is_whole(spare) && trash_put(trash, spare, &ignored) == 0 &&
        mkdir(spare, 0700) == 0)
        claims->items[claims->count++] = (struct claim){number, TAKE(spare), fd_take(&lock)};
}

static int write_spare(struct task *task, const char *spare, struct error *err)
{
    AUTO_FREE char *path = path_join(spare, "tree");
    AUTO_FREE char *boot = boot_id();
    AUTO_FREE char *hide = strings_join(&task->state.hide, "\n");
    AUTO_DOC struct doc *record = doc_object();
    AUTO_STAMPED struct stamped files = {0}, copies = {0};
    doc_set_string(record, "boot", boot);
    doc_set_string(record, "hide", hide);
    doc_set_strings(record, "brought", &task->state.copied);
    oid_write(record, "tree", task->state.tree);
    AUTO_FD int tree = dir_make(AT_FDCWD, path, 0777, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
    if (tree < 0 || store_open(&task->store, task->repo, spare, spare, err) < 0 ||
        tree_write_out(task, task->state.tree, tree, &files, err) < 0 ||
        copy_ignored_again(task, path, &copies, err) < 0)
        return -1;
    stamps_save(spare, "stamps", &files);
    stamps_save(spare, SPARE_COPIES, &copies);
    AUTO_BUFFER struct buffer stamps = {0};
    stamps_encode(&copies, &stamps);
    AUTO_FREE char *digest = str_format("%" PRIx64 " %zu", bytes_hash(buffer_bytes(&stamps)), stamps.length);
    doc_set_string(record, "copies_digest", digest);
    return work_record_save(spare, WORK_SPARE_RECORD, record, DURABLE_ACROSS_KILL, err);
}

static void remove_forgotten_spares(const char *project_dir)
{
    AUTO_FREE char *projects = path_parent(project_dir);
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    dir_list(AT_FDCWD, projects, &names, &ignored);
    for (size_t i = 0; i < names.count * WORK_MAX_SPARES; i++) {
        AUTO_FREE char *project = path_join(projects, names.items[i / WORK_MAX_SPARES]);
        AUTO_FREE char *spare = spare_path(project, i % WORK_MAX_SPARES);
        struct stat status;
        if (stat(spare, &status) == 0 &&
            status.st_mtime < clock_unix_ms() / 1000 - SPARE_MAX_DAYS * 24 * 3600)
            spare_remove(spare, &ignored);
    }
}

static void make_spares(struct task *task, struct claims *claims)
{
    struct error err;
    int folders[WORK_MAX_SPARES];
    size_t affordable = count_affordable(task), made = 0;
    for (size_t i = 1; i < claims->count && claims->items[i].number < affordable; i++)
        if (store_open(&task->store, task->repo, claims->items[0].path, claims->items[0].path, &err) == 0)
            store_share(&task->store, claims->items[i].path, &err);
    for (struct claim *claim = claims->items; claim != claims->items + claims->count; claim++) {
        if (claim->number < affordable && write_spare(task, claim->path, &err) == 0)
            folders[made++] = dir_open(AT_FDCWD, claim->path, &err);
        else
            tree_remove(AT_FDCWD, claim->path, &err);
        fd_close(&claim->lock);
    }
    if (made && syncfs(folders[0]) == 0)
        while (made)
            file_replace(folders[--made], SPARE_FLUSHED, bytes_of(""), 0600, DURABLE_ACROSS_KILL, &err);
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

/* Where the kernel shares time between sessions first, this process's own has a niceness too. */
static void give_way(void)
{
    AUTO_FD int group = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    fd_write_all(group, bytes_of("19"));
    setpriority(PRIO_PROCESS, 0, PRIO_MAX);
}

void spare_prepare(struct task *task)
{
    AUTO(claims_release) struct claims claims = {0};
    size_t wanted = task->state.size < SPARE_LEAST_FILES ? 0 : count_wanted(task->place.project_dir);
    for (size_t i = 0; i < wanted; i++)
        claim_if_missing(task->place.project_dir, i, &claims);
    if (!claims.count)
        return;
    /* The session may be gone before a spare is written. Without these, that fails and is cleared away. */
    if (task->store.folder)
        store_share(&task->store, claims.items[0].path, &(struct error){0});
    if (!go_to_background(task))
        return;
    give_way();
    make_spares(task, &claims);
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
