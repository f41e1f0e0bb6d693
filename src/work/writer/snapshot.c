/* Saving the snapshots that the reader takes of the session. */
#include "far.h"
#include "task.h"

#include <stdlib.h>
#include <string.h>

static void take_counts(struct work_state *state, const struct work_counts *counts)
{
    state->files = counts->files;
    state->added = counts->added;
    state->removed = counts->removed;
    strings_copy(&state->paths, &counts->paths);
}

static int count_commits(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_OIDS struct oids known = {0};
    AUTO_OIDS struct oids own = {0};
    oids_add(&known, state->merge_base.base_head);
    oids_add(&known, user_repo_head(task->repo));
    if (!state->in_place && user_git_commits(task->repo, work_state_head(state), &known, &own, err) < 0)
        return -1;
    state->commits = (int64_t)own.count;
    oids_add(&known, work_state_head(state));
    oids_add(&known, state->export.head);
    oids_add(&known, state->given);
    strings_release(&state->stranded);
    for (size_t i = 0; i < state->kept.count; i++) {
        AUTO_OIDS struct oids aside = {0};
        if (user_git_commits(task->repo, state->kept.items[i].id, &known, &aside, err) < 0)
            return -1;
        if (aside.count)
            strings_add(&state->stranded, state->kept.items[i].name);
    }
    return 0;
}

int session_recount(struct task *task, struct error *err)
{
    struct work_counts counts;
    if (changes_count(task->repo, task->state.merge_base.base, task->state.tree, &counts, err) < 0)
        return -1;
    take_counts(&task->state, &counts);
    strings_release(&counts.paths);
    return count_commits(task, err);
}

/* Neither the reader nor another machine is believed. */
int snapshot_check(struct task *task, git_oid known, git_oid tree, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    if (deltas_between(task->repo, known, tree, &deltas, err) < 0)
        return -1;
    bool whole = oid_is_set(tree);
    for (size_t i = 0; whole && i < deltas.count; i++)
        whole = !deltas.items[i].to.mode || (deltas.items[i].to.mode != GIT_FILEMODE_COMMIT &&
                                             object_exists(task->repo, deltas.items[i].to.id));
    return whole ? 0 : error_set(err, "the snapshot arrived incomplete; try again");
}

/* Returns the reader's report, which `reply` holds. */
static const struct snapshot_report *take_files(struct task *task, enum thoroughness thoroughness,
                                                struct message *reply, struct error *err)
{
    AUTO_FD int pack = intake_open(task, err);
    const struct snapshot_request request = {task->place, oid_text(work_state_head(&task->state)),
                                             thoroughness == SNAPSHOT_EVERYTHING};
    if (pack < 0 ||
        task_ask_reader(task, with_fd(MESSAGE_OF(reader_snapshot, &request), &pack), reply, err) < 0)
        return NULL;
    const struct snapshot_report *report = BODY(reply, reader_snapshot_reply);
    if (intake_pack(task, task->repo, pack, report->pack.objects, PACK_OF_SNAPSHOT, err) < 0)
        return NULL;
    return snapshot_check(task, task->state.tree, oid_parse(report->tree.hex), err) < 0 ? NULL : report;
}

int session_look(struct task *task, git_oid *out, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    const struct snapshot_report *report = take_files(task, SNAPSHOT_EVERYTHING, &reply, err);
    if (!report)
        return -1;
    *out = oid_parse(report->tree.hex);
    return 0;
}

/* The base, with the changes from the base's commit to this one. */
static int files_at_commit(struct task *task, git_oid commit, git_oid *out, struct error *err)
{
    const struct work_state *state = &task->state;
    AUTO_DELTAS struct deltas all = {0};
    AUTO_DELTAS struct deltas edits = {0};
    AUTO_GLOBS struct globs hidden = {0};
    git_oid from;
    git_oid to;
    globs_add_all(&hidden, &state->hide);
    if (commit_tree_id(task->repo, state->merge_base.base_head, &from, err) < 0 ||
        commit_tree_id(task->repo, commit, &to, err) < 0 ||
        deltas_between(task->repo, from, to, &all, err) < 0)
        return -1;
    /* A stash keeps untracked files in its third parent. */
    AUTO_GIT(commit) *object = NULL;
    if (git_commit_lookup(&object, task->repo, &commit) == 0 && git_commit_parentcount(object) == 3 &&
        (commit_tree_id(task->repo, *git_commit_parent_id(object, 2), &to, err) < 0 ||
         deltas_between(task->repo, NO_OID, to, &all, err) < 0))
        return -1;
    for (size_t i = 0; i < all.count; i++) {
        const struct delta *delta = &all.items[i];
        if (delta->to.mode != GIT_FILEMODE_COMMIT && !globs_cover(&hidden, delta->path, false))
            deltas_add(&edits, delta->path, delta->from, delta->to);
    }
    return tree_edit(task->repo, state->merge_base.base, &edits, out, err);
}

/* A commit may be amended, stashed, left or deleted before writes settle, so each gets a checkpoint. */
static int checkpoint_commits(struct task *task, const struct tips *fresh, git_oid tree, struct error *err)
{
    for (size_t i = 0; i < fresh->count; i++) {
        git_oid head = fresh->items[i].id;
        git_oid files;
        struct error unfit;
        AUTO_GIT(commit) *stash = NULL;
        if (files_at_commit(task, head, &files, &unfit) < 0 ||
            (oid_same(files, tree) && oid_same(head, work_state_head(&task->state))))
            continue;
        if (str_starts_with(fresh->items[i].name, "stash") &&
            git_commit_lookup(&stash, task->repo, &head) == 0)
            head = git_commit_parentcount(stash) ? *git_commit_parent_id(stash, 0) : head;
        int added =
            checkpoint_add(task, files, head,
                           str_equal(fresh->items[i].name, "HEAD") ? "commit" : fresh->items[i].name, err);
        if (added < 0)
            return -1;
        if (added)
            task->state.checkpoints[task->state.checkpoint_count - 1].of_commit = true;
    }
    return 0;
}

static void announce_checkpoint(const struct task *task, const struct snapshot_report *report)
{
    const struct checkpoint *last = &task->state.checkpoints[task->state.checkpoint_count - 1];
    task_event(task, MESSAGE(event_checkpoint, last->n, oid_text(last->commit), last->files, report->missing,
                             report->tracked));
}

int session_snapshot(struct task *task, const char *why, enum thoroughness thoroughness, struct error *err)
{
    if (task->place.machine)
        return far_offer_work(task, why, err);
    struct work_state *state = &task->state;
    const struct work_summary before = work_state_summary(state);
    AUTO_TIPS struct tips fresh = {0};
    git_oid old_head = work_state_head(state);
    int64_t last_checkpoint = state->last_checkpoint;
    size_t old_omissions = state->omissions.count;
    strings_release(&state->omissions);
    if (state->in_place)
        state->origins[0].head = user_repo_head(task->repo);
    else if (intake_commits(task, &fresh, &state->omissions, err) < 0)
        return error_wrap(err, "saving the commits of '%s'", task->place.name);
    AUTO_MESSAGE struct message reply = {0};
    const struct snapshot_report *report = take_files(task, thoroughness, &reply, err);
    if (!report)
        return error_wrap(err, "saving the files of '%s'", task->place.name);

    state->tree = oid_parse(report->tree.hex);
    task->offered.tree = state->tree;
    task->offered.head = work_state_head(state);
    task->first_id = work_state_review_id(state, state->tree, task->offered.head);
    take_counts(state, &report->counts);
    if (!state->in_place)
        strings_add_all(&state->omissions, report->omissions.items);
    if (count_commits(task, err) < 0 || checkpoint_commits(task, &fresh, state->tree, err) < 0 ||
        checkpoint_add(task, state->tree, work_state_head(state), why, err) < 0)
        return -1;
    git_oid old_tip = state->branch_tip;
    branch_follow(task);
    const struct work_summary after = work_state_summary(state);
    bool same = EQUAL(work_summary, &before, &after) && oid_same(old_head, work_state_head(state)) &&
                !fresh.count && last_checkpoint == state->last_checkpoint &&
                old_omissions == state->omissions.count && oid_same(old_tip, state->branch_tip) &&
                (state->origin_count == 1 || !(state->anchored || state->legacy));
    if (!same && task_save(task, err) < 0)
        return -1;
    if (last_checkpoint != state->last_checkpoint)
        announce_checkpoint(task, report);
    return 0;
}
