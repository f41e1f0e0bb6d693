/* Lists of changed files, their hunks, and patches. */
#include "reader.h"

#include <string.h>
#include <unistd.h>

enum { MAX_SHOWN_LINE_BYTES = 4096, MAX_SHOWN_BYTES = 2 << 20 };

static int diff_snapshots(const struct reader *reader, const struct doc *request, uint32_t flags,
                          git_diff **out, struct error *err)
{
    return changes_find(reader->repo, oid_read(request, "from"), oid_read(request, "to"), flags, out, err);
}

static int count_lines(git_repository *repo, const struct delta *delta, struct doc *file, struct error *err)
{
    AUTO_GIT(patch) *patch = NULL;
    size_t added = 0;
    size_t removed = 0;
    if (changes_patch(repo, delta, &patch, err) < 0)
        return -1;
    git_patch_line_stats(NULL, &added, &removed, patch);
    doc_set_int(file, "added", (int64_t)added);
    doc_set_int(file, "removed", (int64_t)removed);
    doc_set_bool(file, "binary", git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY);
    return 0;
}

int reader_changes(struct reader *reader, struct reader_request *request, struct error *err)
{
    AUTO_RUN_FLAGS struct run_flags flags = {0};
    AUTO_GIT(diff) *diff = NULL;
    if (run_flags_load(reader->state.hooks_path, &flags, err) < 0 ||
        diff_snapshots(reader, request->body, GIT_DIFF_INCLUDE_TYPECHANGE, &diff, err) < 0)
        return -1;
    git_oid to = oid_read(request->body, "to");
    struct doc *files = doc_child_array(request->reply, "files");
    doc_set_int(request->reply, "count", (int64_t)git_diff_num_deltas(diff));
    for (size_t i = 0; i < git_diff_num_deltas(diff) && i < CHANGES_MAX_LISTED; i++) {
        const git_diff_delta *found = git_diff_get_delta(diff, i);
        const struct delta delta = changes_delta(found);
        bool renamed = found->status == GIT_DELTA_RENAMED;
        const struct delta arriving = {delta.path, renamed ? (struct leaf){0} : delta.from, delta.to};
        struct doc *file = changes_describe(&delta, run_flags_judge(&flags, reader->repo, to, &arriving));
        doc_append(files, file);
        if (renamed)
            doc_set_string(file, "old_path", found->old_file.path);
        if (i < CHANGES_MAX_COUNTED && count_lines(reader->repo, &delta, file, err) < 0)
            return -1;
    }
    return 0;
}

/* Without its newline, and with no NUL, which a document cannot hold. */
static struct doc *shown_text(const char *content, size_t length)
{
    length -= length && content[length - 1] == '\n';
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < length && i < MAX_SHOWN_LINE_BYTES; i++)
        content[i] ? buffer_add_char(&text, content[i]) : buffer_add_text(&text, "\\0");
    if (length > MAX_SHOWN_LINE_BYTES)
        buffer_addf(&text, "... (%zu more bytes)", length - MAX_SHOWN_LINE_BYTES);
    return doc_of_string(buffer_text(&text));
}

static struct doc *describe_line(const git_diff_line *line)
{
    static const char no_newline[] = " No newline at end of file";
    bool plain = strchr(" +-", line->origin);
    struct doc *out = doc_array();
    doc_append(out, doc_of_int(plain ? line->origin : '\\'));
    doc_append(out, doc_of_int(plain && line->old_lineno > 0 ? line->old_lineno : 0));
    doc_append(out, doc_of_int(plain && line->new_lineno > 0 ? line->new_lineno : 0));
    doc_append(out, plain ? shown_text(line->content, line->content_len) : doc_of_string(no_newline));
    return out;
}

int reader_hunks(struct reader *reader, struct reader_request *request, struct error *err)
{
    const char *path = doc_string(request->body, "path", "");
    const struct delta delta = {
        (char *)path,
        tree_leaf(reader->repo, oid_read(request->body, "from"), doc_string(request->body, "old_path", path)),
        tree_leaf(reader->repo, oid_read(request->body, "to"), path)};
    AUTO_GIT(patch) *patch = NULL;
    if (changes_patch(reader->repo, &delta, &patch, err) < 0)
        return -1;
    int64_t lines_left = doc_int(request->body, "most", 0);
    size_t bytes = 0;
    const git_diff_hunk *hunk = NULL;
    const git_diff_line *line = NULL;
    for (size_t i = 0; git_patch_get_hunk(&hunk, NULL, patch, i) == 0; i++) {
        struct doc *out = doc_append_object(doc_child_array(request->reply, "hunks"));
        doc_set(out, "header", shown_text(hunk->header, hunk->header_len));
        for (size_t at = 0; git_patch_get_line_in_hunk(&line, patch, i, at) == 0; at++) {
            if (lines_left-- <= 0 || bytes > MAX_SHOWN_BYTES) {
                doc_set_bool(request->reply, "cut", true);
                return 0;
            }
            bytes += line->content_len < MAX_SHOWN_LINE_BYTES ? line->content_len : MAX_SHOWN_LINE_BYTES;
            doc_append(doc_child_array(out, "lines"), describe_line(line));
        }
    }
    return 0;
}

int reader_patch(struct reader *reader, struct reader_request *request, struct error *err)
{
    AUTO_GIT(diff) *diff = NULL;
    uint32_t flags = doc_bool(request->body, "binary") ? GIT_DIFF_SHOW_BINARY : 0;
    if (diff_snapshots(reader, request->body, flags, &diff, err) < 0)
        return -1;
    for (size_t i = 0; i < git_diff_num_deltas(diff); i++) {
        AUTO_GIT(patch) *patch = NULL;
        AUTO_GIT_BUF text = {0};
        if (git_patch_from_diff(&patch, diff, i) < 0 || (patch && git_patch_to_buf(&text, patch) < 0))
            return error_git(err, "cannot compare %s", git_diff_get_delta(diff, i)->new_file.path);
        if (fd_write_all(request->output, (struct bytes){(const uint8_t *)text.ptr, text.size}) < 0)
            return error_errno(err, "cannot write the patch");
    }
    return 0;
}
