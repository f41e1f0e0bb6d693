#include "user_git.h"
#include "weir/sys/git.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <git2/sys/repository.h>

static int explain_open_failure(const char *checkout, int code, struct error *err)
{
    const char *message = git_error_last() ? git_error_last()->message : "";
    if (code == GIT_ENOTFOUND)
        return error_coded(err, ENOTDIR, "%s is not a git repository; run `git init` there first", checkout);
    if (strstr(message, "objectformat") || strstr(message, "object format"))
        return error_set(err, "%s is a SHA-256 repository, which libgit2 cannot read; use `--mode trusted`",
                         checkout);
    if (strstr(message, "refstorage"))
        return error_set(err,
                         "%s keeps its refs in a reftable, which libgit2 cannot read; "
                         "`git refs migrate --ref-format=files` converts it",
                         checkout);
    return error_git(err, "cannot open the repository at %s", checkout);
}

int user_repo_open(const char *checkout, git_repository **out, struct error *err)
{
    int code = git_repository_open_ext(out, checkout, GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);
    if (code < 0)
        return explain_open_failure(checkout, code, err);
    if (!git_repository_workdir(*out))
        return error_set(err, "%s is a bare repository; run weir in a checkout of it", checkout);
    /* libgit2 would read the index for attributes, and fail on a split or sparse one. Only git reads it. */
    AUTO_GIT(index) *empty = NULL;
    if (git_index_new(&empty) < 0 || git_repository_set_index(*out, empty) < 0)
        return error_git(err, "cannot open the repository at %s", checkout);
    /* Older versions of libgit2 skip this file, where sparse checkouts keep their settings. */
    AUTO_FREE char *own_config = path_join(git_repository_path(*out), "config.worktree");
    AUTO_GIT(config) *config = NULL;
    if (path_exists(AT_FDCWD, own_config) && git_repository_config(&config, *out) == 0)
        git_config_add_file_ondisk(config, own_config, GIT_CONFIG_LEVEL_APP, *out, 0);
    return 0;
}

int user_repo_check_idle(git_repository *repo, struct error *err)
{
    int state = git_repository_state(repo);
    if (state == GIT_REPOSITORY_STATE_NONE || state == GIT_REPOSITORY_STATE_BISECT)
        return 0;
    const char *what = state == GIT_REPOSITORY_STATE_MERGE                 ? "merge"
                       : state <= GIT_REPOSITORY_STATE_REVERT_SEQUENCE     ? "revert"
                       : state <= GIT_REPOSITORY_STATE_CHERRYPICK_SEQUENCE ? "cherry-pick"
                                                                           : "rebase";
    return error_set(err, "a %s is under way in the checkout; finish it, or run `git %s --abort`", what,
                     what);
}

git_oid user_repo_head(git_repository *repo)
{
    git_oid head;
    return git_reference_name_to_id(&head, repo, "HEAD") == 0 ? head : NO_OID;
}

char *user_repo_head_ref(git_repository *repo)
{
    AUTO_GIT(reference) *head = NULL;
    const char *target =
        git_reference_lookup(&head, repo, "HEAD") == 0 ? git_reference_symbolic_target(head) : NULL;
    return str_copy(target ? target : "HEAD");
}

static bool head_names(const char *folder, const char *ref)
{
    AUTO_BUFFER struct buffer head = {0};
    user_file_add(&head, folder, "HEAD");
    return head.length && str_equal(str_after(str_trim(head.data), "ref: "), ref);
}

/* git_branch_is_checked_out() opens every worktree as a repository, which is slow with many sessions. */
bool user_repo_has_checked_out(git_repository *repo, const char *ref)
{
    AUTO_FREE char *linked = path_join(git_repository_commondir(repo), "worktrees");
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, linked, &names, &(struct error){0});
    bool found = head_names(git_repository_commondir(repo), ref);
    for (size_t i = 0; !found && i < names.count; i++) {
        AUTO_FREE char *folder = path_join(linked, names.items[i]);
        found = head_names(folder, ref);
    }
    return found;
}

char *user_repo_setting(git_repository *repo, const char *key)
{
    AUTO_GIT(config) *config = NULL;
    AUTO_GIT_BUF value = {0};
    if (git_repository_config(&config, repo) < 0 || git_config_get_string_buf(&value, config, key) < 0)
        return NULL;
    return str_copy(value.ptr);
}

bool user_repo_switch(git_repository *repo, const char *key)
{
    AUTO_GIT(config) *config = NULL;
    int value = 0;
    return git_repository_config(&config, repo) == 0 && git_config_get_bool(&value, config, key) == 0 &&
           value;
}

void user_file_add(struct buffer *out, const char *folder, const char *name)
{
    AUTO_FREE char *path = name[0] == '/' ? str_copy(name) : path_join(folder, name);
    struct error ignored;
    file_read(AT_FDCWD, path, WORK_MAX_FILE_BYTES, out, &ignored);
}

char *user_repo_rules(git_repository *repo, const char *key, const char *xdg_name, const char *info_name)
{
    AUTO_GIT(config) *config = NULL;
    AUTO_GIT_BUF global = {0};
    AUTO_FREE char *weir_config = path_config();
    AUTO_FREE char *config_home = path_parent(weir_config);
    struct buffer text = {0};
    if (git_repository_config(&config, repo) == 0 && git_config_get_path(&global, config, key) == 0)
        user_file_add(&text, git_repository_workdir(repo), global.ptr);
    else
        user_file_add(&text, config_home, xdg_name);
    buffer_add_char(&text, '\n');
    user_file_add(&text, git_repository_commondir(repo), info_name);
    return buffer_take(&text);
}

int user_git_run(git_repository *repo, const struct git_command *command, struct error *err)
{
    static char *const for_own_index[] = {"core.splitIndex=false", "submodule.recurse=false", NULL};
    const char *work_tree = command->work_tree ?: git_repository_workdir(repo);
    AUTO_STRINGS struct strings variables = {0};
    strings_set_variable(&variables, "GIT_DIR", git_repository_path(repo));
    strings_set_variable(&variables, "GIT_WORK_TREE", work_tree);
    strings_set_variable(&variables, "GIT_INDEX_FILE", command->index_file);
    strings_add(&variables, "GIT_NO_REPLACE_OBJECTS=1");
    strings_add_all(&variables, command->variables);
    const struct git_run run = {work_tree,
                                command->arguments,
                                command->input,
                                command->index_file ? for_own_index : NULL,
                                variables.items,
                                .input_fd = command->input_fd,
                                .lock = command->lock};
    return git_run(&run, command->output, err);
}

int user_git_id(git_repository *repo, struct git_command command, git_oid *out, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    command.output = &output;
    if (user_git_run(repo, &command, err) < 0)
        return -1;
    *out = oid_parse(buffer_text(&output));
    return oid_is_set(*out) ? 0 : error_set(err, "git %s printed no id", command.arguments[0]);
}

int user_git_records(git_repository *repo, struct git_command command, struct strings *out, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    command.output = &output;
    if (user_git_run(repo, &command, err) < 0)
        return -1;
    for (size_t at = 0; at < output.length; at += strlen(output.data + at) + 1)
        strings_add(out, output.data + at);
    return 0;
}

/* Through git, because libgit2 1.5 cannot walk a shallow history. */
int user_git_commits(git_repository *repo, git_oid tip, const struct oids *known, struct oids *out,
                     struct error *err)
{
    if (!oid_is_set(tip) || oids_contain(known, tip))
        return 0;
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer output = {0};
    AUTO_FREE char *most = str_format("--max-count=%d", WORK_MAX_COMMITS + 1);
    buffer_addf(&input, "%s\n", oid_text(tip).hex);
    for (size_t i = 0; i < known->count; i++)
        buffer_addf(&input, "^%s\n", oid_text(known->items[i]).hex);
    const struct git_command command = {GIT_ARGUMENTS("rev-list", "--first-parent", most, "--stdin"),
                                        buffer_bytes(&input), .output = &output};
    if (user_git_run(repo, &command, err) < 0)
        return -1;
    for (size_t at = 0; at < output.length; at += sizeof(struct work_id))
        *ARRAY_PUSH(out->items, out->count) = oid_parse(output.data + at);
    return 0;
}

int commit_store(git_repository *repo, git_oid tree, const struct oids *parents, const char *message,
                 git_oid *out, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    long long now = clock_unix_ms() / 1000;
    buffer_addf(&text, "tree %s\n", oid_text(tree).hex);
    for (size_t i = 0; i < parents->count; i++)
        if (oid_is_set(parents->items[i]))
            buffer_addf(&text, "parent %s\n", oid_text(parents->items[i]).hex);
    buffer_addf(&text, "author weir <weir@localhost> %lld +0000\n", now);
    buffer_addf(&text, "committer weir <weir@localhost> %lld +0000\n\n%s\n", now, message);
    return object_store(repo, GIT_OBJECT_COMMIT, buffer_bytes(&text), out, err);
}

int own_ref_set(git_repository *repo, const char *name, git_oid id, struct error *err)
{
    AUTO_FREE char *left_by_a_kill = str_format("%s%s.lock", git_repository_commondir(repo), name);
    unlink(left_by_a_kill);
    AUTO_GIT(reference) *ref = NULL;
    int code = oid_is_set(id) ? git_reference_create(&ref, repo, name, &id, true, OWN_REF_MESSAGE)
                              : git_reference_remove(repo, name);
    return code < 0 && (oid_is_set(id) || code != GIT_ENOTFOUND) ? error_git(err, "cannot update %s", name)
                                                                 : 0;
}

void pins_add_merge_base(struct pins *pins, const struct merge_base *merge_base)
{
    oids_add(&pins->trees, merge_base->base);
    oids_add(&pins->trees, merge_base->carried);
    oids_add(&pins->commits, merge_base->base_head);
    oids_add(&pins->commits, merge_base->user_head);
    oids_add(&pins->commits, merge_base->carried_head);
}

int pins_store(git_repository *repo, const char *ref, struct pins *pins, struct error *err)
{
    AUTO_OIDS struct oids trees = pins->trees;
    AUTO_OIDS struct oids commits = pins->commits;
    *pins = (struct pins){0};
    AUTO_BUFFER struct buffer entries = {0};
    for (size_t i = 0; i < trees.count; i++) {
        buffer_addf(&entries, "40000 %06zu", i);
        buffer_add_char(&entries, '\0');
        buffer_add(&entries, trees.items[i].id, sizeof trees.items[i].id);
    }
    git_oid tree;
    git_oid commit;
    if (object_store(repo, GIT_OBJECT_TREE, buffer_bytes(&entries), &tree, err) < 0 ||
        commit_store(repo, tree, &commits, "Kept by weir", &commit, err) < 0)
        return -1;
    return own_ref_set(repo, ref, commit, err);
}
