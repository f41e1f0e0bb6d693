/* Which changes would run on the host once they have landed. */
#include "changes.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LINK_HOPS = 40 };

static struct doc *json_of(git_repository *repo, struct leaf leaf)
{
    AUTO_GIT(blob) *blob = NULL;
    struct error ignored;
    if (!leaf.mode)
        return doc_object();
    if (blob_load(repo, leaf.id, &blob, &ignored) < 0 || blob_bytes(blob).length > WORK_MAX_DIFF_BYTES)
        return NULL;
    return doc_parse(blob_bytes(blob), &ignored);
}

/* In this function and the next, what cannot be understood counts as a change. */
static bool changes_keys(const struct strings *keys, git_repository *repo, const struct delta *delta)
{
    AUTO_DOC struct doc *old = json_of(repo, delta->from);
    AUTO_DOC struct doc *new = json_of(repo, delta->to);
    for (size_t i = 0; old && new &&i < keys->count; i++) {
        const struct doc *before = doc_get(old, keys->items[i]);
        const struct doc *after = doc_get(new, keys->items[i]);
        if (after && (!before || !doc_equal(before, after)))
            return true;
    }
    return !old || !new;
}

static bool adds_words(const struct strings *words, git_repository *repo, const struct delta *delta)
{
    AUTO_GIT(patch) *patch = NULL;
    struct error ignored;
    if (changes_patch(repo, delta, &patch, &ignored) < 0 ||
        git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY)
        return true;
    const git_diff_line *line = NULL;
    for (size_t hunk = 0; hunk < git_patch_num_hunks(patch); hunk++)
        for (size_t at = 0; git_patch_get_line_in_hunk(&line, patch, hunk, at) == 0; at++)
            for (size_t i = 0; line->origin == GIT_DIFF_LINE_ADDITION && i < words->count; i++)
                if (memmem(line->content, line->content_len, words->items[i], strlen(words->items[i])))
                    return true;
    return false;
}

static bool load_lines(git_repository *repo, struct leaf leaf, struct strings *out)
{
    AUTO_GIT(blob) *blob = NULL;
    if (leaf.mode && (!leaf_is_file(leaf) || git_blob_lookup(&blob, repo, &leaf.id) < 0))
        return false;
    struct bytes content = blob_bytes(blob);
    if (content.length > GLOBS_MAX_BYTES || memchr(content.data, '\0', content.length))
        return false;
    AUTO_FREE char *text = str_copy_n((const char *)content.data, content.length);
    strings_split(out, text, "\n");
    return true;
}

/* Whether the old rules are all still there, in their order, with no new exception among them. */
static bool ignores_no_less(git_repository *repo, const struct delta *delta)
{
    AUTO_STRINGS struct strings old = {0};
    AUTO_STRINGS struct strings new = {0};
    if (!load_lines(repo, delta->from, &old) || !load_lines(repo, delta->to, &new))
        return false;
    for (size_t kept = 0, i = 0;; i++) {
        while (kept < old.count && old.items[kept][0] == '#')
            kept++;
        if (i == new.count)
            return kept == old.count;
        if (kept < old.count && str_equal(old.items[kept], new.items[i]))
            kept++;
        else if (strchr(new.items[i], '!'))
            return false;
    }
}

/* Resolves a path within the tree as the kernel would, through the tree's other links too. */
static bool leaves_tree(git_repository *repo, git_oid tree, const char *path)
{
    AUTO_STRINGS struct strings reached = {0};
    AUTO_STRINGS struct strings ahead = {0};
    strings_split(&ahead, path, "/");
    for (size_t hops = 0; ahead.count;) {
        strings_add(&reached, ahead.items[0]);
        strings_remove(&ahead, 0);
        const char *name = reached.items[reached.count - 1];
        size_t back = str_equal(name, "..") ? 2 : str_equal(name, ".") ? 1 : 0;
        if (back > reached.count || (!back && !entry_name_is_safe(name)))
            return true;
        AUTO_FREE char *here = strings_join(&reached, "/");
        struct leaf leaf = back ? (struct leaf){0} : tree_leaf(repo, tree, here);
        if (leaf.mode == GIT_FILEMODE_LINK) {
            AUTO_GIT(blob) *blob = NULL;
            if (++hops > MAX_LINK_HOPS || git_blob_lookup(&blob, repo, &leaf.id) < 0 ||
                blob_bytes(blob).length > GLOB_MAX_BYTES)
                return true;
            AUTO_FREE char *rest = strings_join(&ahead, "/");
            AUTO_FREE char *target =
                str_format("%.*s/%s", (int)blob_bytes(blob).length, blob_bytes(blob).data, rest);
            if (target[0] == '/')
                return true;
            strings_release(&ahead);
            strings_split(&ahead, target, "/");
            back = 1;
        }
        while (back--)
            strings_remove(&reached, reached.count - 1);
    }
    return false;
}

const char *run_flags_judge(const struct run_flags *flags, git_repository *repo, git_oid to,
                            const struct delta *delta)
{
    bool is_link = delta->to.mode == GIT_FILEMODE_LINK;
    if (is_link && leaves_tree(repo, to, delta->path))
        return "it is a link that leaves the project";
    if (is_link && path_base(delta->path)[0] == '.')
        return "it is a link where tools look for their settings";
    if (str_equal(path_base(delta->path), ".gitignore") && !ignores_no_less(repo, delta))
        return "files that are ignored now, such as secrets, could get into sessions";
    for (size_t i = 0; i < flags->count; i++) {
        const struct run_flag *flag = &flags->items[i];
        if (!globs_cover(&flag->paths, delta->path, is_link))
            continue;
        if (is_link || (!flag->keys.count && !flag->words.count) ||
            (flag->keys.count && changes_keys(&flag->keys, repo, delta)) ||
            (flag->words.count && adds_words(&flag->words, repo, delta)))
            return flag->why;
    }
    return NULL;
}
