#include "changes.h"

#include <ctype.h>
#include <string.h>

static int load_side(git_repository *repo, struct leaf leaf, git_blob **out, struct error *err)
{
    return leaf.mode && leaf.mode != GIT_FILEMODE_COMMIT ? blob_load(repo, leaf.id, out, err) : 0;
}

static bool is_too_large(git_repository *repo, struct leaf leaf)
{
    AUTO_GIT(odb) *odb = NULL;
    size_t size = 0;
    git_object_t type = GIT_OBJECT_ANY;
    return leaf_is_file(leaf) && git_repository_odb(&odb, repo) == 0 &&
           git_odb_read_header(&size, &type, odb, &leaf.id) == 0 && size > WORK_MAX_DIFF_BYTES;
}

git_blob *changes_small_file(git_repository *repo, struct leaf leaf)
{
    git_blob *blob = NULL;
    return leaf_is_file(leaf) && !is_too_large(repo, leaf) && git_blob_lookup(&blob, repo, &leaf.id) == 0
               ? blob
               : NULL;
}

/* It is a script; or it was text; or it is lines, with hardly a byte that text has not. */
static bool is_masked(const git_blob *old, const git_blob *new)
{
    enum { BYTES_PER_ODD_ONE = 50 };
    const struct bytes content = blob_bytes(new);
    if (!new || !git_blob_is_binary(new))
        return false;
    if ((content.length > 2 && memcmp(content.data, "#!", 2) == 0) ||
        (blob_bytes(old).length && !git_blob_is_binary(old)))
        return true;
    size_t odd = 0;
    for (size_t i = 0; i < content.length; i++)
        odd += content.data[i] < ' ' && !isspace(content.data[i]);
    return odd <= 1 + content.length / BYTES_PER_ODD_ONE && memchr(content.data, '\n', content.length);
}

/* A binary file would also hide the text that replaces it. */
bool changes_need_forcing(const git_blob *old, const git_blob *new)
{
    return is_masked(old, new) || (old && new &&git_blob_is_binary(old) && !git_blob_is_binary(new));
}

bool changes_is_masked(git_repository *repo, const struct delta *delta)
{
    AUTO_GIT(blob) *new = changes_small_file(repo, delta->to);
    AUTO_GIT(blob) *old = new &&git_blob_is_binary(new) ? changes_small_file(repo, delta->from) : NULL;
    return is_masked(old, new);
}

int changes_patch(git_repository *repo, const struct delta *delta, git_patch **out, struct error *err)
{
    /* Shown as binary, without being loaded at every checkpoint. */
    if (is_too_large(repo, delta->from) || is_too_large(repo, delta->to))
        return git_patch_from_buffers(out, "\0a", 2, "file", "\0b", 2, "file", NULL) < 0
                   ? error_git(err, "cannot compare %s", delta->path)
                   : 0;
    AUTO_GIT(blob) *old = NULL;
    AUTO_GIT(blob) *new = NULL;
    if (load_side(repo, delta->from, &old, err) < 0 || load_side(repo, delta->to, &new, err) < 0)
        return -1;
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.max_size = WORK_MAX_DIFF_BYTES;
    options.flags = changes_need_forcing(old, new) ? GIT_DIFF_FORCE_TEXT : 0;
    /* The patch is made under a path that no git attribute matches, so that the reader and the writer get the
     * same hunks. */
    if (git_patch_from_blobs(out, old, "file", new, "file", &options) < 0)
        return error_git(err, "cannot compare %s", delta->path);
    return 0;
}

int changes_compare(git_repository *repo, const struct changes_scope *scope, git_diff **out,
                    struct error *err)
{
    AUTO_GIT(tree) *old = NULL;
    AUTO_GIT(tree) *new = NULL;
    if (!oid_same(scope->from, scope->to) &&
        (tree_load(repo, scope->from, &old, err) < 0 || tree_load(repo, scope->to, &new, err) < 0))
        return -1;
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = scope->diff_flags | GIT_DIFF_DISABLE_PATHSPEC_MATCH;
    options.pathspec = scope->paths;
    AUTO_FREE char *old_prefix = str_format("a%s/", scope->prefix ?: ""),
                   *new_prefix = str_format("b%s/", scope->prefix ?: "");
    options.old_prefix = old_prefix;
    options.new_prefix = new_prefix;
    options.max_size = WORK_MAX_DIFF_BYTES;
    options.id_abbrev = scope->diff_flags & GIT_DIFF_SHOW_BINARY ? WORK_ID_DIGITS : 7;
    return git_diff_tree_to_tree(out, repo, old, new, &options) < 0
               ? error_git(err, "cannot compare the snapshots")
               : 0;
}

/* libgit2 would walk both trees whole, so it is told which paths differ. */
int changes_find(git_repository *repo, git_oid from, git_oid to, uint32_t diff_flags, const char *prefix,
                 git_diff **out, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    if (deltas_between(repo, from, to, &deltas, err) < 0)
        return -1;
    AUTO_STRINGS struct strings paths = {0};
    bool few = deltas.count <= CHANGES_MAX_COUNTED;
    for (size_t i = 0; few && i < deltas.count; i++)
        strings_add(&paths, deltas.items[i].path);
    const struct changes_scope scope = {
        from, deltas.count ? to : from, {paths.items, paths.count}, diff_flags, prefix};
    git_diff_find_options renames = GIT_DIFF_FIND_OPTIONS_INIT;
    renames.flags = GIT_DIFF_FIND_RENAMES;
    if (changes_compare(repo, &scope, out, err) < 0)
        return -1;
    return few && git_diff_find_similar(*out, &renames) < 0 ? error_git(err, "cannot compare the snapshots")
                                                            : 0;
}

struct delta changes_delta(const git_diff_delta *found)
{
    return (struct delta){(char *)found->new_file.path,
                          {found->old_file.mode, found->old_file.id},
                          {found->new_file.mode, found->new_file.id}};
}

int changes_count(git_repository *repo, git_oid from, git_oid to, struct work_counts *out, struct error *err)
{
    AUTO_GIT(diff) *diff = NULL;
    if (!oid_same(from, to) &&
        changes_find(repo, from, to, GIT_DIFF_INCLUDE_TYPECHANGE, NULL, &diff, err) < 0)
        return -1;
    AUTO_STRINGS struct strings paths = {0};
    size_t count = diff ? git_diff_num_deltas(diff) : 0;
    size_t all_added = 0;
    size_t all_removed = 0;
    for (size_t i = 0; i < count && i < CHANGES_MAX_COUNTED; i++) {
        const git_diff_delta *found = git_diff_get_delta(diff, i);
        const struct delta delta = changes_delta(found);
        AUTO_GIT(patch) *patch = NULL;
        size_t added = 0;
        size_t removed = 0;
        if (changes_patch(repo, &delta, &patch, err) < 0)
            return -1;
        git_patch_line_stats(NULL, &added, &removed, patch);
        all_added += added;
        all_removed += removed;
        if (paths.count < WORK_LISTED_PATHS)
            strings_add(&paths, delta.path);
        if (paths.count < WORK_LISTED_PATHS && found->status == GIT_DELTA_RENAMED)
            strings_add(&paths, found->old_file.path);
    }
    strings_sort(&paths);
    *out = (struct work_counts){(int64_t)count, (int64_t)all_added, (int64_t)all_removed, paths};
    paths = (struct strings){0};
    return 0;
}

struct work_file changes_describe(const struct delta *delta, const char *flag)
{
    return (struct work_file){.path = str_copy(delta->path),
                              .old_mode = delta->from.mode,
                              .new_mode = delta->to.mode,
                              .flag = str_copy(flag)};
}
