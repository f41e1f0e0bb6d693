/* What a land would bring. The commits are replayed as for a land, but unsigned, so that what is shown of
 * them is what would arrive: without the user's uncommitted lines, and without hidden or copied files. */
#include "land.h"

#include <stdlib.h>
#include <string.h>

#include "selection.h"

int land_offer_shown(struct task *task, struct error *err)
{
    const struct work_version *shown = &task->options.shown;
    git_oid tree = oid_parse(shown->tree.hex), head = oid_parse(shown->head.hex);
    if (!*shown->id.hex)
        return 0;
    if (!oid_same(work_state_review_id(&task->state, tree, head), oid_parse(shown->id.hex)))
        return error_set(err, "'%s' has been landed, synced or rewound since it was shown; look again",
                         task->place.name);
    if (!oid_same(tree, task->offered.tree) || !oid_same(head, task->offered.head))
        task_note(task, "what the agent has done since it was shown stays in '%s'", task->place.name);
    task->offered.tree = tree;
    task->offered.head = head;
    return 0;
}

static void add_line(struct oids *lines, char origin, struct bytes content)
{
    while (content.length && strchr("\r\n", content.data[content.length - 1]))
        content.length--;
    git_oid id = blob_id_of(content);
    id.id[0] ^= (uint8_t)origin;
    *ARRAY_PUSH(lines->items, lines->count) = id;
}

static void note_line(const git_diff_line *line, struct oids *out, struct oids *removals)
{
    const struct bytes content = {(const uint8_t *)line->content, line->content_len};
    if (line->origin == '+' || line->origin == '-')
        add_line(out, line->origin, content);
    if (line->origin == '+' && removals)
        add_line(removals, '-', content);
}

/* Hashes each changed line. A file that has none to show, or a new mode, counts as one line. `removals`,
 * unless NULL, gets what taking each added line out again would be. */
static int list_lines(git_repository *repo, struct move trees, struct oids *out, struct oids *removals,
                      struct error *err)
{
    AUTO_GIT(diff) *diff = NULL;
    if (changes_find(repo, trees.from, trees.to, GIT_DIFF_INCLUDE_TYPECHANGE, NULL, &diff, err) < 0)
        return -1;
    for (size_t i = 0; i < git_diff_num_deltas(diff); i++) {
        const struct delta delta = changes_delta(git_diff_get_delta(diff, i));
        AUTO_GIT(patch) *patch = NULL;
        const git_diff_line *line = NULL;
        if (changes_patch(repo, &delta, &patch, err) < 0)
            return -1;
        AUTO_FREE char *file = str_format("%o %s", delta.to.mode, delta.path);
        add_line(out, 'f', bytes_of(file));
        if (git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY)
            *ARRAY_PUSH(out->items, out->count) = delta.to.id;
        for (size_t hunk = 0; hunk < git_patch_num_hunks(patch); hunk++)
            for (size_t at = 0; git_patch_get_line_in_hunk(&line, patch, hunk, at) == 0; at++)
                note_line(line, out, removals);
    }
    return 0;
}

static int compare_ids(const void *a, const void *b)
{
    return git_oid_cmp(a, b);
}

static int describe_commit(struct task *task, git_oid id, struct oids *lines, struct oids *known,
                           struct error *err)
{
    AUTO_GIT(commit) *commit = NULL;
    if (git_commit_lookup(&commit, task->repo, &id) < 0)
        return error_git(err, "cannot read a commit");
    struct move trees = {.to = *git_commit_tree_id(commit)};
    if (commit_tree_id(task->repo, commit_first_parent(commit), &trees.from, err) < 0 ||
        list_lines(task->repo, trees, lines, known, err) < 0)
        return -1;
    const git_signature *author = git_commit_author(commit);
    const char *message = git_commit_message(commit);
    size_t length = strlen(message), kept = strnlen(message, WORK_MAX_MESSAGE_BYTES);
    struct work_commit *out = ARRAY_PUSH(task->arrival.commits, task->arrival.commit_count);
    *out = (struct work_commit){
        oid_text(id),
        oid_text(trees.from),
        oid_text(trees.to),
        task->place.workspace,
        str_format("%.200s <%.200s>", author->name, author->email),
        str_format("%.*s%s", (int)kept, message, kept < length ? "\n[the message is longer]\n" : ""),
        author->when.time < INT64_MAX / 1000 && author->when.time > 0 ? author->when.time * 1000 : 0,
        git_commit_parentcount(commit) > 1};
    return 0;
}

/* A commit that only takes out what another has added is not marked: that other one is. */
static int describe_history(struct task *task, const struct oids *commits, struct move files,
                            struct error *err)
{
    AUTO_OIDS struct oids known = {0}, lines = {0};
    AUTO_FREE size_t *ends = mem_zeroed(commits->count, sizeof *ends);
    if (list_lines(task->repo, files, &known, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < commits->count; ends[i++] = lines.count)
        if (describe_commit(task, commits->items[commits->count - 1 - i], &lines, &known, err) < 0)
            return -1;
    if (known.count)
        qsort(known.items, known.count, sizeof *known.items, compare_ids);
    for (size_t i = 0, at = 0; i < commits->count; i++)
        for (; at < ends[i]; at++)
            task->arrival.commits[i].beyond |=
                !known.count ||
                !bsearch(&lines.items[at], known.items, known.count, sizeof *known.items, compare_ids);
    return 0;
}

/* Commits that do not fit on the checkout's could still land on a branch, so those are shown as the agent
 * made them. */
static int describe_commits(struct task *task, struct error *err)
{
    const struct merge_base *base = &task->state.merge_base;
    const struct move files = {base->base, task->offered.tree};
    AUTO_REPLAY struct replay replay = {task, *base, user_repo_head(task->repo), CONFLICT_STOPS};
    if (task->options.branch && land_aim_at_branch(task, task->options.branch, &replay, err) < 0)
        return -1;
    struct move head = {replay.tip};
    AUTO_OIDS struct oids commits = {0};
    if (replay_run(&replay, err) < 0)
        return -1;
    head = replay.conflicts.count ? (struct move){base->base_head, task->offered.head}
                                  : (struct move){head.from, replay.tip};
    if (user_git_history(task->repo, head.to, &(struct oids){&head.from, oid_is_set(head.from)}, &commits,
                         err) < 0 ||
        (commits.count && describe_history(task, &commits, files, err) < 0))
        return -1;
    return land_flag_commits(task, files, head, &replay, &task->arrival.flagged, err);
}

static void name_branches(struct task *task)
{
    struct work_arrival *arrival = &task->arrival;
    AUTO_FREE char *ref = user_repo_head_ref(task->repo);
    const char *followed = task->state.followed;
    if (project_is_plain_folder(task))
        return;
    arrival->branch = str_copy(task->options.branch ?: str_after(ref, "refs/heads/"));
    arrival->landed_on = str_copy(task->state.export.branch);
    if (!task->options.branch && followed && !str_equal(followed, ref))
        arrival->started_on = str_copy(str_after(followed, "refs/heads/") ?: "a detached HEAD");
}

static int64_t count_unpushed(const struct task *task)
{
    AUTO_BUFFER struct buffer count = {0};
    const struct work_id start = oid_text(task->state.merge_base.user_head);
    const struct git_command command = {GIT_ARGUMENTS("rev-list", "--count", start.hex, "--not", "--remotes"),
                                        .output = &count};
    return user_git_run(task->repo, &command, &(struct error){0}) < 0
               ? 0
               : strtoll(buffer_text(&count), NULL, 10);
}

int task_preview(struct task *task, struct error *err)
{
    const struct work_state *state = &task->state;
    if ((task->options.as_saved ? task_lock_session : task_lock_all)(task, err) < 0)
        return -1;
    fd_close(&task->project_lock);
    task->offered.tree = state->tree;
    task->offered.head = work_state_head(state);
    if (session_update_links(task, err) < 0 || land_forget_lost_branch(task, err) < 0 ||
        (!task->options.as_saved && session_snapshot(task, "edits", SNAPSHOT_EVERYTHING, err) < 0))
        return -1;
    git_oid selected = task->offered.tree;
    if (selection_given(task) && selection_apply(task, SELECTED_ONTO_BASE, &selected, err) < 0)
        return -1;
    const struct work_summary summary = work_state_summary(state);
    struct work_arrival *arrival = &task->arrival;
    *arrival = (struct work_arrival){summary.id, summary.base, summary.tree,
                                     .counts = {state->files, state->added, state->removed}};
    strings_copy(&arrival->counts.paths, &state->paths);
    *ARRAY_PUSH(arrival->versions.items, arrival->versions.count) =
        (struct work_version){summary.id, summary.tree, oid_text(task->offered.head), oid_text(selected)};
    name_branches(task);
    if (task->options.branch)
        arrival->unpushed = count_unpushed(task);
    bool has_commits = !state->in_place && !selection_given(task) &&
                       !oid_same(task->offered.head, state->merge_base.base_head);
    return has_commits ? describe_commits(task, err) : 0;
}
