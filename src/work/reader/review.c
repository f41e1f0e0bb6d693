/* Lists of changed files, their hunks, and patches. */
#include "reader.h"

#include <string.h>
#include <unistd.h>

enum { MAX_SHOWN_LINE_BYTES = 4096, MAX_SHOWN_BYTES = 2 << 20 };

static int diff_snapshots(const struct reader *reader, const struct work_comparison *request, uint32_t flags,
                          git_diff **out, struct error *err)
{
    return changes_find(reader->repo, oid_parse(request->from.hex), oid_parse(request->to.hex), flags,
                        request->prefix, out, err);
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
        diff_snapshots(reader, request, GIT_DIFF_INCLUDE_TYPECHANGE, &diff, err) < 0)
        return -1;
    if (request->place.memory)
        run_flags_add_memory(&flags);
    git_oid to = oid_parse(request->to.hex);
    out->count = (int64_t)git_diff_num_deltas(diff);
    for (size_t i = 0; i < git_diff_num_deltas(diff) && i < CHANGES_MAX_LISTED; i++) {
        const git_diff_delta *found = git_diff_get_delta(diff, i);
        const struct delta delta = changes_delta(found);
        bool renamed = found->status == GIT_DELTA_RENAMED;
        const struct delta arriving = {delta.path, renamed ? (struct leaf){0} : delta.from, delta.to};
        struct work_file *file = ARRAY_PUSH(out->files.items, out->files.count);
        *file = changes_describe(&delta, run_flags_judge(&flags, reader->repo, to, &arriving));

        if (renamed)
            file->old_path = str_copy(found->old_file.path);
        if (i < CHANGES_MAX_COUNTED && count_lines(reader->repo, &delta, file, err) < 0)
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
            *ARRAY_PUSH(shown->lines, shown->line_count) = describe_line(line);
        }
    }
    return 0;
}

int reader_write_patch(const struct reader *reader, const struct work_comparison *request, int output,
                       struct error *err)
{
    AUTO_GIT(diff) *diff = NULL;
    uint32_t flags = request->binary ? GIT_DIFF_SHOW_BINARY : 0;
    if (diff_snapshots(reader, request, flags, &diff, err) < 0)
        return -1;
    for (size_t i = 0; i < git_diff_num_deltas(diff); i++) {
        AUTO_GIT(patch) *patch = NULL;
        AUTO_GIT_BUF text = {0};
        if (git_patch_from_diff(&patch, diff, i) < 0 || (patch && git_patch_to_buf(&text, patch) < 0))
            return error_git(err, "cannot compare %s", git_diff_get_delta(diff, i)->new_file.path);
        if (fd_write_all(output, (struct bytes){(const uint8_t *)text.ptr, text.size}) < 0)
            return error_errno(err, "cannot write the patch");
    }
    return 0;
}
