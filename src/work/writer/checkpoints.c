#include "task.h"
#include "weir/work/workspaces.h"

#include <stdlib.h>
#include <string.h>

static bool merge_base_same(const struct merge_base *a, const struct merge_base *b)
{
    return oid_same(a->base, b->base) && oid_same(a->base_head, b->base_head) &&
           oid_same(a->user_head, b->user_head) && oid_same(a->carried, b->carried) &&
           oid_same(a->carried_head, b->carried_head);
}

/* An older checkpoint of plain edits is kept only if the gap to the one before it is at least an eighth of
 * its age. */
enum { RECENT_CHECKPOINTS = 30, AGE_PER_GAP = 8, MAX_CHECKPOINTS = 500 };

void checkpoints_thin(struct work_state *state, int64_t now)
{
    size_t count = state->checkpoint_count;
    size_t excess = count > MAX_CHECKPOINTS ? count - MAX_CHECKPOINTS : 0;
    size_t kept = count ? 1 : 0;
    for (size_t i = 1; i < count; i++) {
        struct checkpoint *each = &state->checkpoints[i];
        bool crowded = i + RECENT_CHECKPOINTS < count && str_equal(each->why, "edits") &&
                       each->time - state->checkpoints[kept - 1].time < (now - each->time) / AGE_PER_GAP;
        if (crowded || i <= excess)
            free(each->why);
        else
            state->checkpoints[kept++] = *each;
    }
    state->checkpoint_count = kept;
}

/* A session's workspaces share one count, and all start at 1. */
static int64_t next_number(const struct task *task)
{
    const struct work_place *place = &task->place;
    AUTO_FREE char *first = task_path(task, place->workspace ? "../.." : ".");
    int64_t last = task->state.last_checkpoint;
    for (size_t i = 0; i < place->workspace_count; i++) {
        AUTO_FREE char *folder = i ? workspace_folder(first, i) : str_copy(first);
        AUTO_DOC struct doc *state =
            i == place->workspace ? NULL : work_record_load(folder, WORK_STATE_FILE, &(struct error){0});
        int64_t theirs = doc_int(state, "last_checkpoint", 0);
        last = theirs > last && theirs > 1 ? theirs : last;
    }
    return last + 1;
}

int checkpoint_add(struct task *task, git_oid tree, git_oid head, const char *why, struct error *err)
{
    struct work_state *state = &task->state;
    struct checkpoint *last =
        state->checkpoint_count ? &state->checkpoints[state->checkpoint_count - 1] : NULL;
    bool protective = str_starts_with(why, "before");
    if (last && !(protective && last->of_commit) && oid_same(last->tree, tree) &&
        oid_same(last->head, head) &&
        (!protective || merge_base_same(&last->merge_base, &state->merge_base))) {
        if (protective && str_equal(last->why, "edits"))
            str_replace(&last->why, why);
        return 0;
    }
    AUTO_DELTAS struct deltas deltas = {0};
    struct checkpoint added = {next_number(task), clock_unix_ms(), .tree = tree, .head = head,
                               .merge_base = state->merge_base};
    AUTO_FREE char *message = str_format("Checkpoint %lld of %s", (long long)added.n, task->place.name);
    if (deltas_between(task->repo, state->merge_base.base, tree, &deltas, err) < 0 ||
        commit_store(task->repo, tree, &(struct oids){&head, 1}, message, &added.commit, err) < 0)
        return -1;
    added.files = (int64_t)deltas.count;
    added.why = str_copy(why);
    *ARRAY_PUSH(state->checkpoints, state->checkpoint_count) = added;
    state->last_checkpoint = added.n;
    checkpoints_thin(state, added.time);
    return 1;
}
