/* A filter such as git-crypt needs a key, which stays outside. Inside, git then looks each file up in a table
 * that is made here, and takes a changed one as it is. Such a file is filtered when it lands, and until then
 * no commit that holds it reaches the user's repository. */
#include "task.h"

#include <string.h>

#include "../beneath.h"
#include "private_config.h"
#include "replay.h"

enum { MAX_TABULATED = 2000 };

static bool has_own_filter(git_repository *repo, const char *path, struct leaf leaf)
{
    const char *filter = NULL;
    return leaf_is_file(leaf) && git_attr_get(&filter, repo, 0, path, "filter") == 0 &&
           git_attr_value(filter) == GIT_ATTR_VALUE_STRING && !str_equal(filter, "lfs");
}

static void tabulate(git_repository *repo, int git_dir, git_oid given, git_oid result)
{
    AUTO_GIT(blob) *blob = NULL;
    AUTO_FREE char *path = path_join(FILTER_TABLE, oid_text(given).hex);
    struct error ignored;
    if (blob_load(repo, result, &blob, &ignored) == 0)
        beneath_write(git_dir, path, blob_bytes(blob), &ignored);
}

void filters_tabulate(struct task *task, git_oid head, git_oid snapshot)
{
    AUTO_FREE char *folder = task_path(task, WORK_GIT_FOLDER, (size_t)0);
    AUTO_DELTAS struct deltas deltas = {0};
    struct error ignored;
    git_oid tree;
    if (!user_repo_has_filters(task->repo) || commit_tree_id(task->repo, head, &tree, &ignored) < 0)
        return;
    AUTO_FD int git_dir = dir_open(AT_FDCWD, folder, &ignored);
    deltas_between(task->repo, tree, snapshot, &deltas, &ignored);
    for (size_t i = 0, done = 0; i < deltas.count && done < MAX_TABULATED; i++) {
        const struct delta *delta = &deltas.items[i];
        struct leaf stored;
        if (!has_own_filter(task->repo, delta->path, delta->to) ||
            leaf_as_stored(task->repo, delta->path, delta->to, &stored, &ignored) < 0)
            continue;
        tabulate(task->repo, git_dir, delta->to.id, stored.id);
        tabulate(task->repo, git_dir, stored.id, delta->to.id);
        done++;
    }
}

/* Whether the filter gives `leaf` back for `content`, or else gives something new each time, as some ciphers
 * do. */
static bool may_be_stored_as(git_repository *repo, const char *path, struct bytes content, struct leaf leaf)
{
    const struct git_command clean = {GIT_ARGUMENTS("hash-object", "--stdin", "--path", path), content};
    struct error ignored;
    git_oid once, again;
    return user_git_id(repo, clean, &once, &ignored) == 0 &&
           (oid_same(once, leaf.id) ||
            (user_git_id(repo, clean, &again, &ignored) == 0 && !oid_same(once, again)));
}

/* It is not what the filter makes of any file, and storing it again changes it. */
bool leaf_missed_filter(git_repository *repo, const char *path, struct leaf leaf)
{
    AUTO_BUFFER struct buffer content = {0};
    const struct work_id id = oid_text(leaf.id);
    const struct git_command smudge = {GIT_ARGUMENTS("cat-file", "--filters", "--path", path, id.hex),
                                       .output = &content};
    struct error ignored;
    struct leaf stored;
    if (!has_own_filter(repo, path, leaf) || (user_git_run(repo, &smudge, &ignored) == 0 &&
                                              !oid_same(blob_id_of(buffer_bytes(&content)), leaf.id) &&
                                              may_be_stored_as(repo, path, buffer_bytes(&content), leaf)))
        return false;
    return leaf_as_stored(repo, path, leaf, &stored, &ignored) < 0 || !leaf_same(stored, leaf);
}

/* Which files a new line means is known only once the checkout has it, and the user has seen it. */
static bool names_new_filter(git_repository *repo, const struct delta *delta)
{
    AUTO_GIT(blob) *blob = NULL;
    AUTO_BUFFER struct buffer users = {0}, text = {0};
    AUTO_STRINGS struct strings known = {0}, lines = {0};
    if (!str_equal(path_base(delta->path), ".gitattributes") || !leaf_is_file(delta->to) ||
        blob_load(repo, delta->to.id, &blob, &(struct error){0}) < 0)
        return false;
    buffer_add(&text, blob_bytes(blob).data, blob_bytes(blob).length);
    user_file_add(&users, git_repository_workdir(repo), delta->path);
    strings_split(&known, buffer_text(&users), "\r\n");
    strings_split(&lines, buffer_text(&text), "\r\n");
    for (size_t i = 0; i < lines.count; i++)
        if (strstr(lines.items[i], "filter=") && !strstr(lines.items[i], "filter=lfs") &&
            !strings_contain(&known, lines.items[i]))
            return true;
    return false;
}

static int check_commit(git_repository *repo, git_oid id, struct error *err)
{
    AUTO_GIT(commit) *commit = NULL;
    AUTO_DELTAS struct deltas deltas = {0};
    git_oid before;
    if (git_commit_lookup(&commit, repo, &id) < 0)
        return error_git(err, "cannot read a commit");
    if (commit_tree_id(repo, git_commit_parentcount(commit) ? *git_commit_parent_id(commit, 0) : NO_OID,
                       &before, err) < 0 ||
        deltas_between(repo, before, *git_commit_tree_id(commit), &deltas, err) < 0)
        return -1;
    for (size_t i = 0; i < deltas.count; i++)
        if (names_new_filter(repo, &deltas.items[i]))
            return error_set(err,
                             "the commit %.12s gives files a filter that could not run inside; land that "
                             "line first, with `weir land NAME -- %s`",
                             oid_text(id).hex, deltas.items[i].path);
    for (size_t i = 0; i < deltas.count; i++)
        if (leaf_missed_filter(repo, deltas.items[i].path, deltas.items[i].to))
            return error_set(err, "the commit %.12s holds %s without its filter, which a land applies",
                             oid_text(id).hex, deltas.items[i].path);
    return 0;
}

int filters_check_commits(git_repository *repo, git_oid tip, const struct oids *known, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0}, output = {0};
    if (user_repo_ask_settings(repo, err) < 0)
        return -1;
    if (!user_repo_has_filters(repo))
        return 0;
    buffer_addf(&input, "%s\n", oid_text(tip).hex);
    for (size_t i = 0; i < known->count; i++)
        buffer_addf(&input, "^%s\n", oid_text(known->items[i]).hex);
    const struct git_command list = {GIT_ARGUMENTS("rev-list", "--stdin", "--not", "--remotes"),
                                     buffer_bytes(&input), .output = &output};
    if (user_git_run(repo, &list, err) < 0)
        return -1;
    for (size_t at = 0; at < output.length; at += WORK_ID_DIGITS + 1)
        if (check_commit(repo, oid_parse(output.data + at), err) < 0)
            return -1;
    return 0;
}

char *filters_find_plain_text(git_repository *repo, git_oid snapshot)
{
    AUTO_DELTAS struct deltas deltas = {0};
    struct error ignored;
    git_oid head;
    if (user_repo_ask_settings(repo, &ignored) == 0 && user_repo_has_filters(repo) &&
        commit_tree_id(repo, user_repo_head(repo), &head, &ignored) == 0)
        deltas_between(repo, head, snapshot, &deltas, &ignored);
    for (size_t i = 0; i < deltas.count; i++) {
        const char *filter = NULL;
        if (!has_own_filter(repo, deltas.items[i].path, deltas.items[i].to) ||
            git_attr_get(&filter, repo, 0, deltas.items[i].path, "filter") < 0)
            continue;
        /* A filter that only strips, and has nothing to undo, keeps no secret. */
        AUTO_FREE char *key = str_format("filter.%s.smudge", filter), *smudge = user_repo_setting(repo, key);
        if (smudge && !str_equal(smudge, "cat"))
            return str_copy(deltas.items[i].path);
    }
    return NULL;
}

int filters_hand_over(struct task *task, int git_dir, git_oid head, struct error *err)
{
    AUTO_FREE char *folder = task_path(task, WORK_FOLDER "/handed"),
                   *packs = path_join(folder, STORE_FLUSHED "/pack");
    AUTO_STRINGS struct strings names = {0};
    git_oid users = user_repo_head(task->repo);
    if (!oid_is_set(head) || !user_repo_has_filters(task->repo) || task_publish_commit(task, head, err) == 0)
        return 0;
    if (tree_remove(AT_FDCWD, folder, err) < 0 ||
        store_pack_into(task->repo, folder, &(struct roots){.commits = {&head, 1}},
                        &(struct oids){&users, oid_is_set(users)}, err) < 0 ||
        dir_list(AT_FDCWD, packs, &names, err) < 0)
        return -1;
    /* git looks for the index, which sorts first and so is written last. */
    for (size_t i = names.count; i-- > 0;) {
        AUTO_FREE char *from = path_join(packs, names.items[i]),
                       *to = path_join("objects/pack", names.items[i]);
        AUTO_BUFFER struct buffer content = {0};
        if (file_read(AT_FDCWD, from, WORK_MAX_FILE_BYTES, &content, err) < 0 ||
            beneath_write(git_dir, to, buffer_bytes(&content), err) < 0)
            return -1;
    }
    return tree_remove(AT_FDCWD, folder, err);
}
