#include "merge.h"

#include <string.h>

enum side { ANCESTOR, OURS, THEIRS, SIDES };

void merged_release(struct merged *merged)
{
    strings_release(&merged->conflicts);
    strings_release(&merged->resolved);
}

/* What merge_text() returns, unless it fails. */
enum { TEXT_CONFLICTED, TEXT_MERGED, NOT_TEXT };

static int merge_text(git_repository *repo, const struct leaf leaves[SIDES],
                      const git_merge_file_options *options, struct leaf *out, struct error *err)
{
    AUTO_GIT(blob) *ancestor = NULL;
    AUTO_GIT(blob) *ours = NULL;
    AUTO_GIT(blob) *theirs = NULL;
    git_blob **blobs[SIDES] = {&ancestor, &ours, &theirs};
    git_merge_file_input inputs[SIDES];
    for (size_t i = 0; i < SIDES; i++) {
        if (!leaf_is_file(leaves[i]) && (i != ANCESTOR || leaves[i].mode))
            return NOT_TEXT;
        if (leaves[i].mode && blob_load(repo, leaves[i].id, blobs[i], err) < 0)
            return -1;
        struct bytes content = blob_bytes(*blobs[i]);
        if (memchr(content.data, '\0', content.length))
            return NOT_TEXT;
        inputs[i] = (git_merge_file_input){GIT_MERGE_FILE_INPUT_VERSION, (const char *)content.data,
                                           content.length, "file", leaves[i].mode};
    }
    git_merge_file_result result = {0};
    if (git_merge_file(&result, &inputs[ANCESTOR], &inputs[OURS], &inputs[THEIRS], options) < 0)
        return error_git(err, "cannot merge");
    out->mode = leaves[OURS].mode == leaves[ANCESTOR].mode ? leaves[THEIRS].mode : leaves[OURS].mode;
    int stored = object_store(repo, GIT_OBJECT_BLOB, (struct bytes){(const uint8_t *)result.ptr, result.len},
                              &out->id, err);
    bool clean = result.automergeable;
    git_merge_file_result_free(&result);
    return stored < 0 ? -1 : clean ? TEXT_MERGED : TEXT_CONFLICTED;
}

int merge_leaves(git_repository *repo, struct leaf ancestor, struct leaf ours, struct leaf theirs,
                 struct leaf *out, struct error *err)
{
    if (leaf_same(ancestor, ours) || leaf_same(ancestor, theirs) || leaf_same(ours, theirs)) {
        *out = leaf_same(ancestor, ours) ? theirs : ours;
        return 1;
    }
    int result = merge_text(repo, (struct leaf[]){ancestor, ours, theirs}, NULL, out, err);
    return result < 0 ? -1 : result == TEXT_MERGED;
}

/* Returns 1 with what the path should hold, or 0. */
static int resolve(git_repository *repo, const struct merge *merge, const struct leaf leaves[SIDES],
                   struct leaf *out, struct error *err)
{
    if (merge->on_conflict == CONFLICT_STOPS)
        return 0;
    bool marking = merge->on_conflict == CONFLICT_IS_MARKED;
    git_merge_file_options options = GIT_MERGE_FILE_OPTIONS_INIT;
    options.our_label = merge->our_label;
    options.their_label = merge->their_label;
    options.favor = marking ? GIT_MERGE_FILE_FAVOR_NORMAL : GIT_MERGE_FILE_FAVOR_THEIRS;
    int result = merge_text(repo, leaves, &options, out, err);
    if (result != NOT_TEXT)
        return result < 0 ? -1 : 1;
    *out = marking && !leaves[THEIRS].mode ? leaves[OURS] : leaves[THEIRS];
    return !marking || !leaves[OURS].mode || !leaves[THEIRS].mode;
}

static int resolve_all(git_repository *repo, const struct merge *merge, git_index *index,
                       struct deltas *edits, struct merged *out, struct error *err)
{
    for (size_t at = 0; at < git_index_entrycount(index);) {
        const char *path = git_index_get_byindex(index, at)->path;
        struct leaf leaves[SIDES] = {0};
        bool conflicted = false;
        for (const git_index_entry *entry;
             (entry = git_index_get_byindex(index, at)) && str_equal(entry->path, path); at++) {
            int stage = git_index_entry_stage(entry);
            conflicted |= stage != 0;
            if (stage)
                leaves[stage - 1] = (struct leaf){entry->mode, entry->id};
        }
        struct leaf result = {0};
        int resolved = conflicted ? resolve(repo, merge, leaves, &result, err) : 0;
        if (resolved < 0)
            return -1;
        if (conflicted)
            strings_add(resolved ? &out->resolved : &out->conflicts, path);
        if (resolved)
            deltas_add(edits, path, (struct leaf){0}, result);
    }
    return 0;
}

/* libgit2 misses some files that collide with a folder, and would drop one of the two from the tree. */
static void find_collisions(git_index *index, const struct deltas *edits, struct strings *conflicts)
{
    AUTO_STRINGS struct strings paths = {0};
    for (size_t i = 0; i < git_index_entrycount(index); i++)
        strings_add(&paths, git_index_get_byindex(index, i)->path);
    for (size_t i = 0; i < edits->count; i++)
        if (edits->items[i].to.mode)
            strings_add(&paths, edits->items[i].path);
    strings_sort(&paths);
    for (size_t i = 0; i + 1 < paths.count; i++)
        for (size_t next = i + 1; next < paths.count && str_starts_with(paths.items[next], paths.items[i]);
             next++)
            if (paths.items[next][strlen(paths.items[i])] == '/')
                strings_add_once(conflicts, paths.items[i]);
}

int merge_trees(git_repository *repo, const struct merge *merge, struct merged *out, struct error *err)
{
    if (oid_same(merge->ancestor, merge->ours) || oid_same(merge->ancestor, merge->theirs) ||
        oid_same(merge->ours, merge->theirs)) {
        out->tree = oid_same(merge->ancestor, merge->ours) ? merge->theirs : merge->ours;
        return 0;
    }
    AUTO_GIT(tree) *ancestor = NULL;
    AUTO_GIT(tree) *ours = NULL;
    AUTO_GIT(tree) *theirs = NULL;
    AUTO_GIT(index) *index = NULL;
    AUTO_DELTAS struct deltas edits = {0};
    git_merge_options options = GIT_MERGE_OPTIONS_INIT;
    options.flags |= GIT_MERGE_SKIP_REUC;
    if (tree_load(repo, merge->ancestor, &ancestor, err) < 0 ||
        tree_load(repo, merge->ours, &ours, err) < 0 || tree_load(repo, merge->theirs, &theirs, err) < 0)
        return -1;
    if (git_merge_trees(&index, repo, ancestor, ours, theirs, &options) < 0)
        return error_git(err, "cannot merge");
    if (resolve_all(repo, merge, index, &edits, out, err) < 0)
        return -1;
    if (git_index_conflict_cleanup(index) < 0)
        return error_git(err, "cannot merge");
    find_collisions(index, &edits, &out->conflicts);
    if (out->conflicts.count)
        return 0;
    git_oid clean;
    if (git_index_write_tree_to(&clean, index, repo) < 0)
        return error_git(err, "cannot store the merge");
    return tree_edit(repo, clean, &edits, &out->tree, err);
}
