/* The one way by which a damaged session comes back. Each step falls back on the next:
 *
 *     the state        state.json, else the one before it, else a new one made from the files
 *     the objects      those that are left, else the base becomes the newest commit that the clone shares
 *     the files        as they are, else as the last checkpoint has them
 *
 * None of that deletes anything: files that are replaced go into a checkpoint first. */
#include "task.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../beneath.h"
#include "../refs.h"
#include "apply.h"
#include "legacy.h"

enum { MAX_BASE_CANDIDATES = 200, MOUNT_ID_UNIQUE = 0x4000 /* STATX_MNT_ID_UNIQUE, since Linux 6.8 */ };

char *disk_epoch(const char *folder)
{
    AUTO_FD int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer boot = {0};
    struct statx status = {0};
    fd_read_all(fd, 2 * sizeof(struct label), &boot, &(struct error){0});
    statx(AT_FDCWD, folder, 0, STATX_MNT_ID | MOUNT_ID_UNIQUE, &status);
    return str_format("%.36s %llu", buffer_text(&boot), (unsigned long long)status.stx_mnt_id);
}

/* Whether nothing runs in the session, and nothing of an older release looks at its state. */
static bool is_alone(const struct task *task)
{
    AUTO_FREE char *lock = task_path(task, task->place.workspace ? "../../lock" : "lock");
    return task->opening.place.id ? task->opening.own_store : !file_is_locked(AT_FDCWD, lock);
}

static bool has(const struct task *task, const char *name)
{
    AUTO_FREE char *path = task_path(task, "%s", name);
    return path_exists(AT_FDCWD, path);
}

/* The state */

/* The commit that the session was last based on, or the newest that the checkout shares with what it was
 * given. */
static git_oid find_base_commit(struct task *task)
{
    AUTO_FREE char *pin = task_pin_ref(task), *first_parent = str_format("%s^", pin);
    AUTO_GIT(object) *based_on = NULL;
    if (git_revparse_single(&based_on, task->repo, first_parent) == 0)
        return *git_object_id(based_on);

    AUTO_TIPS struct tips given = {0};
    AUTO_STRINGS struct strings arguments = {0};
    refs_load_given(task->place.session_dir, 0, &given, &(struct error){0});
    STRINGS_ADD(&arguments, "merge-base", "HEAD");
    for (size_t i = 0; i < given.count && arguments.count < MAX_BASE_CANDIDATES; i++)
        if (!str_starts_with(given.items[i].name, "refs/tags/") &&
            object_exists(task->repo, given.items[i].id))
            strings_add(&arguments, oid_text(given.items[i].id).hex);
    git_oid shared;
    const struct git_command command = {(const char *const *)arguments.items};
    return user_git_id(task->repo, command, &shared, &(struct error){0}) == 0 ? shared
                                                                              : user_repo_head(task->repo);
}

static int without_gitlinks(git_repository *repo, git_oid commit, git_oid *out, struct error *err)
{
    AUTO_DELTAS struct deltas all = {0}, links = {0};
    if (commit_tree_id(repo, commit, out, err) < 0 || deltas_between(repo, NO_OID, *out, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].to.mode == GIT_FILEMODE_COMMIT)
            deltas_add(&links, all.items[i].path, all.items[i].to, (struct leaf){0});
    return tree_edit(repo, *out, &links, out, err);
}

static int rebase_on_a_commit(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    git_oid commit = find_base_commit(task);
    if (without_gitlinks(task->repo, commit, &state->tree, err) < 0 ||
        task_pin(task, &(struct oids){&commit, oid_is_set(commit)}, err) < 0)
        return -1;
    state->merge_base = merge_base_at(state->tree, commit);
    state->origins[0].head = commit;
    state->export.tree = state->export.head = NO_OID;
    oids_release(&state->seen);
    tips_release(&state->kept);
    state->rebuilding = true;
    state->anchored = false;
    task_note(task,
              "'%s' is now compared with %.12s, and no file that it lacks counts as deleted; read `weir diff "
              "%s` with care",
              task->place.name, oid_text(commit).hex, task->place.name);
    return task_save(task, err);
}

static int state_from_files(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_STRINGS struct strings empty = {0};
    AUTO_FREE char *cache = task_path(task, WORK_CACHE_FOLDER);
    work_state_release(state);
    *state = (struct work_state){.ready = true,
                                 .name = str_copy(task->place.name),
                                 .branch = str_format("weir/%s", task->place.name),
                                 .store_limit = WORK_USUAL_STORE_BYTES};
    task_note(task, "the state of '%s' was lost, so it is made anew from its files", task->place.name);
    if (dir_make(AT_FDCWD, cache, 0700, err) < 0 || user_repo_ask_settings(task->repo, err) < 0 ||
        task_open_store(task, err) < 0 || origins_find(task, NO_OID, &empty, err) < 0)
        return -1;
    state->excludes = user_repo_rules(task->repo, "core.excludesfile", "git/ignore", "info/exclude");
    for (size_t i = 0; i < state->origin_count; i++) {
        AUTO_FREE char *given = task_path(task, WORK_GIVEN_FILE, i);
        AUTO_FD int fd = open(given, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            return error_errno(err, "cannot write %s", given);
    }
    return rebase_on_a_commit(task, err);
}

/* A file that is missing or empty may have been hidden, or never flushed. So the base is made to agree. */
static int settle_rebuilt_base(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_DELTAS struct deltas all = {0}, doubtful = {0};
    git_oid unsettled = state->merge_base.base, base;
    if (session_snapshot(task, "recovered", SNAPSHOT_EVERYTHING, err) < 0 ||
        deltas_between(task->repo, unsettled, state->tree, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        if (!all.items[i].to.mode || oid_same(all.items[i].to.id, blob_id_of(bytes_of(""))))
            deltas_add(&doubtful, all.items[i].path, all.items[i].from, all.items[i].to);
    if (tree_edit(task->repo, unsettled, &doubtful, &base, err) < 0)
        return -1;
    state->merge_base = merge_base_at(base, state->merge_base.base_head);
    for (size_t i = 0; i < state->checkpoint_count; i++)
        if (oid_same(state->checkpoints[i].merge_base.base, unsettled))
            state->checkpoints[i].merge_base = state->merge_base;
    state->rebuilding = false;
    return session_recount(task, err) < 0 ? -1 : task_save(task, err);
}

/* The objects */

static void drop_broken_checkpoints(struct task *task)
{
    struct work_state *state = &task->state;
    size_t kept = 0;
    for (size_t i = 0; i < state->checkpoint_count; i++) {
        AUTO_ROOTS struct roots roots = {0};
        oids_add(&roots.commits, state->checkpoints[i].commit);
        roots_add_merge_base(&roots, &state->checkpoints[i].merge_base);
        if (roots_are_whole(task->repo, &roots))
            state->checkpoints[kept++] = state->checkpoints[i];
        else
            free(state->checkpoints[i].why);
    }
    if (kept < state->checkpoint_count)
        task_note(task, "%zu of the checkpoints of '%s' needed objects that are gone",
                  state->checkpoint_count - kept, task->place.name);
    state->checkpoint_count = kept;
}

static int check_objects(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_ROOTS struct roots all = {0}, present = {0};
    if (oid_is_set(state->root) && !object_exists(task->repo, state->root))
        return error_set(err,
                         "'%s' belongs to another repository than the one that is now at %s; its files are "
                         "in %s/" WORK_TREE_FOLDER,
                         task->place.name, task->place.checkout, task->place.session_dir);
    state_roots(state, &all);
    if (!roots_are_whole(task->repo, &all)) {
        drop_broken_checkpoints(task);
        oids_release(&state->seen);
        state_roots(state, &present);
        if (!roots_are_whole(task->repo, &present))
            return rebase_on_a_commit(task, err);
    }
    state->anchored = false;
    return task_pin(task,
                    &(struct oids){&state->merge_base.user_head, oid_is_set(state->merge_base.user_head)},
                    err) < 0
               ? -1
               : task_save(task, err);
}

static bool has_lost_its_pin(const struct task *task)
{
    AUTO_FREE char *ref = task_pin_ref(task);
    git_oid id;
    return task->state.anchored && oid_is_set(task->state.given) &&
           git_reference_name_to_id(&id, task->repo, ref) < 0;
}

/* Returns whether the project's folder has another path now. */
static bool follow_repository(struct task *task)
{
    struct work_state *state = &task->state;
    AUTO_FREE char *now = realpath(git_repository_commondir(task->repo), NULL);
    if (!now || str_equal(now, state->origins[0].git_dir))
        return false;
    for (size_t i = 0; i < state->origin_count; i++) {
        AUTO_GIT(repository) *repo = NULL;
        AUTO_FREE char *moved = origin_open(task, i, &repo, &(struct error){0}) == 0
                                    ? realpath(git_repository_commondir(repo), NULL)
                                    : NULL;
        if (moved)
            str_replace(&state->origins[i].git_dir, moved);
    }
    return true;
}

static bool is_in_new_epoch(const struct task *task)
{
    AUTO_FREE char *epoch = disk_epoch(task->place.session_dir);
    return !task->state.legacy && !str_equal(epoch, task->state.epoch) && is_alone(task);
}

/* An anchored state needs none of these. One that is not may, so it keeps what seems to have reached the
 * disk. */
static int drop_unflushed(const struct task *task, struct error *err)
{
    AUTO_FD int folder = dir_open(AT_FDCWD, task->place.session_dir, err);
    if (folder < 0 || tree_remove(folder, WORK_CACHE_FOLDER, err) < 0 ||
        dir_make(folder, WORK_CACHE_FOLDER, 0700, err) < 0)
        return -1;
    remove_empty_files(folder, WORK_FOLDER "/" STORE_INCOMING);
    return task->state.anchored && !task->store.folder
               ? tree_remove(folder, WORK_FOLDER "/" STORE_INCOMING, err)
               : 0;
}

/* Returns 1 for the state before the last. */
static int load_either(struct task *task, struct error *err)
{
    const char *folder = task->place.session_dir;
    if (work_state_load_from(folder, WORK_STATE_FILE, &task->state, err) == 0)
        return 0;
    if (err->code && err->code != ENOENT)
        return -1;
    if (work_state_load_from(folder, WORK_PREVIOUS_FILE, &task->state, &(struct error){0}) == 0) {
        task_note(task, "the state of '%s' was lost, so it goes on from the one before", task->place.name);
        return 1;
    }
    if (has(task, WORK_TREE_FOLDER) && (!err->code || !has(task, WORK_UNREADY_FILE)))
        return state_from_files(task, err);
    if (err->code && work_state_load_from(folder, WORK_UNREADY_FILE, &task->state, &(struct error){0}) == 0)
        return 0;
    work_state_release(&task->state);
    return error_coded(err, ENOENT, "'%s' has no state", task->place.name);
}

int session_load(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    int older = load_either(task, err);
    if (older < 0 || !state->ready)
        return older < 0 ? -1 : 0;
    bool migrates = state->legacy && is_alone(task), new_epoch = is_in_new_epoch(task),
         moved = follow_repository(task);
    if (new_epoch && drop_unflushed(task, err) < 0)
        return -1;
    if ((migrates || !state->legacy) && !task->store.folder && task_open_store(task, err) < 0)
        return -1;
    task_note_secured(task);
    if (migrates) {
        state->epoch = disk_epoch(task->place.session_dir);
        state->legacy = false;
        AUTO_ROOTS struct roots roots = {0};
        state_roots(state, &roots);
        return roots_are_whole(task->repo, &roots) ? legacy_migrate(task, err) : check_objects(task, err);
    }
    if (!state->legacy && (older || has_lost_its_pin(task) || (new_epoch && !state->anchored)))
        return check_objects(task, err);
    return moved ? task_save(task, err) : 0;
}

/* The files */

static int restore_files(struct task *task, struct error *err)
{
    AUTO_FREE char *draft = task_path(task, WORK_TREE_FOLDER ".new"),
                   *tree = task_path(task, WORK_TREE_FOLDER);
    AUTO_STAMPED struct stamped files = {0};
    AUTO_FD int folder = tree_remove(AT_FDCWD, draft, err) < 0 || dir_make(AT_FDCWD, draft, 0777, err) < 0
                             ? -1
                             : dir_open(AT_FDCWD, draft, err);
    if (folder < 0 || tree_write_out(task, task->state.tree, folder, &files, err) < 0 ||
        copy_ignored(task, draft, err) < 0)
        return -1;
    if (rename(draft, tree) < 0)
        return error_errno(err, "cannot make %s", tree);
    task_note(task, "the files of '%s' were gone, and are back as its last checkpoint has them",
              task->place.name);
    branch_follow(task);
    return private_git_link(task, err);
}

static bool is_blank(git_repository *repo, struct leaf leaf)
{
    AUTO_GIT(blob) *blob = NULL;
    if (!leaf_is_file(leaf) || blob_load(repo, leaf.id, &blob, &(struct error){0}) < 0)
        return false;
    struct bytes bytes = blob_bytes(blob);
    return !bytes.length || (!bytes.data[0] && memcmp(bytes.data, bytes.data + 1, bytes.length - 1) == 0);
}

/* What a power cut does to a file that was not flushed: it is gone, blank, or as it was some time ago. */
static bool is_lost(const struct task *task, int root, const struct delta *delta, int64_t saved_ms)
{
    AUTO_FD int fd = file_open_beneath(root, delta->path, O_PATH, 0);
    struct stat status;
    return !delta->to.mode || is_blank(task->repo, delta->to) ||
           (fstat(fd, &status) == 0 &&
            status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1000000 < saved_ms);
}

static int undo_power_cut(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;

    AUTO_DELTAS struct deltas all = {0}, back = {0};
    AUTO_FD int root = task_open_files(task, err);
    git_oid saved = state->tree, found;
    int64_t saved_ms = state->checkpoint_count ? state->checkpoints[state->checkpoint_count - 1].time : 0;

    if (root < 0 || private_git_mend(task, err) < 0 || session_look(task, &found, err) < 0 ||
        deltas_between(task->repo, saved, found, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        if (is_lost(task, root, &all.items[i], saved_ms))
            deltas_add(&back, all.items[i].path, all.items[i].to, all.items[i].from);
    if (!back.count)
        return 0;
    if (checkpoint_add(task, found, work_state_head(state), "found after a restart", err) < 0)
        return -1;
    long long aside = state->last_checkpoint;
    if (checkpoint_add(task, saved, work_state_head(state), "restored", err) < 0 ||
        task_save(task, err) < 0 ||
        files_apply(&(struct files){task->repo, root, DURABLE_ACROSS_KILL}, &back, err) < 0)
        return -1;
    task_note(task,
              "%zu file%s of '%s' had not reached the disk, and went back to its last checkpoint; checkpoint "
              "%lld has what was found",
              back.count, plural((int64_t)back.count), task->place.name, aside);
    return 0;
}

int session_mend_files(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    bool new_epoch = is_in_new_epoch(task), has_files = !state->in_place && !task->place.machine;
    if (has_files && is_alone(task) && !has(task, WORK_TREE_FOLDER) && restore_files(task, err) < 0)
        return error_wrap(err, "bringing back the files of '%s'", task->place.name);
    if (new_epoch && has_files && (state->rebuilding ? private_git_mend : undo_power_cut)(task, err) < 0)
        return error_wrap(err, "checking the files of '%s' after a restart", task->place.name);
    if (state->rebuilding && settle_rebuilt_base(task, err) < 0)
        return -1;
    if (!new_epoch)
        return 0;
    free(state->epoch);
    state->epoch = disk_epoch(task->place.session_dir);
    return task_save(task, err);
}
