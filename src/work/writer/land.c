/* Landing a session's work in the checkout or on a branch, and taking a land back.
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
#include "journal.h"

#include <errno.h>
#include <stdlib.h>

#include "replay.h"
#include "selection.h"
#include "weir/store.h"

/* The steps below return 1 to go on, or 0 once they have given a result. */

static int flag_changes(struct task *task, const struct run_flags *flags, struct move move,
                        struct strings *paths, struct buffer *digest, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    if (deltas_between(task->repo, move.from, move.to, &deltas, err) < 0)
        return -1;
    for (size_t i = 0; i < deltas.count; i++) {
        const struct delta *delta = &deltas.items[i];
        const char *why = run_flags_judge(flags, task->repo, move.to, delta);
        if (!why)
            continue;
        buffer_addf(digest, "%o %s %s", delta->to.mode, oid_text(delta->to.id).hex, delta->path);
        buffer_add_char(digest, '\0');
        if (paths->count >= WORK_LISTED_PATHS || strings_contain(paths, delta->path))
            continue;
        strings_add(paths, delta->path);
        *ARRAY_PUSH(task->outcome.flagged.items, task->outcome.flagged.count) = changes_describe(delta, why);
    }
    return 0;
}

/* The confirmation names the flagged content, so it lapses if the agent changes that meanwhile. */
static int check_flags(struct task *task, struct move files, struct move head, struct error *err)
{
    AUTO_RUN_FLAGS struct run_flags flags = {0};
    AUTO_STRINGS struct strings paths = {0};
    AUTO_BUFFER struct buffer digest = {0};
    struct move committed;
    if (task->place.memory)
        run_flags_add_memory(&flags);
    if (run_flags_load(task->state.hooks_path, &flags, err) < 0 ||
        commit_tree_id(task->repo, head.from, &committed.from, err) < 0 ||
        commit_tree_id(task->repo, head.to, &committed.to, err) < 0 ||
        flag_changes(task, &flags, files, &paths, &digest, err) < 0 ||
        flag_changes(task, &flags, committed, &paths, &digest, err) < 0)
        return -1;
    git_oid confirmation = blob_id_of(buffer_bytes(&digest));
    if (!paths.count || task->options.yes || oid_same(confirmation, oid_parse(task->options.confirmed.hex)))
        return 1;
    task->outcome.confirmation = oid_text(confirmation);
    return task_result(task, WORK_FLAGGED,
                       "%zu file%s of '%s' would run on this machine or in CI once landed", paths.count,
                       plural((int64_t)paths.count), task->place.name);
}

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
static int plan_index(struct task *task, struct change *change, struct error *err)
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
    git_oid head = work_state_head(&task->state);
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

static int report_land(struct task *task, git_oid tree, git_oid head, const struct oids *commits,
                       const char *branch)
{
    int64_t files = task->outcome.files;
    size_t marked = task->outcome.paths.count;
    const struct work_ids ids = oids_text(commits);
    task_event(task, MESSAGE(event_land, oid_text(tree), ids, oid_text(head), files, branch));
    free(ids.items);
    task->outcome.commits = (int64_t)commits->count;
    AUTO_BUFFER struct buffer text = {0};
    buffer_addf(&text, "landed %lld file%s", (long long)files, plural(files));
    if (commits->count)
        buffer_addf(&text, " and %zu commit%s", commits->count, plural((int64_t)commits->count));
    buffer_addf(&text, " from '%s'", task->place.name);
    if (branch)
        buffer_addf(&text, " on the branch %s", branch);
    else if (marked)
        buffer_addf(&text, ", with conflicts to resolve in %zu", marked);
    return task_result(task, WORK_DONE, "%s%s", text.data, branch ? "" : "; `weir undo` takes it back");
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
                            .tree = state->tree,
                            .commit = work_state_head(state)};
    AUTO_REPLAY struct replay replay = {task,
                                        state->merge_base,
                                        head,
                                        CONFLICT_STOPS,
                                        task->options.dry ? SIGN_NOT : SIGN_IF_POSSIBLE,
                                        task->options.squash ? ALL_IN_ONE_COMMIT : UNCOMMITTED_STAYS};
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
        go = plan_index(task, &change, err);
    if (go > 0)
        go = check_newly_tracked(task, &change, err);
    if (go > 0)
        go = check_flags(task, change.files, change.head, err);
    if (go > 0)
        go = journal_change_checkout(task, &change, err);
    return go > 0 ? report_land(task, change.files.to, change.head.to, &replay.made, NULL) : go;
}

static bool is_plain_folder(const struct task *task)
{
    return str_ends_with(git_repository_commondir(task->repo), "/" PROJECT_REPOSITORY "/");
}

/* git keeps no branch a/b beside a branch a. */
static bool clashes(git_repository *repo, const char *branch)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_BUFFER struct buffer output = {0};
    const struct git_command list = {
        GIT_ARGUMENTS("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"), .output = &output};
    user_git_run(repo, &list, &(struct error){0});
    strings_split(&names, buffer_text(&output), "\n");
    for (size_t i = 0; i < names.count; i++)
        if (path_below(names.items[i], branch) || path_below(branch, names.items[i]))
            return true;
    return false;
}

/* A branch that an earlier --branch made is continued. Returns its tip in `old`, or none for a new one. */
static int check_branch(struct task *task, const char *branch, git_oid *old, struct error *err)
{
    const struct export *export = &task->state.export;
    AUTO_GIT(reference) *ref = NULL;
    int valid = 0;
    *old = NO_OID;
    if (git_branch_name_is_valid(&valid, branch) < 0 || !valid)
        return error_set(err, "'%s' is not a valid name for a branch", branch);
    if (is_plain_folder(task))
        return error_set(err, "a plain folder has no branches; land without --branch");
    if (git_branch_lookup(&ref, task->repo, branch, GIT_BRANCH_LOCAL) < 0)
        return clashes(task->repo, branch) ? error_set(err,
                                                       "git cannot keep a branch %s beside one that is named "
                                                       "like its folder, or lies below it",
                                                       branch)
                                           : 0;
    if (!str_equal(export->branch, branch) || !git_reference_target(ref))
        return error_set(err, "the branch %s exists already; choose another name", branch);
    if (user_repo_has_checked_out(task->repo, git_reference_name(ref)))
        return error_set(err, "the branch %s is checked out; land without --branch, or switch away", branch);
    *old = *git_reference_target(ref);
    return 0;
}

static int move_branch(struct task *task, const char *branch, struct move head, struct move trees,
                       git_oid old, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_FREE char *name = str_format("refs/heads/%s", branch);
    struct work_id from = oid_text(old);
    struct work_id to = oid_text(head.to);
    const struct git_command update = {
        GIT_ARGUMENTS("update-ref", "-m", "weir: land", name, to.hex, from.hex), .lock = &task->project_lock};
    if (deltas_between(task->repo, trees.from, trees.to, &deltas, err) < 0 ||
        task_publish_commit(task, head.to, err) < 0 || user_git_run(task->repo, &update, err) < 0)
        return -1;
    task->outcome.files = (int64_t)deltas.count;
    str_replace(&state->export.branch, branch);
    state->export = (struct export){state->export.branch, state->tree, work_state_head(state)};
    state->has_landed = true;
    return task_save(task, err);
}

static int land_on_branch(struct task *task, const char *branch, struct error *err)
{
    const struct work_state *state = &task->state;
    git_oid old;
    if (check_branch(task, branch, &old, err) < 0)
        return -1;
    struct move head = {oid_is_set(old) ? old : state->merge_base.user_head};
    AUTO_REPLAY struct replay replay = {
        task,
        oid_is_set(old) ? merge_base_at(state->export.tree, state->export.head) : state->merge_base,
        head.from,
        CONFLICT_STOPS,
        task->options.dry ? SIGN_NOT : SIGN_OR_FAIL,
        task->options.squash ? ALL_IN_ONE_COMMIT : UNCOMMITTED_IN_LAST_COMMIT};
    if (replay_run(&replay, err) < 0)
        return -1;
    if (replay.conflicts.count || replay.mixed.count)
        return task_conflict(task, replay.conflicts.count ? &replay.conflicts : &replay.mixed,
                             "the agent's work in these builds on work that the branch would not have; "
                             "commit yours, `weir sync`, and try again",
                             NULL);
    if (work_state_changed_submodule(state))
        task_note(task, "a branch cannot hold the files of %s, a submodule; `weir land %s -- %s` lands them",
                  work_state_changed_submodule(state), task->place.name, work_state_changed_submodule(state));
    if (!replay.made.count)
        return task_result(task, WORK_NOTHING, "'%s' has nothing new for a branch", task->place.name);
    head.to = replay.tip;
    struct move trees;
    int go = check_flags(task, (struct move){0}, head, err);
    if (go <= 0 || task->options.dry)
        return go <= 0 ? go : task_would_do(task);
    if (commit_tree_id(task->repo, head.from, &trees.from, err) < 0 ||
        commit_tree_id(task->repo, head.to, &trees.to, err) < 0 ||
        move_branch(task, branch, head, trees, old, err) < 0)
        return -1;
    return report_land(task, trees.to, head.to, &replay.made, branch);
}

int task_land(struct task *task, struct error *err)
{
    const char *branch = task->options.branch;
    if (task_lock_all(task, err) < 0 || session_adopt_hooks_path(task, err) < 0)
        return -1;
    if (task->state.in_place)
        return task_result(task, WORK_NOTHING, "'%s' is trusted, so its work is in the checkout already",
                           task->place.name);
    if (selection_given(task) && (branch || task->options.squash))
        return error_set(err, "selected files land uncommitted, so not with --squash or --branch");
    if (session_snapshot(task, "edits", SNAPSHOT_EVERYTHING, err) < 0)
        return -1;
    for (size_t i = 0; i < task->state.omissions.count; i++)
        task_note(task, "%s", task->state.omissions.items[i]);
    for (size_t i = 0; i < task->state.stranded.count; i++)
        task_note(task, "its %s does not land; `weir checkpoints %s` lists it, to rewind to",
                  task->state.stranded.items[i], task->place.name);
    return branch ? land_on_branch(task, branch, err) : land_in_checkout(task, err);
}

/* Undoing */

/* The session may have synced since, and its base keeps what that copied. */
static int merge_base_before(struct task *task, const struct change *land, struct merge_base *out,
                             struct error *err)
{
    AUTO_MERGED struct merged merged = {0};
    *out = land->before;
    if (!task->state.ready)
        return 0;
    const struct merge merge = {land->after.base, task->state.merge_base.base, land->before.base};
    if (merge_trees(task->repo, &merge, &merged, err) < 0)
        return -1;
    if (!merged.conflicts.count)
        out->base = merged.tree;
    return 0;
}

/* With the session gone, the checkout holds the only copy of its work. */
static int keep_on_branch(struct task *task, const struct change *land, struct error *err)
{
    git_oid commit = land->commit;
    git_oid committed, tree;
    AUTO_DELTAS struct deltas edits = {0};
    AUTO_FREE char *message = str_format("Uncommitted work of %s", task->place.name);
    /* Commits that hold a file unfiltered are left out, and their changes come in this one. */
    if (task_publish_commit(task, commit, err) < 0)
        commit = land->before.user_head;
    if (commit_tree_id(task->repo, commit, &committed, err) < 0 ||
        deltas_between(task->repo, committed, land->tree, &edits, err) < 0)
        return -1;
    for (size_t i = 0; i < edits.count; i++)
        if (leaf_as_stored(task->repo, edits.items[i].path, edits.items[i].to, &edits.items[i].to, err) < 0)
            return -1;
    if (tree_edit(task->repo, committed, &edits, &tree, err) < 0)
        return -1;

    if ((!oid_same(tree, committed) &&
         commit_store(task->repo, tree, &(struct oids){&commit, 1}, message, &commit, err) < 0) ||
        task_publish_commit(task, commit, err) < 0)
        return -1;
    branch_choose(task);
    AUTO_FREE char *ref = str_format("refs/heads/%s", task->state.branch);
    return own_ref_set(task->repo, ref, commit, err);
}

static int plan_undo(struct task *task, const struct change *land, struct change *change, struct error *err)
{
    AUTO_MERGED struct merged merged = {0};
    if (!oid_same(land->head.from, land->head.to)) {
        if (!oid_same(change->head.from, land->head.to) || !str_equal(change->head_ref, land->head_ref))
            return error_set(err, "HEAD has moved since '%s' landed, so use git: the land was %s..%.12s",
                             task->place.name, oid_text(land->head.from).hex, oid_text(land->head.to).hex);
        change->head.to = land->head.from;
    }
    if (user_repo_check_idle(task->repo, err) < 0 ||
        checkout_snapshot(task, CHECKOUT_TO_CHANGE, &change->files.from, NULL, err) < 0 ||
        merge_trees(task->repo, &(struct merge){land->files.to, change->files.from, land->files.from},
                    &merged, err) < 0 ||
        merge_base_before(task, land, &change->after, err) < 0)
        return -1;
    if (merged.conflicts.count)
        return task_conflict(task, &merged.conflicts, "you have since changed the landed lines of these",
                             NULL);
    change->files.to = merged.tree;
    int go = plan_index(task, change, err);
    if (go > 0 && oid_is_set(land->index.to) && oid_same(change->index.from, land->index.to))
        change->index.to = land->index.from;
    return go;
}

int task_undo(struct task *task, struct error *err)
{
    if (task_lock_project(task, err) < 0)
        return -1;
    if (task->recovered_land)
        return task_result(task, WORK_DONE, "the checkout is as it was before that land");
    AUTO_DOC struct doc *record = work_record_load(task->place.project_dir, LAST_LAND_FILE, err);
    if (!record && err->code == ENOENT && *task->place.id)
        return task_result(task, WORK_NOTHING, "its land was taken back already");
    if (!record)
        return err->code == ENOENT ? error_set(err, "there is no land to take back in this project") : -1;
    if (*task->place.id && !str_equal(task->place.id, doc_string(record, "id", NULL)))
        return task_result(task, WORK_NOTHING, "another land has come since, and stays");
    task->place = recorded_place(task, record);
    str_replace(&task->outcome.session_id, task->place.id);
    if ((task_lock_session(task, err) < 0 && (err->code != NO_FILES || undo_open_store(task, err) < 0)) ||
        user_repo_ask_settings(task->repo, err) < 0)
        return -1;
    struct change land = change_read(record);
    git_oid head = user_repo_head(task->repo);
    AUTO_FREE char *head_ref = user_repo_head_ref(task->repo);
    struct change change = {"undo", .head = {head, head}, .head_ref = head_ref, .tree = land.tree,
                            .commit = land.commit};
    if (!task->state.ready) {
        task->state.merge_base.base = land.files.to;
        strings_release(&task->state.hide);
        doc_strings(record, "hide", &task->state.hide);
        free(task->state.excludes);
        task->state.excludes = user_repo_rules(task->repo, "core.excludesfile", "git/ignore", "info/exclude");
    }
    int go = plan_undo(task, &land, &change, err);
    if (go > 0 && !task->state.ready && !task->options.dry && keep_on_branch(task, &land, err) < 0)
        return -1;
    if (go > 0)
        go = journal_change_checkout(task, &change, err);
    if (go <= 0)
        return go;
    if (task->state.ready)
        return task_result(task, WORK_DONE, "took back the land of '%s', which has that work again",
                           task->place.name);
    if (is_plain_folder(task))
        return task_result(
            task, WORK_DONE,
            "took back the land of '%s'; `git --git-dir='%s' archive %s | tar x` brings its files again",
            task->place.name, git_repository_commondir(task->repo), task->state.branch);
    return task_result(task, WORK_DONE, "took back the land of '%s'; its work is on the branch %s",
                       task->place.name, task->state.branch);
}
