/* Lists of changed files, their hunks, and patches. */
#include "reader.h"
#include "weir/work/workspaces.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SHOWN_LINE_BYTES = 4096, MAX_SHOWN_BYTES = 2 << 20 };

static int diff_snapshots(const struct reader *reader, const struct work_comparison *request, git_diff **out,
                          struct error *err)
{
    return changes_find(reader->repo, oid_parse(request->from.hex), oid_parse(request->to.hex),
                        GIT_DIFF_INCLUDE_TYPECHANGE | (request->binary ? GIT_DIFF_SHOW_BINARY : 0),
                        request->prefix, out, err);
}

static bool is_wanted(const struct work_comparison *request, const git_diff_delta *found)
{
    const char *names[] = {found->old_file.path, found->new_file.path};
    for (size_t i = 0; i < request->paths.count * ARRAY_LENGTH(names); i++) {
        AUTO_FREE char *shown = workspace_path(&request->place, names[i % ARRAY_LENGTH(names)]);
        const char *pattern = request->paths.items[i / ARRAY_LENGTH(names)];
        if (*pattern ? path_below(shown, pattern) || fnmatch(pattern, shown, 0) == 0
                     : !request->place.workspace)
            return true;
    }
    return !request->paths.count;
}

static int count_lines(git_repository *repo, const struct delta *delta, struct work_file *file,
                       struct error *err)
{
    AUTO_GIT(patch) *patch = NULL;
    size_t added = 0;
    size_t removed = 0;
    if (changes_patch(repo, delta, &patch, err) < 0)
        return -1;
    git_patch_line_stats(NULL, &added, &removed, patch);
    file->added = (int64_t)added;
    file->removed = (int64_t)removed;
    file->binary = git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY;
    return 0;
}

int reader_list_changes(const struct reader *reader, const struct work_comparison *request,
                        struct work_listing *out, struct error *err)
{
    AUTO_RUN_FLAGS struct run_flags flags = {0};
    AUTO_GIT(diff) *diff = NULL;
    if (run_flags_load(reader->state.hooks_path, &flags, err) < 0 ||
        diff_snapshots(reader, request, &diff, err) < 0)
        return -1;
    if (request->place.memory)
        run_flags_add_memory(&flags);
    run_flags_add_linked(&flags, &reader->state.linked);
    git_oid to = oid_parse(request->to.hex), seen = oid_parse(request->seen.hex);
    for (size_t i = 0; i < git_diff_num_deltas(diff); i++) {
        const git_diff_delta *found = git_diff_get_delta(diff, i);
        if (!is_wanted(request, found) || ++out->count > CHANGES_MAX_LISTED)
            continue;
        bool is_read = out->count <= CHANGES_MAX_COUNTED;
        const struct delta delta = changes_delta(found);
        AUTO_FREE char *held =
            is_read ? content_judge(&(struct content_rules){0}, reader->repo, &delta) : NULL;
        bool renamed = found->status == GIT_DELTA_RENAMED;
        const struct delta arriving = {delta.path, renamed ? (struct leaf){0} : delta.from, delta.to};
        struct work_file *file = ARRAY_PUSH(out->files.items, out->files.count);
        *file = changes_describe(&delta, held ?: run_flags_judge(&flags, reader->repo, to, &arriving));
        file->fresh = oid_is_set(seen) && !leaf_same(tree_leaf(reader->repo, seen, delta.path), delta.to);

        if (renamed)
            file->old_path = str_copy(found->old_file.path);
        if (is_read && count_lines(reader->repo, &delta, file, err) < 0)
            return -1;
    }
    return 0;
}

/* Without its newline, and with no NUL, which a document cannot hold. */
static char *shown_text(const char *content, size_t length)
{
    length -= length && content[length - 1] == '\n';
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < length && i < MAX_SHOWN_LINE_BYTES; i++)
        content[i] ? buffer_add_char(&text, content[i]) : buffer_add_text(&text, "\\0");
    if (length > MAX_SHOWN_LINE_BYTES)
        buffer_addf(&text, "... (%zu more bytes)", length - MAX_SHOWN_LINE_BYTES);
    return buffer_take(&text);
}

static struct work_line describe_line(const git_diff_line *line)
{
    if (!strchr(" +-", line->origin))
        return (struct work_line){.origin = '\\', .text = str_copy(" No newline at end of file")};
    return (struct work_line){line->origin, line->old_lineno > 0 ? line->old_lineno : 0,
                              line->new_lineno > 0 ? line->new_lineno : 0,
                              shown_text(line->content, line->content_len)};
}

/* The numbers of the lines that a change adds or removes, ascending. */
struct numbers {
    int *items;
    size_t count, passed;
};

static void numbers_release(struct numbers *numbers)
{
    free(numbers->items);
}

static void list_lines(git_repository *repo, const struct delta *delta, char origin, struct numbers *out)
{
    AUTO_GIT(patch) *patch = NULL;
    const git_diff_line *line = NULL;
    if (changes_patch(repo, delta, &patch, &(struct error){0}) < 0)
        return;
    for (size_t hunk = 0; hunk < git_patch_num_hunks(patch); hunk++)
        for (size_t at = 0; git_patch_get_line_in_hunk(&line, patch, hunk, at) == 0; at++)
            if (line->origin == origin)
                *ARRAY_PUSH(out->items, out->count) = origin == '+' ? line->new_lineno : line->old_lineno;
}

/* To be asked in ascending order. */
static bool numbers_reach(struct numbers *numbers, int number)
{
    while (numbers->passed < numbers->count && numbers->items[numbers->passed] < number)
        numbers->passed++;
    return numbers->passed < numbers->count && numbers->items[numbers->passed] == number;
}

int reader_list_hunks(const struct reader *reader, const struct work_comparison *request,
                      struct work_diff *out, struct error *err)
{
    const char *path = request->path ?: "";
    const struct delta delta = {
        (char *)path, tree_leaf(reader->repo, oid_parse(request->from.hex), request->old_path ?: path),
        tree_leaf(reader->repo, oid_parse(request->to.hex), path)};
    AUTO_GIT(patch) *patch = NULL;
    if (changes_patch(reader->repo, &delta, &patch, err) < 0)
        return -1;
    AUTO(numbers_release) struct numbers added_since = {0}, removed_before = {0};
    if (*request->seen.hex) {
        git_oid tree = oid_parse(request->seen.hex);
        struct leaf seen = tree_leaf(reader->repo, tree, tree_has(reader->repo, tree, path) ? path : request->old_path ?: path);
        list_lines(reader->repo, &(struct delta){delta.path, seen, delta.to}, '+', &added_since);
        list_lines(reader->repo, &(struct delta){delta.path, delta.from, seen}, '-', &removed_before);
    }
    int64_t lines_left = request->most;
    size_t bytes = 0;
    const git_diff_hunk *hunk = NULL;
    const git_diff_line *line = NULL;
    for (size_t i = 0; git_patch_get_hunk(&hunk, NULL, patch, i) == 0; i++) {
        struct work_hunk *shown = ARRAY_PUSH(out->hunks, out->hunk_count);
        shown->header = shown_text(hunk->header, hunk->header_len);
        for (size_t at = 0; git_patch_get_line_in_hunk(&line, patch, i, at) == 0; at++) {
            if (lines_left-- <= 0 || bytes > MAX_SHOWN_BYTES) {
                out->cut = true;
                return 0;
            }
            bytes += line->content_len < MAX_SHOWN_LINE_BYTES ? line->content_len : MAX_SHOWN_LINE_BYTES;
            if (*request->seen.hex &&
                (line->origin == '+'
                     ? numbers_reach(&added_since, line->new_lineno)
                     : line->origin == '-' && !numbers_reach(&removed_before, line->old_lineno)))
                *ARRAY_PUSH(shown->fresh, shown->fresh_count) = at;
            *ARRAY_PUSH(shown->lines, shown->line_count) = describe_line(line);
        }
    }
    return 0;
}

static int write_file_patch(git_diff *diff, size_t index, int output, struct error *err)
{
    AUTO_GIT(patch) *patch = NULL;
    AUTO_GIT_BUF text = {0};
    if (git_patch_from_diff(&patch, diff, index) < 0 || (patch && git_patch_to_buf(&text, patch) < 0))
        return error_git(err, "cannot compare %s", git_diff_get_delta(diff, index)->new_file.path);
    return fd_write_all(output, (struct bytes){(const uint8_t *)text.ptr, text.size}) < 0
               ? error_errno(err, "cannot write the patch")
               : 0;
}

/* `git apply` takes a change of type only as a removal followed by an addition. */
static int write_apart(const struct reader *reader, const struct work_comparison *request,
                       const git_diff_delta *found, bool as_text, int output, struct error *err)
{
    AUTO_GIT(diff) *diff = NULL;
    char *paths[] = {(char *)found->new_file.path, (char *)found->old_file.path};
    const struct changes_scope scope = {oid_parse(request->from.hex),
                                        oid_parse(request->to.hex),
                                        {paths, 1 + (found->status == GIT_DELTA_RENAMED)},
                                        (as_text ? GIT_DIFF_FORCE_TEXT : 0) |
                                            (request->binary ? GIT_DIFF_SHOW_BINARY : 0),
                                        request->prefix};
    if (changes_compare(reader->repo, &scope, &diff, err) < 0)
        return -1;
    for (int removals = 1; removals >= 0; removals--) {
        for (size_t i = 0; i < git_diff_num_deltas(diff); i++) {
            const git_diff_delta *part = git_diff_get_delta(diff, i);
            if ((part->status == GIT_DELTA_DELETED) == removals &&
                str_equal(part->new_file.path, removals ? paths[1] : paths[0]) &&
                write_file_patch(diff, i, output, err) < 0)
                return -1;
        }
    }
    return 0;
}

int reader_write_patch(const struct reader *reader, const struct work_comparison *request, int output,
                       struct error *err)
{
    AUTO_GIT(diff) *diff = NULL;
    if (diff_snapshots(reader, request, &diff, err) < 0)
        return -1;
    for (size_t i = 0; i < git_diff_num_deltas(diff); i++) {
        const git_diff_delta *found = git_diff_get_delta(diff, i);
        if (!is_wanted(request, found))
            continue;
        const struct delta delta = changes_delta(found);
        AUTO_GIT(blob) *old = changes_small_file(reader->repo, delta.from);
        AUTO_GIT(blob) *new = changes_small_file(reader->repo, delta.to);
        bool as_text = changes_need_forcing(old, new);
        if ((as_text || found->status == GIT_DELTA_TYPECHANGE
                 ? write_apart(reader, request, found, as_text, output, err)
                 : write_file_patch(diff, i, output, err)) < 0)
            return -1;
    }
    return 0;
}
