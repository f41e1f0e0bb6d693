#include "journal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../refs.h"
#include "apply.h"
#include "far.h"

enum { LOCK_AGE_SECONDS = 10 };

static struct move move_read(const struct doc *record, const char *key)
{
    return (struct move){oid_read(doc_get(record, key), "from"), oid_read(doc_get(record, key), "to")};
}

static void move_write(struct doc *record, const char *key, struct move move)
{
    oid_write(doc_child_object(record, key), "from", move.from);
    oid_write(doc_child_object(record, key), "to", move.to);
}

static bool moves(struct move move)
{
    return !oid_same(move.from, move.to);
}

struct change change_read(const struct doc *record)
{
    return (struct change){
        doc_string(record, "what", "change"),
        move_read(record, "files"),
        move_read(record, "head"),
        move_read(record, "index"),
        doc_string(record, "head_ref", NULL),
        merge_base_read(record, "before"),
        merge_base_read(record, "after"),
        oid_read(record, "tree"),
        oid_read(record, "commit"),
    };
}

struct work_place recorded_place(const struct task *task, const struct doc *record)
{
    struct work_place place = work_place_read(record);
    place.checkout = task->place.checkout;
    return place;
}

static struct doc *change_record(const struct task *task, const struct change *change)
{
    struct doc *record = ENCODE(work_place, &task->place);
    AUTO_FREE char *epoch = disk_epoch(task->place.project_dir);
    doc_set_string(record, "epoch", epoch);
    doc_set_string(record, "what", change->what);
    doc_set_strings(record, "hide", &task->state.hide);
    move_write(record, "files", change->files);
    move_write(record, "head", change->head);
    move_write(record, "index", change->index);
    doc_set_string(record, "head_ref", change->head_ref);
    merge_base_write(record, "before", &change->before);
    merge_base_write(record, "after", &change->after);
    oid_write(record, "tree", change->tree);
    oid_write(record, "commit", change->commit);
    return record;
}

static int record_remove(const char *folder, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    return tree_remove(AT_FDCWD, path, err);
}

int task_conflict(struct task *task, const struct strings *paths, const char *why, const char *advice)
{
    strings_copy(&task->outcome.paths, paths);
    str_replace(&task->outcome.advice, advice);
    return task_result(task, WORK_CONFLICT, "nothing changed: %s", why);
}

int task_would_do(struct task *task)
{
    task->outcome.checkpoint = task->state.last_checkpoint;
    return task_result(task, WORK_DONE, "it would go through");
}

/* Signals are ignored once files are being replaced, because finishing is quicker than taking the change back
 * later. */
static void see_it_through(void)
{
    prctl(PR_SET_PDEATHSIG, 0);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
}

/* Returns 1 with the deltas, or 0 when something is in their way. */
static int plan(struct task *task, const struct files *files, struct move move, struct deltas *deltas,
                struct error *err)
{
    AUTO_STRINGS struct strings in_the_way = {0};
    if (files->root < 0 || deltas_between(task->repo, move.from, move.to, deltas, err) < 0)
        return -1;
    files_check(files, deltas, &in_the_way);
    task->outcome.files = (int64_t)deltas->count;
    if (in_the_way.count)
        return task_conflict(
            task, &in_the_way,
            "these would be overwritten, and are ignored, unreadable or just changed; move them away first",
            NULL);
    return 1;
}

static int take_back_files(struct task *task, const struct files *files, struct move move, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_STRINGS struct strings left = {0};
    if (files->root < 0 || deltas_between(task->repo, move.from, move.to, &deltas, err) < 0 ||
        files_revert(files, &deltas, &left, err) < 0)
        return -1;
    for (size_t i = 0; i < left.count; i++)
        task_note(task, "%s has been edited since, so it stays as it is", left.items[i]);
    return 0;
}

/* The checkout */

/* Changes only the entries that are still as `from` has them. */
static int move_index(struct task *task, git_oid from, git_oid to, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_BUFFER struct buffer input = {0};
    git_oid present;
    const struct git_command read = {GIT_ARGUMENTS("write-tree"), .lock = &task->project_lock};
    if (oid_same(from, to))
        return 0;
    if (task_publish_tree(task, to, err) < 0 || deltas_between(task->repo, from, to, &deltas, err) < 0 ||
        user_git_id(task->repo, read, &present, err) < 0)
        return -1;
    for (int adding = 0; adding <= 1; adding++) {
        for (size_t i = 0; i < deltas.count; i++) {
            const struct delta *delta = &deltas.items[i];
            if ((delta->to.mode != 0) == adding &&
                leaf_same(tree_leaf(task->repo, present, delta->path), delta->from)) {
                buffer_addf(&input, "%o %s\t%s", delta->to.mode,
                            oid_text(adding ? delta->to.id : delta->from.id).hex, delta->path);
                buffer_add_char(&input, '\0');
            }
        }
    }
    const struct git_command write = {GIT_ARGUMENTS("update-index", "-z", "--index-info"),
                                      buffer_bytes(&input), .lock = &task->project_lock};
    return input.length ? user_git_run(task->repo, &write, err) : 0;
}

static int move_head(struct task *task, const struct change *change, struct error *err)
{
    if (!moves(change->head))
        return 0;
    AUTO_FREE char *reason = str_format("weir: %s %s", change->what, task->place.name);
    AUTO_FREE char *head_ref = user_repo_head_ref(task->repo);
    if (!str_equal(head_ref, change->head_ref))
        return error_set(err, "the checkout switched branches meanwhile");
    struct work_id from = oid_text(change->head.from);
    struct work_id to = oid_text(change->head.to);
    const char *const *arguments = oid_is_set(change->head.to)
                                       ? GIT_ARGUMENTS("update-ref", "-m", reason, "HEAD", to.hex, from.hex)
                                       : GIT_ARGUMENTS("update-ref", "-d", head_ref, from.hex);
    if (user_git_run(task->repo, &(struct git_command){arguments, .lock = &task->project_lock}, err) < 0)
        return -1;
    /* git flushes its lock file, but not the renaming that takes the lock away. */
    AUTO_FREE char *ref = path_join(git_repository_commondir(task->repo), head_ref),
                   *folder = path_parent(ref);
    file_flush(AT_FDCWD, folder, &(struct error){0});
    return 0;
}

static int close_journal(struct task *task, struct error *err)
{
    if (record_remove(task->place.project_dir, WORK_CHECKOUT_JOURNAL_FILE, err) < 0)
        return -1;
    return file_flush(AT_FDCWD, task->place.project_dir, err);
}

static int take_back_checkout(struct task *task, const struct change *change, struct error *err)
{
    AUTO_FD int root = dir_open(AT_FDCWD, task->place.checkout, err);
    const struct files files = {task->repo, root, DURABLE_ACROSS_POWER_LOSS};
    if (take_back_files(task, &files, change->files, err) < 0 ||
        move_index(task, change->index.to, change->index.from, err) < 0)
        return error_wrap(err, "taking back an unfinished %s (`weir undo` tries again)", change->what);
    return close_journal(task, err);
}

static void add_change_roots(const struct change *change, struct roots *out)
{
    const git_oid trees[] = {change->files.from, change->files.to, change->index.from, change->index.to,
                             change->tree};
    for (size_t i = 0; i < ARRAY_LENGTH(trees); i++)
        oids_add(&out->trees, trees[i]);
    oids_add(&out->commits, change->head.from);
    oids_add(&out->commits, change->head.to);
    oids_add(&out->commits, change->commit);
    roots_add_merge_base(out, &change->before);
    roots_add_merge_base(out, &change->after);
}

void undo_roots(const struct task *task, struct roots *out)
{
    static const char *const names[] = {WORK_CHECKOUT_JOURNAL_FILE, LAST_LAND_FILE};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        AUTO_DOC struct doc *record = work_record_load(task->place.project_dir, names[i], &(struct error){0});
        const struct change change = change_read(record);
        if (str_equal(doc_string(record, "id", NULL), task->place.id) &&
            object_exists(task->repo, change.files.from))
            add_change_roots(&change, out);
    }
}

int undo_keep(struct task *task, const struct roots *roots, struct error *err)
{
    AUTO_FREE char *folder = path_join(task->place.project_dir, WORK_UNDO_FOLDER);
    git_oid head = user_repo_head(task->repo);
    return store_pack_into(task->repo, folder, roots, &(struct oids){&head, oid_is_set(head)}, err);
}

int undo_open_store(struct task *task, struct error *err)
{
    AUTO_FREE char *folder = path_join(task->place.project_dir, WORK_UNDO_FOLDER);
    return store_open(&task->store, task->repo, folder, folder, err);
}

/* Puts all that taking the change back would need on the disk for good. */
static int keep_change(struct task *task, const struct change *change, struct error *err)
{
    AUTO_ROOTS struct roots roots = {0};
    git_oid head;
    add_change_roots(change, &roots);
    if (task->state.legacy)
        return undo_keep(task, &roots, err);
    if (commit_tree_id(task->repo, change->head.from, &head, err) < 0)
        return -1;
    for (size_t i = 0; i < roots.trees.count; i++) {
        git_oid tree = roots.trees.items[i];
        bool of_index = oid_same(tree, change->index.from) || oid_same(tree, change->index.to);
        if (store_secure(&task->store, of_index ? head : task->secured.base, tree, err) < 0)
            return -1;
    }
    return store_flush(&task->store, err);
}

/* `task` belongs to the session that the change came from, and has its state if that session still exists. */
static int settle_checkout(struct task *task, struct doc *record, struct error *err)
{
    struct change change = change_read(record);
    const char *project = task->place.project_dir;
    bool landing = str_equal(change.what, "land");
    if (task->state.ready) {
        task->state.merge_base = change.after;
        task->state.has_landed = landing;
        if (session_recount(task, err) < 0 || task_save(task, err) < 0)
            return -1;
    }
    if ((landing ? work_record_save(project, LAST_LAND_FILE, record, DURABLE_ACROSS_POWER_LOSS, err)
                 : record_remove(project, LAST_LAND_FILE, err)) < 0)
        return -1;
    submodules_follow(task, change.head.from, change.head.to);
    AUTO_FREE char *undo = path_join(project, WORK_UNDO_FOLDER);
    if (close_journal(task, err) < 0)
        return -1;
    return landing && (task->state.legacy || !task->state.ready) ? 0 : tree_remove(AT_FDCWD, undo, err);
}

/* So that plumbing does not take the landed files for changed. Not where a filter may be one of those files.
 */
static void refresh_index(struct task *task)
{
    const struct git_command refresh = {
        GIT_ARGUMENTS("update-index", "-q", "--ignore-submodules", "--refresh"), .lock = &task->project_lock};
    if (!user_repo_has_filters(task->repo))
        user_git_run(task->repo, &refresh, &(struct error){0});
}

int journal_change_checkout(struct task *task, const struct change *change, struct error *err)
{
    AUTO_FD int root = dir_open(AT_FDCWD, task->place.checkout, err);
    const struct files files = {task->repo, root, DURABLE_ACROSS_POWER_LOSS};
    const char *project = task->place.project_dir;
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_DOC struct doc *record = change_record(task, change);
    int clear = plan(task, &files, change->files, &deltas, err);
    if (clear <= 0 || task->options.dry)
        return clear <= 0 ? clear : task_would_do(task);
    see_it_through();
    if (keep_change(task, change, err) < 0 || task_publish_commit(task, change->head.to, err) < 0 ||
        work_record_save(project, WORK_CHECKOUT_JOURNAL_FILE, record, DURABLE_ACROSS_POWER_LOSS, err) < 0)
        return -1;
    /* The index goes first: git may run a filter as it writes it, and that must not be one that just landed.
     */
    if (move_index(task, change->index.from, change->index.to, err) < 0 ||
        files_apply(&files, &deltas, err) < 0 || move_head(task, change, err) < 0) {
        struct error second;
        if (take_back_checkout(task, change, &second) == 0)
            return error_wrap(err, "nothing changed");
        return error_wrap(err, "the %s is half done, and `weir undo` will take it back", change->what);
    }
    doc_set_bool(record, "made", true);
    int recorded =
        work_record_save(project, WORK_CHECKOUT_JOURNAL_FILE, record, DURABLE_ACROSS_POWER_LOSS, err);
    if (moves(change->index))
        refresh_index(task);
    if (recorded < 0 || settle_checkout(task, record, err) < 0)
        return error_wrap(err, "the %s could not be recorded; run `weir undo`", change->what);
    return 1;
}

static bool head_has_moved(git_repository *repo, const struct change *change)
{
    git_oid tip;
    if (!moves(change->head) || !change->head_ref)
        return false;
    if (git_reference_name_to_id(&tip, repo, change->head_ref) < 0)
        return !oid_is_set(change->head.to);
    if (!str_equal(change->what, "land"))
        return oid_same(tip, change->head.to);
    AUTO_OIDS struct oids missing = {0};
    struct error ignored;
    return user_git_commits(repo, change->head.to, &(struct oids){&tip, 1}, &missing, &ignored) == 0 &&
           !missing.count;
}

/* git leaves a lock file when the power fails. One that is as old as the journal is from the git that weir
 * ran. */
static void remove_stale_locks(const struct task *task, const struct doc *record, const struct change *change)
{
    AUTO_FREE char *epoch = disk_epoch(task->place.project_dir),
                   *journal = path_join(task->place.project_dir, WORK_CHECKOUT_JOURNAL_FILE);
    AUTO_STRINGS struct strings locks = {0};
    struct stat written, status;
    if (str_equal(epoch, doc_string(record, "epoch", epoch)) || stat(journal, &written) < 0)
        return;
    strings_addf(&locks, "%sindex.lock", git_repository_path(task->repo));
    strings_addf(&locks, "%sHEAD.lock", git_repository_path(task->repo));
    if (change->head_ref)
        strings_addf(&locks, "%s%s.lock", git_repository_commondir(task->repo), change->head_ref);
    for (size_t i = 0; i < locks.count; i++)
        if (stat(locks.items[i], &status) == 0 &&
            labs(status.st_mtime - written.st_mtime) <= LOCK_AGE_SECONDS)
            unlink(locks.items[i]);
}

int journal_recover_checkout(struct task *task, struct error *err)
{
    AUTO_DOC struct doc *record = work_record_load(task->place.project_dir, WORK_CHECKOUT_JOURNAL_FILE, err);
    if (!record)
        return err->code == ENOENT ? 0 : -1;
    struct change change = change_read(record);
    remove_stale_locks(task, record, &change);
    AUTO_TASK struct task owner = task_new(task->socket, recorded_place(task, record));
    owner.project_lock = fcntl(task->project_lock, F_DUPFD_CLOEXEC, 0);
    if (task_lock_session(&owner, err) < 0 && (err->code != NO_FILES || undo_open_store(&owner, err) < 0))
        return -1;
    if (!doc_bool(record, "made") && !head_has_moved(owner.repo, &change)) {
        if (take_back_checkout(&owner, &change, err) < 0)
            return -1;
        task->recovered_land = str_equal(change.what, "land");
        task_note(task, "an interrupted %s of '%s' was taken back", change.what, owner.place.name);
        return 0;
    }
    task_note(task, "an interrupted %s of '%s' was finished", change.what, owner.place.name);
    return settle_checkout(&owner, record, err);
}

/* A change to a session's files counts as made once the session's state is saved. */

static int take_back_session(struct task *task, const struct change *change, struct error *err)
{
    AUTO_FD int root = task_open_files(task, err);
    const struct files files = {task->repo, root, DURABLE_ACROSS_KILL};
    if (take_back_files(task, &files, change->files, err) < 0)
        return error_wrap(err, "taking back an unfinished %s", change->what);
    AUTO_FREE char *path = task_path(task, WORK_GIT_FOLDER, (size_t)0);
    AUTO_FD int git_dir = moves(change->head) ? dir_open(AT_FDCWD, path, err) : -1;
    AUTO_AGENT_REFS struct agent_refs refs = {0};
    agent_refs_load(git_dir, &(struct tips){0}, &refs);
    /* If the agent has committed since, its HEAD stays. */
    if (git_dir >= 0 && (oid_same(refs.head, change->head.to) || oid_same(refs.head, change->head.from)) &&
        private_git_move_head(task, change->head_ref, change->head.from, err) < 0)
        return -1;
    return record_remove(task->place.session_dir, WORK_JOURNAL_FILE, err);
}

static int settle_session(struct task *task, const struct change *change, struct error *err)
{
    struct work_state *state = &task->state;
    state->merge_base = change->after;
    state->tree = change->files.to;
    state->origins[0].head = change->head.to;
    if (session_recount(task, err) < 0 ||
        checkpoint_add(task, state->tree, change->head.to, change->what, err) < 0)
        return -1;
    state->changes++;
    if (change->token)
        str_replace(&state->far.token, change->token);
    branch_follow(task);
    return task_save(task, err);
}

/* While its machine has nothing newer, the state here is all that there is to change. */
static int change_far_session(struct task *task, const struct change *change, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    if (deltas_between(task->repo, change->files.from, change->files.to, &deltas, err) < 0)
        return -1;
    task->outcome.files = (int64_t)deltas.count;
    if (task->options.dry)
        return task_would_do(task);
    if (task->state.far.away)
        return far_move(task, change, err);
    return settle_session(task, change, err) < 0 ? -1 : 1;
}

int journal_change_session(struct task *task, const struct change *change, struct error *err)
{
    if (task->place.machine)
        return change_far_session(task, change, err);
    AUTO_FD int root = task_open_files(task, err);
    const struct files files = {task->repo, root, DURABLE_ACROSS_KILL};
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_DOC struct doc *record = change_record(task, change);
    doc_set_int(record, "changes", task->state.changes);
    if (owners_take_back(task, change->files.from, change->files.to, err) < 0)
        return -1;
    int clear = plan(task, &files, change->files, &deltas, err);
    if (clear <= 0 || task->options.dry)
        return clear <= 0 ? clear : task_would_do(task);
    see_it_through();
    if (store_secure(&task->store, change->files.from, change->files.to, err) < 0 ||
        task_save(task, err) < 0 ||
        work_record_save(task->place.session_dir, WORK_JOURNAL_FILE, record, DURABLE_ACROSS_POWER_LOSS, err) <
            0)
        return -1;
    if (files_apply(&files, &deltas, err) < 0 ||
        (moves(change->head) && private_git_move_head(task, change->head_ref, change->head.to, err) < 0) ||
        settle_session(task, change, err) < 0) {
        struct error second;
        if (take_back_session(task, change, &second) == 0)
            return error_wrap(err, "nothing changed");
        return error_wrap(err, "the %s is half done, and the next command will take it back", change->what);
    }
    return record_remove(task->place.session_dir, WORK_JOURNAL_FILE, err) < 0 ? -1 : 1;
}

int journal_recover_session(struct task *task, struct error *err)
{
    AUTO_DOC struct doc *record = work_record_load(task->place.session_dir, WORK_JOURNAL_FILE, err);
    if (!record)
        return err->code == ENOENT ? 0 : -1;
    if (doc_int(record, "changes", 0) != task->state.changes)
        return record_remove(task->place.session_dir, WORK_JOURNAL_FILE, err);
    struct change change = change_read(record);
    if (take_back_session(task, &change, err) < 0)
        return -1;
    task_note(task, "an interrupted %s of '%s' was taken back", change.what, task->place.name);
    return 0;
}
