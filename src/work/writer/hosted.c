/* The files of a session that runs here for another machine: making and moving them as it says, and packing
 * their work for it. */
#include "far.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "apply.h"

static void shipment_release(struct shipment *shipment)
{
    RELEASE(shipment, shipment);
}

#define AUTO_SHIPMENT AUTO(shipment_release)

/* Takes its files into the store, and its rules into the task. */
static int unpack(struct task *task, struct shipment *out, struct error *err)
{
    AUTO_FREE char *folder = hosted_arrival_path(task, ""), *path = hosted_arrival_path(task, ARRIVED_PACK);
    AUTO_DOC struct doc *record = work_record_load(folder, ARRIVED_SHIPMENT, err);
    AUTO_FD int pack = open(path, O_RDONLY | O_CLOEXEC);
    if (!record || DECODE(shipment, record, out, err) < 0)
        return error_coded(err, 0, "nothing has arrived for '%s'; try again", task->place.name);
    if (!pack_is_empty(pack) && store_add_pack(&task->store, task->repo, pack, false, err) < 0)
        return -1;
    task->rules.hide = out->hide;
    task->rules.store_limit = task->rules.store_limit ?: task->state.store_limit;
    if (out->last_checkpoint > task->state.last_checkpoint)
        task->state.last_checkpoint = out->last_checkpoint;
    return tree_remove(AT_FDCWD, folder, err);
}

static struct merge_base merge_base_of(const struct shipment *shipment)
{
    return (struct merge_base){oid_parse(shipment->base.hex), oid_parse(shipment->base_head.hex),
                               oid_parse(shipment->user_head.hex)};
}

/* What the agent has put in the way stays. */
static int lay_down(struct task *task, int root, git_oid from, git_oid to, struct error *err)
{
    const struct files files = {task->repo, root, DURABLE_ACROSS_KILL};
    AUTO_DELTAS struct deltas all = {0}, clear = {0};
    AUTO_STRINGS struct strings in_the_way = {0};
    if (root < 0 || deltas_between(task->repo, from, to, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++) {
        files_check(&files, &(struct deltas){&all.items[i], 1}, &in_the_way);
        if (!in_the_way.count)
            deltas_add(&clear, all.items[i].path, all.items[i].from, all.items[i].to);
        else if (oid_is_set(from))
            task_note(task, "%s stays as it is inside, where it has been changed too", all.items[i].path);
        strings_release(&in_the_way);
    }
    return files_apply(&files, &clear, err);
}

static int lay_down_setup(struct task *task, git_oid tree, struct error *err)
{
    AUTO_FREE char *home = task_path(task, "home"),
                   *setups = path_join(task->place.project_dir, WORK_SETUPS_FOLDER);
    AUTO_GIT(odb) *all = NULL;
    if (!oid_is_set(tree))
        return 0;
    if (git_repository_odb(&all, task->repo) < 0 || git_odb_add_disk_alternate(all, setups) < 0)
        return error_git(err, "cannot open %s", setups);
    AUTO_FD int root = dir_make(AT_FDCWD, home, 0700, err) < 0 ? -1 : dir_open(AT_FDCWD, home, err);
    return lay_down(task, root, NO_OID, tree, err);
}

/* The set-up comes after the last save, so that no saved snapshot can borrow from its objects. */
static int furnish(struct task *task, const struct shipment *shipment, struct error *err)
{
    struct far_state *far = &task->state.far;
    AUTO_FD int root = task_open_files(task, err);
    git_oid copies = oid_parse(shipment->copies.hex);
    if (lay_down(task, root, far->copies, copies, err) < 0 ||
        store_secure(&task->store, far->copies, copies, err) < 0)
        return -1;
    far->copies = copies;
    str_replace(&far->token, shipment->token);
    return task_save(task, err) < 0 ? -1 : lay_down_setup(task, oid_parse(shipment->setup.hex), err);
}

int hosted_create(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_SHIPMENT struct shipment shipment = {0};
    AUTO_STRINGS struct strings empty = {0};
    AUTO_FREE char *cache = task_path(task, WORK_CACHE_FOLDER);
    state->epoch = disk_epoch(task->place.session_dir);
    task->rules.bare = true;
    if (dir_make(AT_FDCWD, cache, 0700, err) < 0 || task_open_store(task, err) < 0 ||
        unpack(task, &shipment, err) < 0 || session_adopt_rules(task, err) < 0 ||
        origins_find(task, NO_OID, &empty, err) < 0)
        return -1;
    git_oid head = oid_parse(shipment.to.head.hex);
    AUTO_FREE char *head_ref = str_format("refs/heads/%s", shipment.branch);
    state->merge_base = merge_base_of(&shipment);
    state->origins[0].head = state->merge_base.user_head;
    state->tree = oid_parse(shipment.to.tree.hex);
    state->branch = str_copy(shipment.branch);
    state->name = str_copy(task->place.name);
    if (work_state_save(task->place.session_dir, state, DURABLE_ACROSS_KILL, err) < 0)
        return -1;
    fd_close(&task->project_lock);
    if (files_make(task, false, &empty, err) < 0 || task_publish_commit(task, head, err) < 0 ||
        (oid_is_set(head) && private_git_move_head(task, head_ref, head, err) < 0))
        return -1;
    strings_copy(&state->copied, &shipment.copied);
    state->origins[0].head = head;
    state->ready = true;
    state->last_checkpoint--;
    if (session_recount(task, err) < 0 || checkpoint_add(task, state->tree, head, "start", err) < 0)
        return -1;
    return furnish(task, &shipment, err);
}

/* Returns as journal_change_session() does. */
static int move(struct task *task, const struct shipment *shipment, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_FREE char *why = str_format("before %s", shipment->what), *old_excludes = str_copy(state->excludes);
    bool is_sync = str_equal(shipment->what, "sync");
    if ((is_sync && check_agent_idle(task, err) < 0) ||
        session_snapshot(task, *shipment->from.tree.hex ? why : "edits", SNAPSHOT_EVERYTHING, err) < 0)
        return -1;
    struct change change = change_of(task, shipment->what);
    if (*shipment->from.tree.hex && (!oid_same(change.files.from, oid_parse(shipment->from.tree.hex)) ||
                                     !oid_same(change.head.from, oid_parse(shipment->from.head.hex))))
        return error_set(err, "'%s' has changed meanwhile; try again", task->place.name);
    change.files.to = oid_parse(shipment->to.tree.hex);
    change.head.to = oid_parse(shipment->to.head.hex);
    change.after = merge_base_of(shipment);
    change.token = shipment->token;
    strings_copy(&state->copied, &shipment->copied);
    if (session_adopt_rules(task, err) < 0 || private_git_update(task, old_excludes, err) < 0)
        return -1;
    return journal_change_session(task, &change, err);
}

int hosted_resume(struct task *task, struct error *err)
{
    AUTO_SHIPMENT struct shipment shipment = {0};
    int go = unpack(task, &shipment, err) < 0 ? -1 : shipment.keeps_files ? 1 : move(task, &shipment, err);
    if (go == 0)
        return error_set(
            err, "%s, an ignored file there, is in the way of what was synced or rewound; rewind that",
            task->outcome.paths.items[0]);
    return go < 0 ? -1 : furnish(task, &shipment, err);
}

int hosted_move(struct task *task, struct error *err)
{
    AUTO_SHIPMENT struct shipment shipment = {0};
    int go = unpack(task, &shipment, err) < 0 ? -1 : move(task, &shipment, err);
    if (go <= 0 || furnish(task, &shipment, err) < 0)
        return go ? -1 : 0;
    return task_result(task, WORK_DONE, "it has moved");
}

static void describe_work(const struct work_state *state, int64_t since, struct far_work *out,
                          struct roots *roots)
{
    out->position = (struct work_position){oid_text(state->tree), oid_text(work_state_head(state))};
    out->token = str_copy(state->far.token);
    strings_copy(&out->omissions, &state->omissions);
    oids_add(&roots->trees, state->tree);
    oids_add(&roots->commits, work_state_head(state));
    for (const struct tip *tip = state->kept.items; tip != state->kept.items + state->kept.count; tip++) {
        *ARRAY_PUSH(out->kept, out->kept_count) = (struct named_id){str_copy(tip->name), oid_text(tip->id)};
        oids_add(&roots->commits, tip->id);
    }
    for (size_t i = 0; i < state->checkpoint_count; i++) {
        const struct checkpoint *each = &state->checkpoints[i];
        if (each->n <= since)
            continue;
        *ARRAY_PUSH(out->checkpoints, out->checkpoint_count) =
            (struct far_checkpoint){each->n,
                                    each->time,
                                    {oid_text(each->tree), oid_text(each->head)},
                                    str_copy(each->why),
                                    each->of_commit};
        oids_add(&roots->trees, each->tree);
        oids_add(&roots->commits, each->head);
    }
}

int task_fetch(struct task *task, struct error *err)
{
    const struct fetch_wish *wish = &BODY(task->request, writer_fetch)->wish;
    struct work_state *state = &task->state;
    AUTO_ROOTS struct roots roots = {0};
    AUTO_OIDS struct oids known = {0};
    if (task_lock_session(task, err) < 0)
        return -1;
    if (wish->last_checkpoint > state->last_checkpoint)
        state->last_checkpoint = wish->last_checkpoint;
    if (!wish->as_saved && session_snapshot(task, "edits", SNAPSHOT_EVERYTHING, err) < 0)
        return error_coded(err, 0, "%s", err->message);
    describe_work(state, wish->since, &task->far_work, &roots);
    for (size_t i = 0; i < wish->held.count; i++)
        if (object_exists(task->repo, oid_parse(wish->held.items[i].hex)))
            oids_add(&known, oid_parse(wish->held.items[i].hex));
    oids_add(&known, state->merge_base.user_head);
    struct stat status;
    if ((task->attached = store_pack_to_send(&task->store, &roots, &known, err)) < 0 ||
        fstat(task->attached, &status) < 0)
        return error_coded(err, 0, "%s", err->message);
    task->far_work.pack_bytes = (uint64_t)status.st_size;
    return 0;
}
