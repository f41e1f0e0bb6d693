/* Landing a session's work in the checkout.
 *
 * A land moves three things: the files, HEAD and the index. Say that the session started at commit A, while
 * the user had an uncommitted edit u. The agent committed c and then edited d. Meanwhile the user committed
 * B.
 *
 *                          before         after
 *     checkout's files     A+B+u          A+B+u+c+d      merged with the session's, from the base A+u
 *     checkout's HEAD      A - B          A - B - c'     c replayed on B, without u (replay.h)
 *     checkout's index     B + staged     c' + staged
 *     session's files      A+u+c+d        the same
 *     session's base       A+u            A+u+c+d        so that the next land takes only what is newer
 *
 * So u and d are uncommitted afterwards, as they were before. The plan_ steps work all of that out in
 * objects, and the check_ steps may still refuse it. Only then does the journal change the checkout. An undo
 * is the same three moves the other way, merged with whatever the user has done since. */
#include "land.h"

#include <stdlib.h>
#include <string.h>

#include "selection.h"
#include "weir/store.h"

static int check_staged(struct task *task, const struct change *change, const struct strings *paths,
                        struct error *err)
{
    AUTO_STRINGS struct strings only_staged = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        struct leaf file;
        if (leaf_as_stored(task->repo, path, tree_leaf(task->repo, change->files.from, path), &file, err) < 0)
            return -1;
        if (!leaf_same(file, tree_leaf(task->repo, change->index.from, path)))
            strings_add(&only_staged, path);
    }
    return only_staged.count
               ? task_conflict(task, &only_staged,
                               "what is staged here conflicts with the commits; commit or unstage it", NULL)
               : 1;
}

/* Keeps what the user has staged on top of the new HEAD. */
int land_plan_index(struct task *task, struct change *change, struct error *err)
{
    if (oid_same(change->head.from, change->head.to))
        return 1;
    AUTO_MERGED struct merged merged = {0};
    struct merge merge = {.on_conflict = CONFLICT_GOES_TO_THEIRS};
    const struct git_command read = {GIT_ARGUMENTS("write-tree"), .lock = &task->project_lock};
    if (user_git_id(task->repo, read, &merge.ours, err) < 0 ||
        commit_tree_id(task->repo, change->head.from, &merge.ancestor, err) < 0 ||
        commit_tree_id(task->repo, change->head.to, &merge.theirs, err) < 0 ||
        merge_trees(task->repo, &merge, &merged, err) < 0)
        return -1;
    if (merged.conflicts.count)
        return task_conflict(task, &merged.conflicts,
                             "what is staged here is in the way; commit or unstage it", NULL);
    change->index = (struct move){merge.ours, merged.tree};
    return check_staged(task, change, &merged.resolved, err);
}

/* A commit may add a path that the session's files lack. If the user has an ignored file there, git would
 * track it from then on: sessions would get it, and a reset would overwrite it. */
static int check_newly_tracked(struct task *task, const struct change *change, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_STRINGS struct strings in_the_way = {0};
    if (deltas_between(task->repo, change->index.from, change->index.to, &deltas, err) < 0)
        return -1;
    for (size_t i = 0; i < deltas.count && in_the_way.count < WORK_LISTED_PATHS; i++) {
        const struct delta *delta = &deltas.items[i];
        AUTO_FREE char *file = path_join(task->place.checkout, delta->path);
        if (!delta->from.mode && delta->to.mode != GIT_FILEMODE_COMMIT && path_exists(AT_FDCWD, file) &&
            !tree_has(task->repo, change->files.from, delta->path) &&
            !tree_has(task->repo, change->files.to, delta->path))
            strings_add(&in_the_way, delta->path);
    }
    return in_the_way.count ? task_conflict(task, &in_the_way,
                                            "its commits would make git track these ignored files of yours",
                                            "`weir land --squash` leaves them out")
                            : 1;
}

static int plan_files(struct task *task, struct change *change, struct error *err)
{
    const struct work_state *state = &task->state;
    AUTO_MERGED struct merged merged = {0};
    bool markers = task->options.markers;
    if (selection_apply(task, SELECTED_ONTO_BASE, &change->after.base, err) < 0 ||
        checkout_snapshot(task, CHECKOUT_TO_CHANGE, &change->files.from, NULL, err) < 0)
        return -1;
    const struct merge merge = {state->merge_base.base,
                                change->files.from,
                                change->after.base,
                                markers ? CONFLICT_IS_MARKED : CONFLICT_STOPS,
                                "checkout",
                                task->place.name};
    if (merge_trees(task->repo, &merge, &merged, err) < 0)
        return -1;
    if (merged.conflicts.count)
        return task_conflict(
            task, &merged.conflicts,
            markers ? "both sides changed these, and markers cannot show how; move yours away first"
                    : "both sides changed these",
            "`weir land --markers` leaves the conflicts for you to resolve, and `weir sync --markers` for "
            "the agent");
    strings_copy(&task->outcome.paths, &merged.resolved);
    change->files.to = merged.tree;
    return 1;
}

static int plan_commits(struct task *task, struct change *change, struct replay *replay, struct error *err)
{
    git_oid head = task->offered.head;
    bool marked = task->outcome.paths.count;
    if (selection_given(task))
        return 1;
    if (!marked && replay_run(replay, err) < 0)
        return -1;
    if (replay->conflicts.count && !task->options.markers)
        return task_conflict(task, &replay->conflicts, "its commits conflict with yours in these",
                             "`weir land --markers` lands the files without the commits");
    /* With conflicts, only the files land. The commits count as landed too, or a later land would replay them
     * over the user's resolution. */
    if (marked || replay->conflicts.count) {
        if (task->state.commits)
            task_note(task, "its commits land uncommitted, and stay on %s", task->state.branch);
        oids_release(&replay->made);
        change->after.base_head = head;
        return 1;
    }
    for (size_t i = 0; i < replay->mixed.count; i++)
        task_note(task, "the agent changed your uncommitted lines in %s, so they are in its commits",
                  replay->mixed.items[i]);
    change->head.to = replay->tip;
    if (replay->uncommitted == ALL_IN_ONE_COMMIT)
        change->after = merge_base_at(change->after.base, head);
    if (task->state.commits || replay->made.count)
        change->after.base_head = head;
    change->after.user_head = replay->made.count ? replay->tip : change->before.user_head;
    return 1;
}

int land_report(struct task *task, struct move trees, git_oid head, const struct oids *commits,
                const char *branch)
{
    /* A renamed file counts once, as in a diff. */
    AUTO_GIT(diff) *diff = NULL;
    if (changes_find(task->repo, trees.from, trees.to, GIT_DIFF_INCLUDE_TYPECHANGE, NULL, &diff,
                     &(struct error){0}) == 0)
        task->outcome.files = (int64_t)git_diff_num_deltas(diff);
    int64_t files = task->outcome.files;
    size_t marked = task->outcome.paths.count;
    const struct work_ids ids = oids_text(commits);
    task_event(task, MESSAGE(event_land, oid_text(trees.to), ids, oid_text(head), files, branch));
    free(ids.items);
    task->outcome.commits = (int64_t)commits->count;
    AUTO_BUFFER struct buffer text = {0};
    buffer_addf(&text, "landed %lld file%s", (long long)files, plural(files));
    if (commits->count)
        buffer_addf(&text, " and %zu commit%s", commits->count, plural((int64_t)commits->count));
    buffer_addf(&text, " from '%s'", task->place.name);
    const char *current = str_after(task->state.followed ?: "", "refs/heads/");
    if (branch || (current && !project_is_plain_folder(task)))
        buffer_addf(&text, " on the branch %s", branch ?: current);
    if (marked)
        buffer_addf(&text, ", with conflicts to resolve in %zu", marked);
    if (task->place.memory)
        return task_result(task, WORK_DONE, "%s", text.data);
    return task_result(task, WORK_DONE, "%s; `weir undo%s%s` takes it back", text.data,
                       branch ? " --branch " : "", branch ?: "");
}

static int land_in_checkout(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    git_oid head = user_repo_head(task->repo);
    AUTO_FREE char *head_ref = user_repo_head_ref(task->repo);
    struct change change = {"land",
                            .head = {head, head},
                            .head_ref = head_ref,
                            .before = state->merge_base,
                            .after = state->merge_base,
                            .tree = task->offered.tree,
                            .commit = task->offered.head};
    AUTO_REPLAY struct replay replay = {task,
                                        state->merge_base,
                                        head,
                                        CONFLICT_STOPS,
                                        task->options.dry ? SIGN_NOT : SIGN_IF_POSSIBLE,
                                        task->options.squash ? ALL_IN_ONE_COMMIT : UNCOMMITTED_STAYS,
                                        task->options.message};
    int go = user_repo_check_idle(task->repo, err) < 0 ? -1 : plan_files(task, &change, err);
    if (go > 0)
        go = plan_commits(task, &change, &replay, err);
    if (go > 0 && oid_same(change.files.from, change.files.to) && oid_same(head, change.head.to)) {
        state->merge_base = change.after;
        if (!task->options.dry && (session_recount(task, err) < 0 || task_save(task, err) < 0))
            return -1;
        return task_result(task, WORK_NOTHING, "'%s' has nothing new to land", task->place.name);
    }
    if (go > 0)
        go = land_plan_index(task, &change, err);
    if (go > 0)
        go = check_newly_tracked(task, &change, err);
    if (go > 0)
        go = land_check_flags(task, change.files, change.head, &replay, err);
    if (go > 0)
        session_follow_checkout(task);
    if (go > 0)
        go = journal_change_checkout(task, &change, err);
    return go > 0 ? land_report(task, change.files, change.head.to, &replay.made, NULL) : go;
}

bool project_is_plain_folder(const struct task *task)
{
    return str_ends_with(git_repository_commondir(task->repo), "/" PROJECT_REPOSITORY "/");
}

int task_land(struct task *task, struct error *err)
{
    const char *branch = task->options.branch;
    if (task_lock_all(task, err) < 0 || session_adopt_links(task, err) < 0)
        return -1;
    if (task->state.in_place)
        return task_result(task, WORK_NOTHING, "'%s' is trusted, so its work is in the checkout already",
                           task->place.name);
    if (selection_given(task) && (branch || task->options.squash))
        return error_set(err, "selected files land uncommitted, so not with --squash or --branch");
    const char *message = task->options.message;
    if (message && (!message[strspn(message, " \t\n")] || strlen(message) > WORK_MAX_MESSAGE_BYTES))
        return error_set(err, "a commit's message may not be blank, or longer than %s",
                         size_label(WORK_MAX_MESSAGE_BYTES).text);
    if (session_snapshot(task, "edits", SNAPSHOT_EVERYTHING, err) < 0 || land_offer_shown(task, err) < 0)
        return -1;
    for (size_t i = 0; i < task->state.omissions.count; i++)
        task_note(task, "%s", task->state.omissions.items[i]);
    for (size_t i = 0; i < task->state.stranded.count; i++)
        task_note(task, "its %s does not land; `weir checkpoints %s` lists it, to rewind to",
                  task->state.stranded.items[i], task->place.name);
    return branch ? land_on_branch(task, branch, err) : land_in_checkout(task, err);
}
