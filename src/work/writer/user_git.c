#include "user_git.h"
#include "weir/store.h"
#include "weir/sys/git.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <git2/sys/repository.h>
#include <poll.h>
#include <stdio.h>

enum { INDEX_PATIENCE_MS = 3000, INDEX_RETRY_MS = 50 };

static int explain_open_failure(const char *checkout, int code, struct error *err)
{
    const char *message = git_error_last() ? git_error_last()->message : "";
    if (code == GIT_ENOTFOUND)
        return error_coded(err, ENOTDIR, "%s is not a git repository; run `git init` there first", checkout);
    if (strstr(message, "objectformat") || strstr(message, "object format"))
        return error_set(err, "%s is a SHA-256 repository, which weir cannot read; use `--mode trusted`",
                         checkout);
    if (strstr(message, "refstorage"))
        return error_set(err,
                         "%s keeps its refs in a reftable, which weir cannot read; "
                         "`git refs migrate --ref-format=files` converts it",
                         checkout);
    return error_git(err, "cannot open the repository at %s", checkout);
}

static int open_at(const char *path, const char *checkout, git_repository **out, struct error *err)
{
    int code = compat_open_repository(out, path);
    if (code < 0)
        return explain_open_failure(checkout, code, err);
    if (path != checkout && git_repository_set_workdir(*out, checkout, false) < 0)
        return error_git(err, "cannot open the repository for %s", checkout);
    if (!git_repository_workdir(*out))
        return error_set(err, "%s is a bare repository; run weir in a checkout of it", checkout);
    /* libgit2 would read the index for attributes, and fail on a split or sparse one. Only git reads it. */
    AUTO_GIT(index) *empty = NULL;
    if (git_index_new(&empty) < 0 || git_repository_set_index(*out, empty) < 0)
        return error_git(err, "cannot open the repository at %s", checkout);
    /* The ref database takes this option when it is made. Objects are flushed by the store, in batches. */
    git_refdb *refs = NULL;
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 1);
    git_repository_refdb(&refs, *out);
    git_libgit2_opts(GIT_OPT_ENABLE_FSYNC_GITDIR, 0);
    git_refdb_free(refs);
    return 0;
}

int user_repo_open(const char *checkout, git_repository **out, struct error *err)
{
    return open_at(checkout, checkout, out, err);
}

/* It takes the place of the empty folder whole, and flushed. */
static int make_bare(const char *path, struct error *err)
{
    AUTO_FREE char *draft = str_format("%s.%d", path, getpid());
    AUTO_GIT(repository) *repo = NULL;
    git_repository_init_options options = {GIT_REPOSITORY_INIT_OPTIONS_VERSION,
                                           GIT_REPOSITORY_INIT_BARE | GIT_REPOSITORY_INIT_MKDIR,
                                           .initial_head = "main"};
    if (git_repository_init_ext(&repo, draft, &options) < 0)
        return error_git(err, "cannot make %s", path);
    AUTO_FD int folder = dir_open(AT_FDCWD, draft, err);
    if (folder < 0 || file_flush(folder, "HEAD", err) < 0 || file_flush(folder, "config", err) < 0)
        return -1;
    return rename(draft, path) == 0 ? 0 : tree_remove(AT_FDCWD, draft, err);
}

int user_repo_open_project(const struct work_place *place, git_repository **out, struct error *err)
{
    AUTO_FREE char *own = path_join(place->checkout, ".git"),
                   *kept = path_join(place->project_dir, PROJECT_REPOSITORY), *head = path_join(kept, "HEAD");
    if (place->memory && dir_make(AT_FDCWD, place->checkout, 0700, err) < 0)
        return -1;
    if (!path_is_dir(AT_FDCWD, place->checkout))
        return error_set(err, "%s is no longer there; if it has moved, run `weir ls` in it once",
                         place->checkout);
    if (path_exists(AT_FDCWD, own) || !path_exists(AT_FDCWD, kept))
        return user_repo_open(place->checkout, out, err);
    if (!path_exists(AT_FDCWD, head) && make_bare(kept, err) < 0)
        return -1;
    return open_at(kept, place->checkout, out, err);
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

char *user_repo_hooks_folder(git_repository *repo)
{
    AUTO_GIT(config) *config = NULL;
    AUTO_GIT_BUF set = {0};
    bool is_set =
        git_repository_config(&config, repo) == 0 && git_config_get_path(&set, config, "core.hookspath") == 0;
    AUTO_FREE char *path = !is_set           ? path_join(git_repository_commondir(repo), "hooks")
                           : *set.ptr == '/' ? str_copy(set.ptr)
                                             : path_join(git_repository_workdir(repo), set.ptr);
    return path_tidy(path);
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

    const char *work_tree = command->work_tree ?: git_repository_workdir(repo);
    AUTO_STRINGS struct strings variables = {0};
    strings_set_variable(&variables, "GIT_DIR", git_repository_path(repo));
    strings_set_variable(&variables, "GIT_WORK_TREE", work_tree);
    strings_set_variable(&variables, "GIT_INDEX_FILE", command->index_file);
    strings_add(&variables, "GIT_NO_REPLACE_OBJECTS=1");
    AUTO_FREE char *objects = user_repo_setting(repo, SETTING_OBJECTS);
    AUTO_FREE char *alternates = user_repo_setting(repo, SETTING_ALTERNATES);
    bool in_store = objects && !command->lock && !command->work_tree && !command->users_objects;
    if (in_store) {
        strings_set_variable(&variables, "GIT_OBJECT_DIRECTORY", objects);
        strings_set_variable(&variables, "GIT_ALTERNATE_OBJECT_DIRECTORIES", alternates);
    }
    strings_add_all(&variables, command->variables);
    AUTO_STRINGS struct strings settings = {0};
    if (command->index_file)
        STRINGS_ADD(&settings, "core.splitIndex=false", "submodule.recurse=false");
    if (in_store && !command->as_configured)
        strings_add(&settings, "core.fsync=none,pack,pack-metadata");
    const struct git_run run = {work_tree,
                                command->arguments,
                                command->input,
                                settings.items,
                                variables.items,
                                .as_configured = command->as_configured,
                                .input_fd = command->input_fd,
                                .lock = command->lock};
    /* An editor or a prompt takes the index's lock for a moment. */
    for (int64_t deadline = clock_steady_ms() + INDEX_PATIENCE_MS; git_run(&run, command->output, err) < 0;
         poll(NULL, 0, INDEX_RETRY_MS))
        if (!command->lock || !strstr(err->message, "index.lock") || !clock_ms_until(deadline))
            return -1;
    return 0;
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
static int list_commits(git_repository *repo, const char *order, git_oid tip, const struct oids *known,
                        struct oids *out, struct error *err)
{
    if (!oid_is_set(tip) || oids_contain(known, tip))
        return 0;
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer output = {0};
    AUTO_FREE char *most = str_format("--max-count=%d", WORK_MAX_COMMITS + 1);
    buffer_addf(&input, "%s\n", oid_text(tip).hex);
    for (size_t i = 0; i < known->count; i++)
        buffer_addf(&input, "^%s\n", oid_text(known->items[i]).hex);
    const struct git_command command = {GIT_ARGUMENTS("rev-list", order, most, "--stdin"),
                                        buffer_bytes(&input), .output = &output};
    if (user_git_run(repo, &command, err) < 0)
        return -1;
    for (size_t at = 0; at < output.length; at += WORK_ID_DIGITS + 1)
        *ARRAY_PUSH(out->items, out->count) = oid_parse(output.data + at);
    return 0;
}

int user_git_commits(git_repository *repo, git_oid tip, const struct oids *known, struct oids *out,
                     struct error *err)
{
    return list_commits(repo, "--first-parent", tip, known, out, err);
}

int user_git_history(git_repository *repo, git_oid tip, const struct oids *known, struct oids *out,
                     struct error *err)
{
    if (list_commits(repo, "--topo-order", tip, known, out, err) < 0)
        return -1;
    return out->count > WORK_MAX_COMMITS
               ? error_set(err, "it has more than %d new commits; merge its branch with git",
                           WORK_MAX_COMMITS)
               : 0;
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
    if (!oid_is_set(id) && git_reference_lookup(&ref, repo, name) == GIT_ENOTFOUND)
        return 0;
    int code = oid_is_set(id) ? git_reference_create(&ref, repo, name, &id, true, OWN_REF_MESSAGE)
                              : git_reference_remove(repo, name);
    return code < 0 && (oid_is_set(id) || code != GIT_ENOTFOUND) ? error_git(err, "cannot update %s", name)
                                                                 : 0;
}

void roots_add_merge_base(struct roots *roots, const struct merge_base *merge_base)
{
    oids_add(&roots->trees, merge_base->base);
    oids_add(&roots->trees, merge_base->carried);
    oids_add(&roots->commits, merge_base->base_head);
    oids_add(&roots->commits, merge_base->user_head);
    oids_add(&roots->commits, merge_base->carried_head);
}

void roots_release(struct roots *roots)
{
    oids_release(&roots->trees);
    oids_release(&roots->commits);
}
