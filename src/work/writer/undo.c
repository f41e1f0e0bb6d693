/* Taking back the last land into the checkout. land.c has the worked example. */
#include "land.h"

#include <errno.h>
#include <stdlib.h>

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
    int go = land_plan_index(task, change, err);
    if (go > 0 && oid_is_set(land->index.to) && oid_same(change->index.from, land->index.to))
        change->index.to = land->index.from;
    return go;
}

int task_undo(struct task *task, struct error *err)
{
    if (task->options.branch)
        return task_undo_branch(task, err);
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
    if (task->state.ready)
        task->first_id = work_state_review_id(&task->state, task->state.tree, work_state_head(&task->state));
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
    if (project_is_plain_folder(task))
        return task_result(
            task, WORK_DONE,
            "took back the land of '%s'; `git --git-dir='%s' archive %s | tar x` brings its files again",
            task->place.name, git_repository_commondir(task->repo), task->state.branch);
    return task_result(task, WORK_DONE, "took back the land of '%s'; its work is on the branch %s",
                       task->place.name, task->state.branch);
}
