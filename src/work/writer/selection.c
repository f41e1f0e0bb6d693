#include "selection.h"

#include <fnmatch.h>
#include <string.h>

struct selector {
    struct task *task;
    enum selecting selecting;
    struct deltas changes, edits;
};

bool selection_given(const struct task *task)
{
    return task->options.selection.count;
}

static int check_seen(const struct task *task, const char *path, struct error *err)
{
    const struct work_state *state = &task->state;
    git_oid from = oid_parse(task->options.selection.seen_from.hex);
    git_oid to = oid_parse(task->options.selection.seen_to.hex);
    if (!oid_is_set(to) ||
        (leaf_same(tree_leaf(task->repo, from, path), tree_leaf(task->repo, state->merge_base.base, path)) &&
         leaf_same(tree_leaf(task->repo, to, path), tree_leaf(task->repo, task->offered.tree, path))))
        return 0;
    return error_set(err, "%s has changed since it was shown; look at it again", path);
}

static bool is_selected(const struct selected_path *selected, size_t hunk)
{
    for (size_t i = 0; i < selected->hunk_count; i++)
        if (selected->hunks[i] == hunk)
            return true;
    return false;
}

/* Moves up to `count` lines from `rest` to `out`, or for NULL drops them. */
static void pass_lines(struct bytes *rest, size_t count, struct buffer *out)
{
    for (; count && rest->length; count--) {
        const uint8_t *end = memchr(rest->data, '\n', rest->length);
        size_t length = end ? (size_t)(end - rest->data) + 1 : rest->length;
        if (out)
            buffer_add(out, rest->data, length);
        *rest = bytes_from(*rest, length);
    }
}

static void apply_hunks(git_patch *patch, struct bytes old, const struct selected_path *selected,
                        bool selected_ones, struct buffer *out)
{
    const git_diff_hunk *hunk = NULL;
    const git_diff_line *line = NULL;
    size_t passed = 0;
    for (size_t i = 0; git_patch_get_hunk(&hunk, NULL, patch, i) == 0; i++) {
        if (is_selected(selected, i) != selected_ones)
            continue;
        size_t start = hunk->old_lines ? hunk->old_start - 1 : hunk->old_start;
        pass_lines(&old, start - passed, out);
        pass_lines(&old, hunk->old_lines, NULL);
        passed = start + hunk->old_lines;
        for (size_t at = 0; git_patch_get_line_in_hunk(&line, patch, i, at) == 0; at++)
            if (line->origin == GIT_DIFF_LINE_CONTEXT || line->origin == GIT_DIFF_LINE_ADDITION)
                buffer_add(out, line->content, line->content_len);
    }
    pass_lines(&old, SIZE_MAX, out);
}

/* Returns 1, or 0 for a file that can only be selected whole. */
static int select_hunks(struct selector *selector, const char *path, const char *old_path,
                        const struct selected_path *selected, struct error *err)
{
    struct task *task = selector->task;
    const struct delta delta = {(char *)path, tree_leaf(task->repo, task->state.merge_base.base, old_path),
                                tree_leaf(task->repo, task->offered.tree, path)};
    if (!leaf_is_file(delta.from) || !leaf_is_file(delta.to))
        return 0;
    AUTO_GIT(patch) *patch = NULL;
    AUTO_GIT(blob) *old = NULL;
    if (check_seen(task, path, err) < 0 || check_seen(task, old_path, err) < 0 ||
        changes_patch(task->repo, &delta, &patch, err) < 0 ||
        blob_load(task->repo, delta.from.id, &old, err) < 0)
        return -1;
    for (size_t i = 0; i < selected->hunk_count; i++)
        if (selected->hunks[i] >= git_patch_num_hunks(patch))
            return error_set(err, "%s has no such hunk; look at it again", path);
    bool onto_base = selector->selecting == SELECTED_ONTO_BASE;
    AUTO_BUFFER struct buffer content = {0};
    struct leaf result = {delta.to.mode};
    apply_hunks(patch, blob_bytes(old), selected, onto_base, &content);
    if (object_store(task->repo, GIT_OBJECT_BLOB, buffer_bytes(&content), &result.id, err) < 0)
        return -1;
    if (onto_base && !str_equal(path, old_path))
        deltas_add(&selector->edits, old_path, delta.from, (struct leaf){0});
    deltas_add(&selector->edits, path, delta.from, result);
    return 1;
}

static bool names_a_change(const struct selector *selector, const char *pattern)
{
    for (size_t i = 0; i < selector->changes.count; i++)
        if (path_below(selector->changes.items[i].path, pattern))
            return true;
    return false;
}

/* A pattern is a glob only if no changed path has that very name. */
static int select_files(struct selector *selector, const char *pattern, bool *chosen, struct error *err)
{
    bool literal = names_a_change(selector, pattern);
    bool any = !*pattern;
    for (size_t i = 0; i < selector->changes.count; i++) {
        const char *path = selector->changes.items[i].path;
        if (*pattern && (literal ? !path_below(path, pattern) : fnmatch(pattern, path, 0) != 0))
            continue;
        if (check_seen(selector->task, path, err) < 0)
            return -1;
        chosen[i] = any = true;
    }
    return any ? 0
               : error_set(err, "'%s' has no changes in %s; `weir diff %s --stat` lists them",
                           selector->task->place.name, pattern, selector->task->place.name);
}

static int gather(struct selector *selector, struct error *err)
{
    const struct selection *selection = &selector->task->options.selection;
    AUTO_FREE bool *chosen = mem_zeroed(selector->changes.count + 1, sizeof *chosen);
    if (!selection->count && select_files(selector, "", chosen, err) < 0)
        return -1;
    for (size_t i = 0; i < selection->count; i++) {
        const struct selected_path *selected = &selection->paths[i];
        const char *path = selected->path, *old_path = selected->old_path ?: path;
        int done = selected->hunk_count ? select_hunks(selector, path, old_path, selected, err) : 0;
        if (done < 0 || (!done && (select_files(selector, path, chosen, err) < 0 ||
                                   select_files(selector, old_path, chosen, err) < 0)))
            return -1;
    }
    for (size_t i = 0; i < selector->changes.count; i++) {
        const struct delta *change = &selector->changes.items[i];
        if (chosen[i])
            deltas_add(&selector->edits, change->path, change->from,
                       selector->selecting == SELECTED_ONTO_BASE ? change->to : change->from);
    }
    return 0;
}

int selection_apply(struct task *task, enum selecting selecting, git_oid *out, struct error *err)
{
    const struct work_state *state = &task->state;
    struct selector selector = {task, selecting};
    git_oid start = selecting == SELECTED_ONTO_BASE ? state->merge_base.base : task->offered.tree;
    bool failed =
        deltas_between(task->repo, state->merge_base.base, task->offered.tree, &selector.changes, err) < 0 ||
        gather(&selector, err) < 0 || tree_edit(task->repo, start, &selector.edits, out, err) < 0;
    deltas_release(&selector.changes);
    deltas_release(&selector.edits);
    return failed ? -1 : 0;
}
