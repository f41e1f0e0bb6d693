/* Changing a session's files: bringing in the checkout's work, going back, and discarding. */
#include "journal.h"

#include "far.h"
#include "replay.h"
#include "selection.h"

struct change change_of(const struct task *task, const char *what)
{
    const struct work_state *state = &task->state;
    git_oid head = work_state_head(state);
    return (struct change){what,
                           {state->tree, state->tree},
                           {head, head},
                           .head_ref = task->head_ref,
                           .before = state->merge_base,
                           .after = state->merge_base};
}

/* The checkpoint that holds the session as it was before this request. */
static long long way_back(const struct task *task)
{
    return task->state.last_checkpoint;
}

int check_agent_idle(const struct task *task, struct error *err)
{
    static const char *const signs[] = {"MERGE_HEAD", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD"};
    for (size_t i = 0; i < ARRAY_LENGTH(signs); i++) {
        AUTO_FREE char *path = task_path(task, WORK_GIT_FOLDER "/%s", (size_t)0, signs[i]);
        if (path_exists(AT_FDCWD, path))
            return error_set(err, "a merge or a rebase is under way in '%s'; let it finish first",
                             task->place.name);
    }
    return 0;
}

/* The files have merged, so a conflict between single commits is settled by a later one, or by the files. */
static int plan_sync(struct task *task, struct change *change, struct leavings *leavings, struct error *err)
{
    const struct work_state *state = &task->state;
    bool markers = task->options.markers;
    git_oid head = user_repo_head(task->repo);
    AUTO_MERGED struct merged merged = {0};
    AUTO_REPLAY struct replay replay = {task, state->merge_base, head, CONFLICT_GOES_TO_THEIRS,
                                        .stays_inside = true};
    struct merge merge = {state->merge_base.base, state->tree,
                          .on_conflict = markers ? CONFLICT_IS_MARKED : CONFLICT_STOPS, task->place.name,
                          "checkout"};
    if (checkout_for_sync(task, CHECKOUT_TO_ENTER, &merge.theirs, leavings, err) < 0 ||
        merge_trees(task->repo, &merge, &merged, err) < 0)
        return -1;
    if (merged.conflicts.count)
        return task_conflict(task, &merged.conflicts,
                             markers
                                 ? "both sides changed these, and markers cannot show how; discard one side"
                                 : "both sides changed these",
                             "`weir sync --markers` leaves the conflicts for the agent to resolve");
    if (replay_run(&replay, err) < 0)
        return -1;
    if (replay.conflicts.count)
        task_note(task, "its commits do not fit on yours, so their changes are now uncommitted");
    strings_copy(&task->outcome.paths, &merged.resolved);
    change->files.to = merged.tree;
    change->head.to = replay.conflicts.count ? head : replay.tip;
    change->after = merge_base_at(merge.theirs, head);
    return 1;
}

struct bringing {
    const struct change *change;
    const struct leavings *leavings;
    const char *old_excludes;
    bool hides_others, same_files;
};

/* Both return as journal_change_session() does, and count the ignored files that they have brought. */
static int bring(struct task *task, const struct bringing *bringing, int *copied, struct error *err)
{
    const struct change *change = bringing->change;
    int go = private_git_update(task, bringing->old_excludes, err) < 0 ? -1 : 1;
    if (go > 0 && !bringing->same_files)
        go = journal_change_session(task, change, err);
    if (go <= 0)
        return go;
    if (bringing->hides_others && oid_same(change->head.from, change->head.to) &&
        private_git_move_head(task, task->head_ref, change->head.to, err) < 0)
        return -1;
    filters_tabulate(task, change->after.user_head, change->after.base);
    return (*copied = copy_ignored_refresh(task, bringing->leavings, err)) < 0 ? -1 : 1;
}

static int bring_far(struct task *task, const struct change *change, const struct leavings *leavings,
                     int *copied, struct error *err)
{
    if (copy_ignored_choose(task, leavings, err) < 0 || (*copied = far_take_copies(task, err)) < 0 ||
        task_pin(task,
                 &(struct oids){(git_oid[]){change->after.user_head}, oid_is_set(change->after.user_head)},
                 err) < 0)
        return -1;
    return journal_change_session(task, change, err);
}

int task_sync(struct task *task, struct error *err)
{
    const char *name = task->place.name;
    if (task_lock_all(task, err) < 0)
        return -1;
    if (task->state.in_place)
        return task_result(task, WORK_NOTHING, "'%s' is trusted, so it works in the checkout itself", name);
    if (user_repo_check_idle(task->repo, err) < 0 || check_agent_idle(task, err) < 0 ||
        session_snapshot(task, "before sync", SNAPSHOT_EVERYTHING, err) < 0)
        return -1;
    struct work_state *state = &task->state;
    struct change change = change_of(task, "sync");
    AUTO_FREE char *old_excludes = str_copy(state->excludes), *old_hide = strings_join(&state->hide, "\n");
    AUTO_LEAVINGS struct leavings leavings = {0};
    int go = session_adopt_rules(task, err) < 0 ? -1 : plan_sync(task, &change, &leavings, err);
    AUTO_FREE char *hide = strings_join(&state->hide, "\n");
    if (go > 0 && task->options.dry)
        return journal_change_session(task, &change, err);
    if (go <= 0)
        return go;
    bool same = oid_same(change.after.base, change.before.base) &&
                oid_same(change.after.base_head, change.before.base_head);
    int copied = 0;
    go = task->place.machine
             ? bring_far(task, &change, &leavings, &copied, err)
             : bring(task,
                     &(struct bringing){&change, &leavings, old_excludes, !str_equal(old_hide, hide), same},
                     &copied, err);
    if (go <= 0)
        return go;
    session_follow_checkout(task);
    if (task_save(task, err) < 0)
        return -1;
    task->outcome.files += copied;
    if (same && !copied)
        return task_result(task, WORK_NOTHING, "'%s' has all that the checkout has", name);
    task_event(task, MESSAGE(event_sync, oid_text(change.after.user_head)));
    int64_t files = task->outcome.files;
    return task_result(task, WORK_DONE, "brought %lld changed file%s into '%s'%s", (long long)files,
                       plural(files), name,
                       task->outcome.paths.count ? ", with conflicts for the agent to resolve" : "");
}

static int find_checkpoint(const struct task *task, int64_t n, struct checkpoint *out, struct error *err)
{
    /* With several workspaces, the number may be another's. */
    for (size_t i = task->state.checkpoint_count; i-- > 0;) {
        *out = task->state.checkpoints[i];
        if (out->n == n || (task->place.workspace_count && (out->n < n || !i)))
            return 0;
    }
    return error_set(err, "'%s' has no checkpoint %lld; `weir checkpoints %s` lists them", task->place.name,
                     (long long)n, task->place.name);
}

int task_rewind(struct task *task, struct error *err)
{
    const char *name = task->place.name;
    struct checkpoint wanted;
    if (task_lock_all(task, err) < 0 || find_checkpoint(task, task->options.checkpoint, &wanted, err) < 0 ||
        session_snapshot(task, "before rewind", SNAPSHOT_EVERYTHING, err) < 0)
        return -1;
    long long back = way_back(task);
    struct change change = change_of(task, "rewind");
    change.files.to = wanted.tree;
    change.after = wanted.merge_base;
    if (wanted.of_commit &&
        tree_as_checked_out(task->repo, wanted.merge_base.base, wanted.tree, &change.files.to, err) < 0)
        return -1;
    if (!task->state.in_place)
        change.head.to = wanted.head;
    int go = journal_change_session(task, &change, err);
    if (go <= 0)
        return go;
    AUTO_FREE char *tree = task_path(task, WORK_TREE_FOLDER);
    if (!task->state.in_place && !task->place.machine && copy_ignored(task, tree, err) < 0)
        task_note(task, "%s", err->message);
    if (!oid_same(change.head.to, wanted.head))
        task_note(task, "only the files went back; HEAD was then at %.12s", oid_text(wanted.head).hex);
    task_event(task, MESSAGE(event_rewind, wanted.n));
    if (back == wanted.n)
        return task_result(task, WORK_DONE, "'%s' was as at checkpoint %lld already", name, back);
    return task_result(task, WORK_DONE,
                       "'%s' is as at checkpoint %lld; `weir rewind %s %lld` goes forward again", name,
                       (long long)wanted.n, name, back);
}

int task_discard(struct task *task, struct error *err)
{
    if (task_lock_all(task, err) < 0 ||
        session_snapshot(task, "before discard", SNAPSHOT_EVERYTHING, err) < 0)
        return -1;
    long long back = way_back(task);
    struct change change = change_of(task, "discard");
    if (selection_apply(task, SELECTED_OFF_SESSION, &change.files.to, err) < 0)
        return -1;
    if (oid_same(change.files.from, change.files.to))
        return task_result(task, WORK_NOTHING, "'%s' has no changes to discard", task->place.name);
    int go = journal_change_session(task, &change, err);
    if (go <= 0)
        return go;
    int64_t files = task->outcome.files;
    task_event(task, MESSAGE(event_discard, files));
    return task_result(task, WORK_DONE, "discarded changes in %lld file%s; checkpoint %lld still has them",
                       (long long)files, plural(files), back);
}
