/* Looking into trees, comparing them and editing them. */
#include "globs.h"
#include "objects.h"

#include <stdlib.h>

bool leaf_same(struct leaf a, struct leaf b)
{
    return a.mode == b.mode && (!a.mode || oid_same(a.id, b.id));
}

bool leaf_is_file(struct leaf leaf)
{
    return leaf.mode == GIT_FILEMODE_BLOB || leaf.mode == GIT_FILEMODE_BLOB_EXECUTABLE;
}

static bool is_folder(const git_tree_entry *entry)
{
    return entry && git_tree_entry_filemode(entry) == GIT_FILEMODE_TREE;
}

static struct leaf leaf_of(const git_tree_entry *entry)
{
    if (!entry || is_folder(entry))
        return (struct leaf){0};
    return (struct leaf){git_tree_entry_filemode(entry), *git_tree_entry_id(entry)};
}

static git_tree_entry *find_entry(git_repository *repo, git_oid id, const char *path)
{
    AUTO_GIT(tree) *tree = NULL;
    git_tree_entry *entry = NULL;
    if (!oid_is_set(id) || git_tree_lookup(&tree, repo, &id) < 0 ||
        git_tree_entry_bypath(&entry, tree, path) < 0)
        return NULL;
    return entry;
}

struct leaf tree_leaf(git_repository *repo, git_oid tree, const char *path)
{
    AUTO_GIT(tree_entry) *entry = find_entry(repo, tree, path);
    return leaf_of(entry);
}

bool tree_has(git_repository *repo, git_oid tree, const char *path)
{
    AUTO_GIT(tree_entry) *entry = find_entry(repo, tree, path);
    return entry;
}

void deltas_add(struct deltas *deltas, const char *path, struct leaf from, struct leaf to)
{
    *ARRAY_PUSH(deltas->items, deltas->count) = (struct delta){str_copy(path), from, to};
}

void deltas_release(struct deltas *deltas)
{
    for (size_t i = 0; i < deltas->count; i++)
        free(deltas->items[i].path);
    free(deltas->items);
    *deltas = (struct deltas){0};
}

struct comparison {
    git_repository *repo;
    struct deltas *out;
    struct buffer path;
    size_t depth;
    size_t visited; /* a few trees that name each other many times can stand for any number of paths */
};

static int compare_trees(struct comparison *walk, git_oid from, git_oid to, struct error *err);

static int compare_entries(struct comparison *walk, const git_tree_entry *from, const git_tree_entry *to,
                           struct error *err)
{
    const git_tree_entry *either = from ? from : to;
    if (from && to && git_oid_equal(git_tree_entry_id(from), git_tree_entry_id(to)) &&
        git_tree_entry_filemode(from) == git_tree_entry_filemode(to))
        return 0;
    size_t length = walk->path.length;
    buffer_addf(&walk->path, "%s%s", length ? "/" : "", git_tree_entry_name(either));
    if (!entry_name_is_safe(git_tree_entry_name(either)))
        return error_set(err, "'%s' is not a path that git allows", walk->path.data);
    if (++walk->visited > 2 * WORK_MAX_FILES || walk->depth > WORK_MAX_DEPTH)
        return error_set(err, "a tree has more than %d files or %d levels", WORK_MAX_FILES, WORK_MAX_DEPTH);

    int result = 0;
    if (is_folder(either)) {
        walk->depth++;
        result = compare_trees(walk, from ? *git_tree_entry_id(from) : NO_OID,
                               to ? *git_tree_entry_id(to) : NO_OID, err);
        walk->depth--;
    } else {
        deltas_add(walk->out, walk->path.data, leaf_of(from), leaf_of(to));
    }
    buffer_truncate(&walk->path, length);
    return result;
}

static int compare_trees(struct comparison *walk, git_oid from, git_oid to, struct error *err)
{
    AUTO_GIT(tree) *old = NULL;
    AUTO_GIT(tree) *new = NULL;
    if (tree_load(walk->repo, from, &old, err) < 0 || tree_load(walk->repo, to, &new, err) < 0)
        return -1;
    for (size_t i = 0, j = 0;;) {
        const git_tree_entry *a = old ? git_tree_entry_byindex(old, i) : NULL;
        const git_tree_entry *b = new ? git_tree_entry_byindex(new, j) : NULL;
        if (!a && !b)
            return 0;
        int order = !a ? 1 : !b ? -1 : git_tree_entry_cmp(a, b);
        if (compare_entries(walk, order <= 0 ? a : NULL, order >= 0 ? b : NULL, err) < 0)
            return -1;
        i += order <= 0;
        j += order >= 0;
    }
}

int deltas_between(git_repository *repo, git_oid from, git_oid to, struct deltas *out, struct error *err)
{
    struct comparison walk = {.repo = repo, .out = out};
    int result = oid_same(from, to) ? 0 : compare_trees(&walk, from, to, err);
    buffer_release(&walk.path);
    return result;
}

static int update_tree(git_repository *repo, git_oid *id, const struct deltas *edits,
                       git_tree_update_t action, struct error *err)
{
    AUTO_FREE git_tree_update *updates = NULL;
    size_t count = 0;
    for (size_t i = 0; i < edits->count; i++) {
        const struct delta *edit = &edits->items[i];
        if (action == GIT_TREE_UPDATE_UPSERT ? edit->to.mode != 0
                                             : !edit->to.mode && tree_leaf(repo, *id, edit->path).mode)
            *ARRAY_PUSH(updates, count) = (git_tree_update){action, edit->to.id, edit->to.mode, edit->path};
    }
    AUTO_GIT(tree) *tree = NULL;
    if (count && tree_load(repo, *id, &tree, err) < 0)
        return -1;
    if (count && git_tree_create_updated(id, repo, tree, count, updates) < 0)
        return error_git(err, "cannot combine the files");
    return 0;
}

/* Removing comes first, so that a file can take a folder's place. */
int tree_edit(git_repository *repo, git_oid tree, const struct deltas *edits, git_oid *out, struct error *err)
{
    if (update_tree(repo, &tree, edits, GIT_TREE_UPDATE_REMOVE, err) < 0 ||
        update_tree(repo, &tree, edits, GIT_TREE_UPDATE_UPSERT, err) < 0)
        return -1;
    *out = tree;
    return oid_is_set(tree) ? 0 : commit_tree_id(repo, NO_OID, out, err);
}
