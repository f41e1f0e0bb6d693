/* Bringing a session's work from its machine. Nothing that comes is believed: the pack must pass fsck, each
 * commit must be whole, and each snapshot have safe names. */
#include "far.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_KEPT = 200,
    MAX_CHECKPOINTS = 1000,
    MAX_OMISSIONS = 1000,
    WHY_MAX_BYTES = 200,
    MAX_PACK_FILES = 200
};

#define MAX_NUMBER ((int64_t)1 << 40)

int far_lock(struct task *task, struct error *err)
{
    AUTO_FREE char *path = task_path(task, WORK_FAR_LOCK_FILE);
    if (task->far_lock < 0)
        task->far_lock = file_lock(AT_FDCWD, path, true, err);
    return task->far_lock < 0 ? -1 : 0;
}

int far_open(const struct task *task, bool retries, struct machine *out, struct error *err)
{
    const struct work_place *place = &task->place;
    return machine_open(
        &(struct machine_place){place->machine, place->checkout, place->id, place->session_dir}, retries, out,
        err);
}

/* Returns the pack, which `reply` describes. */
static int download(const struct task *task, const struct work_state *state, enum fetch_need need,
                    struct message *reply, struct error *err)
{
    AUTO_MACHINE struct machine machine = {0};
    AUTO_OIDS struct oids held = {0};
    oids_add(&held, state->tree);
    oids_add(&held, work_state_head(state));
    for (size_t i = 0; i < state->kept.count; i++)
        oids_add(&held, state->kept.items[i].id);
    const struct work_ids ids = oids_text(&held);
    AUTO_FREE struct work_id *owned UNUSED = ids.items;
    const struct fetch_request request = {
        {.session = task->place.id}, {ids, state->far.fetched, state->last_checkpoint, need == FETCH_SAVED}};
    if (far_open(task, false, &machine, err) < 0 ||
        machine_call(&machine, MESSAGE_OF(host_fetch, &request), NULL, reply, err) < 0)
        return -1;
    uint64_t size = BODY(reply, host_fetch_reply)->pack_bytes;
    if (reply->fd_count != 1 || size > FAR_MAX_PACK_BYTES)
        return error_set(err, "%s has sent no pack, or one of more than %s", machine.name,
                         size_label(FAR_MAX_PACK_BYTES).text);
    AUTO_FD int pack = intake_open(task, err);
    return pack < 0 || machine_download(&machine, reply->fds[0], size, pack, err) < 0 ? -1 : fd_take(&pack);
}

static int check_work(struct task *task, const struct far_work *work, struct error *err)
{
    AUTO_OIDS struct oids commits = {0};
    git_oid known = task->state.tree;
    if (work->kept_count > MAX_KEPT || work->checkpoint_count > MAX_CHECKPOINTS ||
        work->omissions.count > MAX_OMISSIONS)
        return error_set(err, "it lists more than a session can have");
    for (size_t i = 0; i <= work->checkpoint_count; i++) {
        const struct work_position *position =
            i < work->checkpoint_count ? &work->checkpoints[i].position : &work->position;
        if (i < work->checkpoint_count && (work->checkpoints[i].n < 1 || work->checkpoints[i].n > MAX_NUMBER))
            return error_set(err, "a checkpoint has no proper number");
        if (snapshot_check(task, known, oid_parse(position->tree.hex), err) < 0)
            return -1;
        known = oid_parse(position->tree.hex);
        oids_add(&commits, oid_parse(position->head.hex));
    }
    for (size_t i = 0; i < work->kept_count; i++)
        oids_add(&commits, oid_parse(work->kept[i].id.hex));
    return commits.count ? intake_check_connected(task->repo, &commits, err) : 0;
}

/* It keeps the number that it has there, unless that is taken. */
static int take_checkpoint(struct task *task, const struct far_checkpoint *far, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_FREE char *why = str_format("%.*s", WHY_MAX_BYTES, far->why);
    int64_t last = state->last_checkpoint, now = clock_unix_ms();
    state->last_checkpoint = far->n > last ? far->n - 1 : last;
    state->far.fetched = far->n;
    int added =
        checkpoint_add(task, oid_parse(far->position.tree.hex), oid_parse(far->position.head.hex), why, err);
    if (added <= 0) {
        state->last_checkpoint = last;
        return added;
    }
    struct checkpoint *newest = &state->checkpoints[state->checkpoint_count - 1];
    newest->time = far->time > 0 && far->time < now ? far->time : now;
    newest->of_commit = far->of_commit;
    return 0;
}

static int take_work(struct task *task, const struct far_work *work, int pack, struct error *err)
{
    struct work_state *state = &task->state;
    bool confirmed = str_equal(work->token, state->far.token);
    if (state->far.starting && !confirmed)
        return 0; /* it has only what it had before that start */
    if ((!pack_is_empty(pack) && store_add_pack(&task->store, task->repo, pack, true, err) < 0) ||
        check_work(task, work, err) < 0)
        return error_wrap(err, "what %s has sent is refused", task->place.machine);
    if (state->far.moving && confirmed)
        state->merge_base = state->far.moved;
    state->far.moving &= !confirmed;
    state->far.starting = false;
    for (size_t i = 0; i < work->checkpoint_count; i++)
        if (take_checkpoint(task, &work->checkpoints[i], err) < 0)
            return -1;
    state->tree = oid_parse(work->position.tree.hex);
    if (*work->position.head.hex)
        state->origins[0].head = oid_parse(work->position.head.hex);
    tips_release(&state->kept);
    oids_release(&state->seen);
    for (size_t i = 0; i < work->kept_count; i++) {
        if (*work->kept[i].id.hex)
            tips_add(&state->kept, work->kept[i].name, oid_parse(work->kept[i].id.hex));
        oids_add(&state->seen, oid_parse(work->kept[i].id.hex));
    }
    strings_copy(&state->omissions, &work->omissions);
    return session_recount(task, err);
}

/* Each fetch adds a pack, and git slows down with their number. */
static int pack_if_many(struct task *task, struct error *err)
{
    AUTO_FREE char *packs = task_path(task, WORK_FOLDER "/" STORE_FLUSHED "/pack");
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, packs, &names, err);
    return names.count > MAX_PACK_FILES ? task_compact(task, err) : 0;
}

static int fetch(struct task *task, const struct work_state *before, enum fetch_need need, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    AUTO_FD int pack = download(task, before, need, &reply, err);
    bool has_none = pack < 0 && reply.kind == &any_error && (err->code == ENOENT || err->code == NO_FILES);
    if ((pack < 0 && !has_none) || task_lock_session(task, err) < 0 ||
        (!has_none && take_work(task, BODY(&reply, host_fetch_reply), pack, err) < 0))
        return -1;
    if (has_none && !before->far.starting)
        task_note(task, "%s no longer has the files of '%s'; what had come from there is kept",
                  task->place.machine, task->place.name);
    task->state.far.away = need != FETCH_LAST && (!has_none || before->far.starting);
    branch_follow(task);
    return task_save(task, err) < 0 ? -1 : pack_if_many(task, err);
}

int far_catch_up(struct task *task, enum fetch_need need, struct error *err)
{
    AUTO_WORK_STATE struct work_state before = {0};
    if (need == FETCH_NEVER || far_lock(task, err) < 0)
        return need == FETCH_NEVER ? 0 : -1;
    if (work_state_load(task->place.session_dir, &before, err) < 0 || !before.ready || !before.far.away)
        return 0;
    int result = fetch(task, &before, need, err);
    fd_close(&task->session_lock);
    if (result == 0 || need != FETCH_IF_POSSIBLE)
        return result;
    int64_t age_ms =
        before.checkpoint_count ? clock_unix_ms() - before.checkpoints[before.checkpoint_count - 1].time : 0;
    task_note(task, "this is '%s' as of checkpoint %lld, from %s ago, since %s", task->place.name,
              (long long)before.last_checkpoint, duration_label(age_ms / 1000).text, err->message);
    return 0;
}

int far_offer_work(struct task *task, const char *why, struct error *err)
{
    struct work_state *state = &task->state;
    const struct work_summary before = work_state_summary(state);
    task->offered.tree = state->tree;
    task->offered.head = work_state_head(state);
    task->first_id = work_state_review_id(state, state->tree, task->offered.head);
    int added =
        session_recount(task, err) < 0 ? -1 : checkpoint_add(task, state->tree, task->offered.head, why, err);
    const struct work_summary after = work_state_summary(state);
    return added < 0 ? -1 : added || !EQUAL(work_summary, &before, &after) ? task_save(task, err) : 0;
}
