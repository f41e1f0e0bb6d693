/* Taking over a spare checkout, and bringing it up to date with the user's. */
#include "task.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "../spares.h"
#include "apply.h"

#define COMPARED_FILE "compared.json" /* in the project's folder */

enum { COMPARISON_PATIENCE_MS = 1000, LOCK_RETRY_MS = 3 };

/* After a power cut, files that were never flushed may be empty. */
static bool is_intact(const char *spare, const struct doc *record)
{
    AUTO_FREE char *flushed = path_join(spare, SPARE_FLUSHED);
    AUTO_FREE char *boot = boot_id();
    return path_exists(AT_FDCWD, flushed) || (*boot && str_equal(boot, doc_string(record, "boot", "")));
}

static int remove_beneath(int tree, const char *path, struct error *err)
{
    AUTO_FD int parent = beneath_open_parent(tree, path);
    if (parent >= 0 && tree_remove(parent, path_base(path), err) < 0)
        return -1;
    files_remove_empty_above(tree, path);
    return 0;
}

static int drop_unwanted_copies(const struct task *task, int tree, const struct doc *record,
                                struct stamped *copies, struct error *err)
{
    AUTO_STRINGS struct strings copied = {0};
    AUTO_FREE char *hide = strings_join(&task->state.hide, "\n");
    doc_strings(record, "brought", &copied);
    if (!str_equal(hide, doc_string(record, "hide", "")))
        stamped_release(copies);
    for (size_t i = 0; i < copied.count; i++) {
        const struct stamped *known = stamped_child(copies, copied.items[i]);
        if ((!known || (known->leaf.mode && !strings_contain(&task->state.copied, known->name))) &&
            remove_beneath(tree, copied.items[i], err) < 0)
            return -1;
    }
    return 0;
}

/* A folder that is now to be copied whole may be there already, for the sake of something in it. */
static int clear_way_for_copies(const struct task *task, int tree, const struct stamped *copies,
                                struct error *err)
{
    const struct strings *wanted = &task->state.copied;
    for (size_t i = 0; i < wanted->count; i++) {
        const struct stamped *known = stamped_child(copies, wanted->items[i]);
        bool stays = (known && known->leaf.mode) || tree_has(task->repo, task->state.tree, wanted->items[i]);
        for (size_t other = 0; !stays && other < wanted->count; other++)
            stays = other != i && path_below(wanted->items[i], wanted->items[other]);
        if (!stays && remove_beneath(tree, wanted->items[i], err) < 0)
            return -1;
    }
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

/* Comparing the copies with their originals is most of a start, so sessions that start together do it once.
 * If one of them began to compare after this one was asked for, and found nothing to change, then the same
 * holds for a spare with the same stamps. The others wait for it, but not for long. */
struct comparison {
    char *key; /* all that the result depends on */
    int lock;
    int64_t begun_ms;
};

static void comparison_release(struct comparison *comparison)
{
    free(comparison->key);
    fd_close(&comparison->lock);
}

static struct comparison comparison_join(const struct task *task, const struct doc *record)
{
    AUTO_FREE char *boot = boot_id(), *path = path_join(task->place.project_dir, COMPARED_FILE ".lock");
    AUTO_FREE char *hide = strings_join(&task->state.hide, "\n"),
                   *copied = strings_join(&task->state.copied, "\n");
    struct comparison comparison = {str_format("%s %s\n%s\n\n%s\n\n%s", boot,
                                               doc_string(record, "copies_digest", task->place.id),
                                               doc_string(record, "hide", ""), hide, copied),
                                    -1};
    int64_t deadline = clock_steady_ms() + COMPARISON_PATIENCE_MS;
    while (*boot && task->state.copied.count &&
           (comparison.lock = file_lock(AT_FDCWD, path, false, &(struct error){0})) < 0 &&
           clock_ms_until(deadline))
        poll(NULL, 0, LOCK_RETRY_MS);
    comparison.begun_ms = clock_steady_ms();
    return comparison;
}

/* The number of files in the copies, or -1. */
static int64_t compared_already(const struct task *task, const struct comparison *comparison)
{
    AUTO_DOC struct doc *last = work_record_load(task->place.project_dir, COMPARED_FILE, &(struct error){0});
    return str_equal(doc_string(last, "key", NULL), comparison->key) &&
                   doc_int(last, "begun", 0) > task->asked_ms
               ? doc_int(last, "files", -1)
               : -1;
}

static void tell_others(const struct task *task, const struct comparison *comparison, int64_t files)
{
    AUTO_DOC struct doc *result = doc_object();
    doc_set_string(result, "key", comparison->key);
    doc_set_int(result, "begun", comparison->begun_ms);
    doc_set_int(result, "files", files);
    work_record_save(task->place.project_dir, COMPARED_FILE, result, DURABLE_ACROSS_KILL, &(struct error){0});
}

static int apply_changes(const struct task *task, const char *spare, const struct doc *record, int tree,
                         struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    return changes_since(task, spare, oid_read(record, "tree"), &deltas, err) < 0
               ? -1
               : files_apply(&(struct files){task->repo, tree, DURABLE_ACROSS_KILL}, &deltas, err);
}

static bool has_wanted_copies(const struct task *task, const struct doc *record)
{
    AUTO_STRINGS struct strings copied = {0};
    doc_strings(record, "brought", &copied);
    AUTO_FREE char *had = strings_join(&copied, "\n"), *wanted = strings_join(&task->state.copied, "\n");
    return str_equal(had, wanted);
}

static int bring_up_to_date(struct task *task, const char *spare, struct error *err)
{
    AUTO_DOC struct doc *record = work_record_load(spare, WORK_SPARE_RECORD, err);
    AUTO_FREE char *path = path_join(spare, "tree");
    AUTO_FD int tree = record && is_intact(spare, record) ? dir_open(AT_FDCWD, path, err) : -1;
    if (tree < 0)
        return -1;
    AUTO(comparison_release)
    struct comparison comparison = comparison_join(task, record);
    int64_t files = has_wanted_copies(task, record) ? compared_already(task, &comparison) : -1;
    if (files >= 0) {
        fd_close(&comparison.lock);
        task->state.size += files;
        return apply_changes(task, spare, record, tree, err);
    }
    AUTO_STAMPED struct stamped copies = {0};
    int64_t size_before = task->state.size;
    stamps_load(spare, SPARE_COPIES, &copies);
    int changed = drop_unwanted_copies(task, tree, record, &copies, err) < 0 ||
                          apply_changes(task, spare, record, tree, err) < 0 ||
                          clear_way_for_copies(task, tree, &copies, err) < 0
                      ? -1
                      : copy_ignored_again(task, path, &copies, err);
    if (!changed && comparison.lock >= 0)
        tell_others(task, &comparison, task->state.size - size_before);
    fd_close(&comparison.lock);
    return changed < 0 ? -1 : 0;
}

static int move(const char *from_folder, const char *from, const char *to_folder, const char *to,
                struct error *err)
{
    AUTO_FREE char *source = path_join(from_folder, from);
    AUTO_FREE char *target = path_join(to_folder, to);
    return rename(source, target) < 0 ? error_errno(err, "cannot move %s", source) : 0;
}

/* One that is still being written is not waited for: on a busy machine, that could take minutes. */
static bool move_any(const char *project_dir, const char *to)
{
    for (size_t i = 0; i < WORK_MAX_SPARES; i++) {
        AUTO_FREE char *spare = spare_path(project_dir, i);
        AUTO_FD int lock = spare_is_whole(spare) ? spare_lock(spare, false, &(struct error){0}) : -1;
        if (lock >= 0 && spare_is_whole(spare) && rename(spare, to) == 0)
            return true;
    }
    return false;
}

int spare_take(struct task *task, struct error *err)
{
    const char *session = task->place.session_dir;
    AUTO_FREE char *taken = task_path(task, WORK_FOLDER "/" WORK_SPARE_FOLDER);
    if (!move_any(task->place.project_dir, taken))
        return 0;
    bool usable = bring_up_to_date(task, taken, err) == 0;
    if (usable && (move(taken, "tree", session, WORK_TREE_FOLDER, err) < 0 ||
                   move(taken, "stamps", session, WORK_STAMPS_FILE, err) < 0))
        return -1;
    return tree_remove(AT_FDCWD, taken, err) < 0 ? -1 : usable;
}
