/* Saving a session's state, in the order that a power cut demands: objects, then the pin, then the state.
 *
 * A start flushes nothing and writes nothing into the user's repository, so that the agent waits for no disk.
 * The first save, moments later, anchors the session. A session that ends before that leaves no trace there.
 */
#include "task.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <git2/sys/odb_backend.h>
#include <stdio.h>

#include "journal.h"
#include "legacy.h"
#include "weir/store.h"

enum { COMPACT_FROM_BYTES = 32 << 20, NEWEST_CHECKPOINTS_KEPT = 2 };

int task_open_store(struct task *task, struct error *err)
{
    AUTO_FREE char *folder = task_path(task, WORK_FOLDER),
                   *undo = path_join(task->place.project_dir, WORK_UNDO_FOLDER);
    return store_open(&task->store, task->repo, folder, undo, err);
}

void task_note_secured(struct task *task)
{
    const struct work_state *state = &task->state;
    task->secured.base = state->merge_base.base;
    task->secured.tree = state->tree;
    task->secured.checkpoint = state->last_checkpoint;
}

void state_roots(const struct work_state *state, struct roots *out)
{
    roots_add_merge_base(out, &state->merge_base);
    oids_add(&out->trees, state->tree);
    oids_add(&out->trees, state->export.tree);
    oids_add(&out->trees, state->far.copies);
    roots_add_merge_base(out, &state->far.moved);
    oids_add(&out->commits, state->export.head);
    oids_add(&out->commits, work_state_head(state));
    for (size_t i = 0; i < state->seen.count; i++)
        oids_add(&out->commits, state->seen.items[i]);
    for (size_t i = 0; i < state->checkpoint_count; i++) {
        oids_add(&out->commits, state->checkpoints[i].commit);
        roots_add_merge_base(out, &state->checkpoints[i].merge_base);
    }
}

/* The pin: a commit whose parents are all the user's commits that the session borrows from. */

static char *pin_message(const struct task *task)
{
    return str_format("Kept by weir for the session %s", task->place.id);
}

static int compare_ids(const void *a, const void *b)
{
    return git_oid_cmp(a, b);
}

static git_oid pinned(const struct task *task)
{
    AUTO_FREE char *ref = task_pin_ref(task);
    git_oid id;
    return git_reference_name_to_id(&id, task->repo, ref) == 0 ? id : NO_OID;
}

int task_pin(struct task *task, const struct oids *commits, struct error *err)
{
    AUTO_OIDS struct oids all = {0}, parents = {0};
    AUTO_GIT(commit) *old = NULL;
    for (size_t i = 0; i < commits->count; i++)
        *ARRAY_PUSH(all.items, all.count) = commits->items[i];
    /* A kill may have come between moving the pin and saving the state. */
    git_oid last = !oid_is_set(task->state.given) || object_exists(task->repo, task->state.given)
                       ? task->state.given
                       : pinned(task);
    if (oid_is_set(last) && git_commit_lookup(&old, task->repo, &last) == 0)
        for (unsigned i = 0; i < git_commit_parentcount(old); i++)
            *ARRAY_PUSH(all.items, all.count) = *git_commit_parent_id(old, i);
    if (all.count)
        qsort(all.items + 1, all.count - 1, sizeof *all.items, compare_ids);
    for (size_t i = 0; i < all.count; i++)
        if ((!i || (!oid_same(all.items[i], all.items[i - 1]) && !oid_same(all.items[i], all.items[0]))) &&
            object_exists(task->repo, all.items[i]))
            *ARRAY_PUSH(parents.items, parents.count) = all.items[i];

    AUTO_FREE char *message = pin_message(task);
    git_oid tree;
    task->state.given = NO_OID;
    if (!parents.count)
        return 0;
    return commit_tree_id(task->repo, parents.items[0], &tree, err) < 0
               ? -1
               : commit_store(task->repo, tree, &parents, message, &task->state.given, err);
}

/* Its message is this session's alone, so nothing else can have come to need the object. */
static void remove_pin_object(const struct task *task, git_oid id)
{
    AUTO_GIT(commit) *commit = NULL;
    AUTO_FREE char *message = pin_message(task);
    if (!oid_is_set(id) || git_commit_lookup(&commit, task->repo, &id) < 0 ||
        !str_equal(git_commit_summary(commit), message))
        return;
    const struct work_id text = oid_text(id);
    AUTO_FREE char *path =
        str_format("%sobjects/%.2s/%s", git_repository_commondir(task->repo), text.hex, text.hex + 2);
    unlink(path);
}

static int move_pin(struct task *task, struct error *err)
{
    git_oid id = task->state.given;
    AUTO_FREE char *objects = path_join(git_repository_commondir(task->repo), "objects"),
                   *ref = task_pin_ref(task);
    AUTO_GIT(odb) *all = NULL;
    AUTO_GIT(odb_object) *pin = NULL;
    git_odb_backend *users = NULL;
    if (oid_is_set(id)) {
        bool written = git_repository_odb(&all, task->repo) == 0 && git_odb_read(&pin, all, &id) == 0 &&
                       git_odb_backend_loose(&users, objects, 1, true, 0, 0) == 0 &&
                       users->write(users, &id, git_odb_object_data(pin), git_odb_object_size(pin),
                                    GIT_OBJECT_COMMIT) == 0;
        if (users)
            users->free(users);
        if (!written)
            return error_git(err, "cannot pin the session's base in %s", objects);
    }
    return own_ref_set(task->repo, ref, id, err);
}

int task_unpin(struct task *task, struct error *err)
{
    AUTO_FREE char *ref = task_pin_ref(task);
    git_oid old = pinned(task);
    if (own_ref_set(task->repo, ref, NO_OID, err) < 0)
        return -1;
    /* The object may go only once no power cut can bring the ref back. */
    if (oid_is_set(old) &&
        file_flush(AT_FDCWD, git_repository_commondir(task->repo), &(struct error){0}) == 0)
        remove_pin_object(task, old);
    return 0;
}

/* Publishing */

/* Only what a ref there reaches now is sure to be in the user's repository. */
static void list_published(const struct task *task, struct oids *out)
{
    AUTO_FREE char *branch = str_format("refs/heads/%s", task->state.branch ?: "");
    git_oid tip;
    oids_add(out, user_repo_head(task->repo));
    oids_add(out, pinned(task));
    if (task->state.branch && git_reference_name_to_id(&tip, task->repo, branch) == 0)
        oids_add(out, tip);
}

int task_publish_commit(struct task *task, git_oid commit, struct error *err)
{
    AUTO_OIDS struct oids known = {0};
    list_published(task, &known);
    if (!oid_is_set(commit) || oids_contain(&known, commit))
        return 0;
    if (filters_check_commits(task->repo, commit, &known, err) < 0)
        return -1;
    return store_publish(&task->store, &(struct roots){.commits = {&commit, 1}}, &known, err);
}

int task_publish_tree(struct task *task, git_oid tree, struct error *err)
{
    AUTO_OIDS struct oids known = {0};
    list_published(task, &known);
    return store_publish(&task->store, &(struct roots){.trees = {&tree, 1}}, &known, err);
}

int task_export(struct task *task, struct error *err)
{
    AUTO_OIDS struct oids known = {0};
    AUTO_ROOTS struct roots roots = {0};
    if (task_anchor(task, err) < 0)
        return err->code == NO_FILES ? 0 : -1;
    list_published(task, &known);
    for (size_t i = 0; i < task->state.checkpoint_count; i++) {
        AUTO_FREE char *plain = filters_find_plain_text(task->repo, task->state.checkpoints[i].tree);
        if (plain) {
            task_note(task,
                      "`git show` cannot show these, since they hold %s without its filter; `weir diff %s "
                      "--checkpoint N` can",
                      plain, task->place.name);
            return 0;
        }
        oids_add(&roots.commits, task->state.checkpoints[i].commit);
    }
    return store_publish(&task->store, &roots, &known, err);
}

/* Saving */

static int secure(struct task *task, struct error *err)
{
    const struct work_state *state = &task->state;
    struct store *store = &task->store;
    if (store_secure(store, task->secured.base, state->merge_base.base, err) < 0 ||
        store_secure(store, task->secured.tree, state->tree, err) < 0)
        return -1;
    for (size_t i = 0; i < state->checkpoint_count; i++)
        if (state->checkpoints[i].n > task->secured.checkpoint &&
            store_secure(store, state->tree, state->checkpoints[i].tree, err) < 0)
            return -1;
    return store_flush(store, err);
}

static int prepare_anchor(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    const struct work_id head = oid_text(state->merge_base.user_head);
    const struct git_command first = {
        GIT_ARGUMENTS("rev-list", "--max-parents=0", "--first-parent", head.hex)};
    if (*head.hex && !oid_is_set(state->root))
        user_git_id(task->repo, first, &state->root, &(struct error){0});
    if (commit_tree_id(task->repo, state->given, &task->secured.tree, err) < 0)
        return -1;
    task->secured.base = task->secured.tree;
    task->secured.checkpoint = 0;
    for (size_t i = 0; !state->in_place && !task->place.machine && i < state->origin_count; i++) {
        AUTO_FREE char *given = task_path(task, WORK_GIVEN_FILE, i);
        file_flush(AT_FDCWD, given, &(struct error){0});
    }
    store_mend_worktrees(git_repository_commondir(task->repo));
    return task->place.workspace ? file_flush(AT_FDCWD, task->place.session_dir, err)
                                 : store_flush_session(task->place.project_dir, task->place.session_dir, err);
}

/* The state before this one stays beside it, in case the file is ever lost. */
static int write_state(const struct task *task, struct error *err)
{
    AUTO_FREE char *current = task_path(task, WORK_STATE_FILE),
                   *previous = task_path(task, WORK_PREVIOUS_FILE);
    AUTO_FREE char *draft = str_format("%s.new", previous);
    AUTO_DOC struct doc *whole =
        work_record_load(task->place.session_dir, WORK_STATE_FILE, &(struct error){0});
    unlink(draft);
    if (doc_bool(whole, "anchored") && link(current, draft) == 0)
        rename(draft, previous);
    return work_state_save(task->place.session_dir, &task->state, DURABLE_ACROSS_POWER_LOSS, err);
}

int task_save(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    if (state->legacy)
        return legacy_save(task, err);
    bool anchoring = !state->anchored;
    git_oid old_pin = pinned(task);
    if ((anchoring && prepare_anchor(task, err) < 0) || secure(task, err) < 0 ||
        (!oid_same(old_pin, state->given) && move_pin(task, err) < 0))
        return -1;
    state->anchored = true;
    state->store_bytes += task->store.grown;
    task->store.grown = 0;
    /* A branch that no saved state names would stay for good, so its name is saved first. */
    if (anchoring && branch_reserve(task) && write_state(task, err) < 0)
        return -1;
    if (anchoring)
        branch_follow(task);
    if (write_state(task, err) < 0)
        return -1;
    task_note_secured(task);
    if (!oid_same(old_pin, state->given))
        remove_pin_object(task, old_pin);
    AUTO_FREE char *unready = task_path(task, WORK_UNREADY_FILE);
    if (anchoring && !state->in_place)
        unlink(unready);
    return 0;
}

int task_anchor(struct task *task, struct error *err)
{
    if (task_lock_session(task, err) < 0)
        return -1;
    return task->state.anchored || task->state.legacy ? 0 : task_save(task, err);
}

/* Keeping the store small */

int task_compact(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_ROOTS struct roots roots = {0};
    state_roots(state, &roots);
    undo_roots(task, &roots);
    if (store_compact(&task->store, &roots, &(struct oids){&state->given, oid_is_set(state->given)}, err) < 0)
        return -1;
    state->store_bytes = state->compacted_bytes = store_size(&task->store);
    return 0;
}

/* Drops the older half of the checkpoints of plain edits, and returns how many that is. */
static size_t drop_old_edits(struct work_state *state)
{
    size_t count = state->checkpoint_count, kept = 0, edits = 0;
    for (size_t i = 1; i + NEWEST_CHECKPOINTS_KEPT < count; i++)
        edits += str_equal(state->checkpoints[i].why, "edits");
    size_t dropping = (edits + 1) / 2, left = dropping;
    for (size_t i = 0; i < count; i++) {
        if (i && left && str_equal(state->checkpoints[i].why, "edits")) {
            free(state->checkpoints[i].why);
            left--;
        } else {
            state->checkpoints[kept++] = state->checkpoints[i];
        }
    }
    state->checkpoint_count = kept;
    return dropping;
}

void task_bound_store(struct task *task)
{
    struct work_state *state = &task->state;
    uint64_t limit = state->store_limit ?: UINT64_MAX, grown = state->store_bytes - state->compacted_bytes;
    bool over = state->store_bytes > limit && grown > state->compacted_bytes / 4;
    if (state->legacy || (!over && (grown < COMPACT_FROM_BYTES || grown < state->compacted_bytes)))
        return;
    struct error err;
    size_t dropped = 0;
    int result = task_compact(task, &err);
    for (size_t more;
         result == 0 && over && state->store_bytes > limit / 4 * 3 && (more = drop_old_edits(state));
         dropped += more)
        result = task_save(task, &err) < 0 ? -1 : task_compact(task, &err);
    if (dropped)
        task_note(task, "dropped %zu older checkpoint%s, to stay within [limits] checkpoints = %s", dropped,
                  plural((int64_t)dropped), size_label(limit).text);
    if (result < 0)
        task_note(task, "the session's checkpoints could not be packed: %s", err.message);
    state->compacted_bytes = state->store_bytes;
    task_save(task, &err);
}
