/* The git folders that the agent has instead of the user's. */
#include "task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../refs.h"
#include "apply.h"
#include "private_config.h"

static size_t inside_number(const struct task *task, size_t origin)
{
    return task->place.workspace * INSIDE_NUMBERS + origin;
}

static const char *inside_path(const struct task *task)
{
    return task->place.inside ?: task->place.checkout;
}

static bool is_given(const char *ref)
{
    return !str_starts_with(ref, "refs/heads/weir/");
}

/* A ref that names another, such as origin/HEAD, is written into the private `folder` as it is. */
static int list_matching(git_repository *repo, const char *glob, int folder, struct tips *out,
                         struct error *err)
{
    AUTO_GIT(reference_iterator) *all = NULL;
    if (git_reference_iterator_glob_new(&all, repo, glob) < 0)
        return error_git(err, "cannot list the branches");
    for (git_reference *ref = NULL; git_reference_next(&ref, all) == 0; git_reference_free(ref)) {
        const char *name = git_reference_name(ref);
        AUTO_FREE char *link =
            git_reference_target(ref) ? NULL : str_format("ref: %s\n", git_reference_symbolic_target(ref));
        if (is_given(name) && link)
            beneath_write(folder, name, bytes_of(link), &(struct error){0});
        else if (is_given(name))
            tips_add(out, name, *git_reference_target(ref));
    }
    return 0;
}

static int list_user_refs(git_repository *repo, int folder, struct tips *out, struct error *err)
{
    static const char *const globs[] = {"refs/heads/*", "refs/tags/*", "refs/remotes/*"};
    for (size_t i = 0; i < ARRAY_LENGTH(globs); i++)
        if (list_matching(repo, globs[i], folder, out, err) < 0)
            return -1;
    if (out->count > WORK_MAX_REFS)
        return error_set(err, "the repository has more than %d branches and tags", WORK_MAX_REFS);
    tips_sort(out);
    return 0;
}

static int pin_given(struct task *task, const struct tips *refs, struct error *err)
{
    AUTO_OIDS struct oids commits = {0};
    oids_add(&commits, task->state.ready ? user_repo_head(task->repo) : work_state_head(&task->state));
    for (size_t i = 0; i < refs->count; i++) {
        AUTO_GIT(object) *object = NULL;
        AUTO_GIT(object) *commit = NULL;
        if (git_object_lookup(&object, task->repo, &refs->items[i].id, GIT_OBJECT_ANY) == 0 &&
            git_object_peel(&commit, object, GIT_OBJECT_COMMIT) == 0)
            *ARRAY_PUSH(commits.items, commits.count) = *git_object_id(commit);
    }
    return task_pin(task, &commits, err);
}

static int save_given(struct task *task, size_t origin, const struct tips *refs, struct buffer *text,
                      struct error *err)
{
    for (size_t i = 0; i < refs->count; i++)
        buffer_addf(text, "%s %s\n", oid_text(refs->items[i].id).hex, refs->items[i].name);
    AUTO_FREE char *path = task_path(task, WORK_GIVEN_FILE, origin);
    if (origin == 0 && pin_given(task, refs, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, buffer_bytes(text), 0600,
                        task->state.ready ? DURABLE_ACROSS_POWER_LOSS : DURABLE_ACROSS_KILL, err);
}

static int write_text(int folder, const char *path, const char *text, struct error *err)
{
    return beneath_write(folder, path, bytes_of(text), err);
}

static int write_refs(struct task *task, git_repository *repo, size_t origin, int folder, struct error *err)
{
    AUTO_TIPS struct tips refs = {0};
    AUTO_BUFFER struct buffer text = {0};
    git_oid head = task->state.origins[origin].head;
    if (list_user_refs(repo, folder, &refs, err) < 0 || save_given(task, origin, &refs, &text, err) < 0)
        return -1;
    AUTO_FREE char *head_text = origin && oid_is_set(head)
                                    ? str_format("%s\n", oid_text(head).hex)
                                    : str_format("ref: refs/heads/%s\n", task->state.branch);
    if (!origin && oid_is_set(head))
        buffer_addf(&text, "%s refs/heads/%s\n", oid_text(head).hex, task->state.branch);
    if (write_text(folder, "packed-refs", buffer_text(&text), err) < 0)
        return -1;
    return write_text(folder, "HEAD", head_text, err);
}

static int copy_if_there(const char *from, const char *name, int folder, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};
    user_file_add(&content, from, name);
    return content.length ? beneath_write(folder, name, buffer_bytes(&content), err) : 0;
}

static int copy_index(git_repository *repo, int folder, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (dir_list(AT_FDCWD, git_repository_path(repo), &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if ((str_equal(names.items[i], "index") || str_starts_with(names.items[i], "sharedindex.")) &&
            copy_if_there(git_repository_path(repo), names.items[i], folder, err) < 0)
            return -1;
    return 0;
}

/* Tells git not to miss the files that are hidden, or that a sparse checkout leaves out. */
static int excuse_absent(const struct task *task, git_repository *repo, const char *prefix, const char *index,
                         const struct strings *sparse, struct error *err)
{
    if (!task->state.hide.count && !sparse->count)
        return 0;
    AUTO_STRINGS struct strings paths = {0};
    AUTO_GLOBS struct globs hidden = {0};
    AUTO_BUFFER struct buffer input = {0};
    globs_add_all(&hidden, &task->state.hide);
    const struct git_command list = {GIT_ARGUMENTS("ls-files", "-z"), .index_file = index};
    if (user_git_records(repo, list, &paths, err) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *path = str_format("%s%s%s", prefix, *prefix ? "/" : "", paths.items[i]);
        if (globs_cover(&hidden, path, false) || strings_search(sparse, path))
            buffer_add(&input, paths.items[i], strlen(paths.items[i]) + 1);
    }
    const struct git_command mark = {GIT_ARGUMENTS("update-index", "--skip-worktree", "-z", "--stdin"),
                                     buffer_bytes(&input), .index_file = index};
    return input.length ? user_git_run(repo, &mark, err) : 0;
}

static bool converts_files(git_repository *repo, const char *tree, const char *attributes)
{
    AUTO_BUFFER struct buffer text = {0};
    user_file_add(&text, tree, ".gitattributes");
    buffer_add_text(&text, attributes);
    AUTO_FREE char *endings = user_repo_setting(repo, "core.autocrlf");
    return strstr(buffer_text(&text), "filter=") || strstr(buffer_text(&text), "crlf") || endings;
}

static char *users_attributes(git_repository *repo)
{
    return user_repo_rules(repo, "core.attributesfile", "git/attributes", "info/attributes");
}

/* A filter's program or key may be missing inside, so the index is refreshed here, where they are not. */
static int refresh_filtered(const struct task *task, git_repository *repo, const char *prefix,
                            const char *index, const char *attributes, struct error *err)
{
    AUTO_FREE char *tree = task_path(task, WORK_TREE_FOLDER "/%s", prefix);
    if (!converts_files(repo, tree, attributes))
        return 0;
    const struct git_command refresh = {
        GIT_ARGUMENTS("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"),
        .index_file = index, .work_tree = tree};
    return user_git_run(repo, &refresh, err);
}

static int fill(struct task *task, git_repository *repo, size_t origin, int folder, const char *attributes,
                struct error *err)
{
    AUTO_PRIVATE_CONFIG struct private_config config = {0};
    private_config_write(repo, &config);
    if (!origin)
        setting_write(&config.main, "core.worktree", FILES_LINK);
    if (!origin && task->rules.hooks)
        hooks_bring(task, folder, &config.main);
    AUTO_FREE char *excludes = user_repo_rules(repo, "core.excludesfile", "git/ignore", "info/exclude");
    if (dir_make(folder, "refs/heads", 0777, err) < 0 || dir_make(folder, "hooks", 0777, err) < 0 ||
        write_text(folder, "config", config.main.data, err) < 0 ||
        write_text(folder, INCLUDED_CONFIG, buffer_text(&config.included), err) < 0 ||
        write_text(folder, GENERAL_CONFIG, config.general.data, err) < 0 ||
        write_text(folder, "info/exclude", excludes, err) < 0 ||
        (strlen(attributes) > 1 && write_text(folder, "info/attributes", attributes, err) < 0) ||
        copy_if_there(git_repository_commondir(repo), "shallow", folder, err) < 0 ||
        copy_if_there(git_repository_path(repo), "info/sparse-checkout", folder, err) < 0)
        return -1;
    return write_refs(task, repo, origin, folder, err);
}

/* Makes the files and folders that are mounted inside. One that exists is not replaced, which would break its
 * mount. */
static int make_places(const struct task *task, size_t origin, struct error *err)
{
    AUTO_FREE char *folder = task_path(task, WORK_GIT_FOLDER, origin);
    AUTO_FREE char *link = task_path(task, WORK_GIT_LINK, origin);
    AUTO_FREE char *link_text = str_format("gitdir: " INSIDE_GIT_FOLDER "\n", inside_number(task, origin));
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    struct stat status;
    if (stat(link, &status) == 0 && !status.st_size)
        unlink(link);
    return origin || path_exists(AT_FDCWD, link)
               ? 0
               : file_replace(AT_FDCWD, link, bytes_of(link_text), 0444, DURABLE_ACROSS_KILL, err);
}

int private_git_create(struct task *task, size_t origin, enum index_source source, struct error *err)
{
    AUTO_GIT(repository) *submodule = NULL;
    if (origin &&
        (origin_open(task, origin, &submodule, err) < 0 || user_repo_ask_settings(submodule, err) < 0))
        return -1;
    git_repository *repo = origin ? submodule : task->repo;
    const char *prefix = task->state.origins[origin].path;
    AUTO_FREE char *path = task_path(task, WORK_GIT_FOLDER, origin);
    AUTO_FREE char *index = path_join(path, "index");
    AUTO_FREE char *tree = task_path(task, WORK_TREE_FOLDER "/%s", prefix);
    AUTO_FREE char *attributes = users_attributes(repo);
    AUTO_FD int folder = make_places(task, origin, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
    if (folder < 0 || dir_make(AT_FDCWD, tree, 0777, err) < 0 ||
        fill(task, repo, origin, folder, attributes, err) < 0 ||
        (source == INDEX_OF_USER && copy_index(repo, folder, err) < 0) ||
        excuse_absent(task, repo, prefix, index, &(struct strings){0}, err) < 0)
        return -1;
    return refresh_filtered(task, repo, prefix, index, attributes, err);
}

/* A submodule's .git is a plain file among the agent's, which `git mv` can rewrite. */
static int link_origin(const struct task *task, size_t origin, int tree, struct error *err)
{
    const struct work_state *state = &task->state;
    AUTO_FREE char *path = task_path(task, WORK_GIT_FOLDER, origin),
                   *marker = str_format("%s/.git", state->origins[origin].path);
    AUTO_FREE char *inside = str_format(INSIDE_GIT_FOLDER, inside_number(task, origin)),
                   *text = str_format("gitdir: %s\n", state->on_host ? path : inside);
    AUTO_BUFFER struct buffer alternates = {0};
    if (state->on_host)
        buffer_addf(&alternates, "%s/objects\n", state->origins[origin].git_dir);
    else
        buffer_addf(&alternates, INSIDE_ORIGIN_FOLDER "/objects\n", inside_number(task, origin));
    for (size_t i = 0; i < state->borrowed.count; i++)
        buffer_addf(&alternates, "%s\n", state->borrowed.items[i]);
    AUTO_FD int folder = make_places(task, origin, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
    AUTO_FD int place = origin ? beneath_open_parent(tree, marker) : -1;
    /* What the agent has put in the way spoils only its own git. */
    if (folder >= 0)
        write_text(folder, "objects/info/alternates", alternates.data, &(struct error){0});
    AUTO_FREE char *files = state->on_host ? task_path(task, WORK_TREE_FOLDER) : str_copy(inside_path(task));
    if (!origin && folder >= 0 &&
        (tree_remove(folder, FILES_LINK, err) < 0 || symlinkat(files, folder, FILES_LINK) < 0))
        return error_errno(err, "cannot write %s/" FILES_LINK, path);
    if (place >= 0)
        write_text(place, ".git", text, &(struct error){0});
    return folder < 0 ? -1 : 0;
}

int private_git_link(const struct task *task, struct error *err)
{
    AUTO_FD int tree = task_open_files(task, err);
    for (size_t i = 0; tree >= 0 && i < task->state.origin_count; i++)
        if (link_origin(task, i, tree, err) < 0)
            return -1;
    return tree < 0 ? -1 : worktree_link(task, err);
}

/* Takes over both paths. */
static void add_mount(struct work_report *out, char *source, char *target, bool writable)
{
    *ARRAY_PUSH(out->mounts, out->mount_count) = (struct work_mount){source, target, writable};
}

void private_git_describe(const struct task *task, struct work_report *out)
{
    const struct work_state *state = &task->state;
    str_replace(&out->branch, state->branch);

    out->git_config = str_format(INSIDE_GIT_FOLDER "/" GENERAL_CONFIG, inside_number(task, 0));
    add_mount(out, task_path(task, WORK_TREE_FOLDER), str_copy(inside_path(task)), true);
    add_mount(out, task_path(task, WORK_GIT_LINK, (size_t)0), path_join(inside_path(task), ".git"), false);
    for (size_t i = 0; i < state->origin_count; i++) {
        const struct work_origin *origin = &state->origins[i];
        add_mount(out, task_path(task, WORK_GIT_FOLDER, i),
                  str_format(INSIDE_GIT_FOLDER, inside_number(task, i)), true);
        static const char *const stores[] = {"objects", "lfs/objects"};
        for (size_t each = 0; each < ARRAY_LENGTH(stores); each++) {
            AUTO_FREE char *store = path_join(origin->git_dir, stores[each]);
            if (path_is_dir(AT_FDCWD, store))
                add_mount(out, TAKE(store),
                          str_format(INSIDE_ORIGIN_FOLDER "/%s", inside_number(task, i), stores[each]),
                          false);
        }
    }
    for (size_t i = 0; i < state->borrowed.count; i++)
        add_mount(out, str_copy(state->borrowed.items[i]), str_copy(state->borrowed.items[i]), false);
}

/* The mounts are not certain yet with submodules, whose git folders come later, or with a filter, which may
 * still make LFS's store. */
int private_git_foretell(const struct task *task, struct error *err)
{
    AUTO_FREE char *attributes = users_attributes(task->repo);
    if (task->state.origin_count > 1 || converts_files(task->repo, task->place.checkout, attributes))
        return 0;
    if (make_places(task, 0, err) < 0)
        return -1;
    struct work_report ahead = {0};
    private_git_describe(task, &ahead);
    message_send(task->socket, MESSAGE_OF(writer_mounts, &ahead), &(struct error){0});
    RELEASE(work_report, &ahead);
    return 0;
}

static int list_sparse(git_repository *repo, struct strings *out, struct error *err)
{
    AUTO_STRINGS struct strings entries = {0};
    AUTO_BUFFER struct buffer told = {0};
    user_file_add(&told, git_repository_path(repo), MIRROR_ABSENT_FILE);
    strings_split(out, buffer_text(&told), "\n");
    if (user_repo_switch(repo, "core.sparsecheckout") &&
        user_git_records(repo, (struct git_command){GIT_ARGUMENTS("ls-files", "-t", "-z")}, &entries, err) <
            0)
        return -1;
    for (size_t i = 0; i < entries.count; i++)
        if (str_starts_with(entries.items[i], "S "))
            strings_add(out, entries.items[i] + 2);
    strings_sort(out);
    return 0;
}

static int describe_refs(struct task *task, char **out, struct error *err)
{
    AUTO_TIPS struct tips refs = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (list_user_refs(task->repo, -1, &refs, err) < 0 || pin_given(task, &refs, err) < 0)
        return -1;
    for (size_t i = 0; i < refs.count; i++) {
        const char *name = refs.items[i].name, *remote = str_after(name, "refs/remotes/");
        buffer_addf(&text, "%s %s\n", oid_text(refs.items[i].id).hex, name);
        AUTO_FREE char *head =
            remote ? str_format("refs/remotes/%.*s/HEAD", (int)strcspn(remote, "/"), remote) : NULL;
        AUTO_GIT(reference) *link = NULL;
        if (head && git_reference_lookup(&link, task->repo, head) == 0 &&
            str_equal(git_reference_symbolic_target(link), name))
            buffer_addf(&text, "%s %s %s\n", oid_text(refs.items[i].id).hex, head, name);
    }
    *out = buffer_take(&text);
    return 0;
}

int private_git_describe_repository(struct task *task, struct repository_state *out, struct error *err)
{
    AUTO_PRIVATE_CONFIG struct private_config config = {0};
    AUTO_BUFFER struct buffer shallow = {0};
    AUTO_STRINGS struct strings absent = {0};
    if (user_repo_ask_settings(task->repo, err) < 0 || describe_refs(task, &out->refs, err) < 0 ||
        list_sparse(task->repo, &absent, err) < 0)
        return -1;
    private_config_write(task->repo, &config);
    user_file_add(&shallow, git_repository_commondir(task->repo), "shallow");
    out->head = oid_text(user_repo_head(task->repo));
    out->config = buffer_take(&config.main);
    out->included_config = buffer_take(&config.included);
    out->general_config = buffer_take(&config.general);
    out->excludes = str_copy(task->state.excludes);
    out->attributes = users_attributes(task->repo);
    out->shallow = buffer_take(&shallow);
    out->absent = strings_join(&absent, "\n");
    return 0;
}

static int open_project_folder(const struct task *task, struct error *err)
{
    AUTO_FREE char *path = task_path(task, WORK_GIT_FOLDER, (size_t)0);
    return dir_open(AT_FDCWD, path, err);
}

int private_git_move_head(struct task *task, const char *head_ref, git_oid head, struct error *err)
{
    AUTO_FD int folder = open_project_folder(task, err);
    AUTO_FREE char *index = task_path(task, WORK_FOLDER "/index");
    AUTO_FREE char *stale_lock = str_format("%s.lock", index);
    AUTO_STRINGS struct strings sparse = {0};
    struct work_id id = oid_text(head);
    unlink(stale_lock);
    const struct git_command reset = {GIT_ARGUMENTS("read-tree", oid_is_set(head) ? id.hex : "--empty"),
                                      .index_file = index};
    if (folder < 0 || filters_hand_over(task, folder, head, err) < 0 ||
        user_git_run(task->repo, &reset, err) < 0 || list_sparse(task->repo, &sparse, err) < 0 ||
        excuse_absent(task, task->repo, "", index, &sparse, err) < 0)
        return -1;
    /* The old index is kept beside the new one, so that what was only staged can still be recovered. */
    renameat(folder, "index", folder, "index.before-weir");
    if (renameat(AT_FDCWD, index, folder, "index") < 0)
        return error_errno(err, "cannot replace the session's index");
    AUTO_FREE char *text = oid_is_set(head) ? str_format("%s\n", id.hex)
                                            : str_format("ref: refs/heads/unborn-%s\n", task->place.id);
    int valid = 0;
    bool on_branch = oid_is_set(head) && head_ref && str_starts_with(head_ref, "refs/heads/") &&
                     git_reference_name_is_valid(&valid, head_ref) == 0 && valid;
    return write_text(folder, on_branch ? head_ref : "HEAD", text, err);
}

/* Ignore rules that the agent has appended stay. */
static void update_settings(struct task *task, int folder, const char *old_excludes)
{
    AUTO_PRIVATE_CONFIG struct private_config config = {0};
    AUTO_BUFFER struct buffer present = {0};
    struct error in_the_way;
    private_config_write(task->repo, &config);
    beneath_read(folder, "info/exclude", GLOBS_MAX_BYTES, &present, &in_the_way);
    AUTO_FREE char *excludes =
        str_format("%s%s", task->state.excludes, str_after(buffer_text(&present), old_excludes) ?: "");
    write_text(folder, INCLUDED_CONFIG, buffer_text(&config.included), &in_the_way);
    write_text(folder, GENERAL_CONFIG, config.general.data, &in_the_way);
    write_text(folder, "info/exclude", excludes, &in_the_way);
}

int private_git_update(struct task *task, const char *old_excludes, struct error *err)
{
    AUTO_TIPS struct tips given = {0};
    AUTO_TIPS struct tips now = {0};
    AUTO_FD int folder = open_project_folder(task, err);
    if (folder < 0 || refs_load_given(task->place.session_dir, 0, &given, err) < 0 ||
        list_user_refs(task->repo, folder, &now, err) < 0)
        return -1;
    for (size_t i = 0; i < now.count; i++) {
        const struct tip *ref = &now.items[i];
        AUTO_FREE char *text = str_format("%s\n", oid_text(ref->id).hex);
        struct error in_the_way;
        if (!oid_same(ref->id, tips_search(&given, ref->name)) && !str_equal(ref->name, task->head_ref) &&
            !oid_is_set(tips_find(&task->state.kept, ref->name)))
            write_text(folder, ref->name, text, &in_the_way);
    }
    update_settings(task, folder, old_excludes);

    /* A branch that the user has deleted is still there inside, and is not the agent's. */
    AUTO_TIPS struct tips all = {0};
    for (size_t i = 0; i < given.count; i++)
        if (!oid_is_set(tips_search(&now, given.items[i].name)))
            tips_add(&all, given.items[i].name, given.items[i].id);
    for (size_t i = 0; i < now.count; i++)
        tips_add(&all, now.items[i].name, now.items[i].id);
    AUTO_BUFFER struct buffer text = {0};
    return save_given(task, 0, &all, &text, err);
}

int private_git_mend(struct task *task, struct error *err)
{
    static const char *const parts[] = {"objects", "refs",        "HEAD",         "config",
                                        "index",   "packed-refs", INCLUDED_CONFIG};
    AUTO_FD int folder = make_places(task, 0, err) < 0 ? -1 : open_project_folder(task, err);
    git_oid saved = work_state_head(&task->state);
    if (folder < 0 || user_repo_ask_settings(task->repo, err) < 0)
        return -1;
    bool had_index = path_exists(folder, "index");
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        remove_empty_files(folder, parts[i]);
    if ((!path_exists(folder, "HEAD") || !path_exists(folder, "config")) &&
        private_git_create(task, 0, INDEX_IN_PLACE, err) < 0)
        return -1;

    /* Its HEAD goes back to the saved one if it names nothing whole, or an older commit. */
    AUTO_AGENT_REFS struct agent_refs refs = {0};
    AUTO_OIDS struct oids ahead = {0};
    agent_refs_load(folder, &(struct tips){0}, &refs);
    const struct work_id id = oid_text(refs.head);
    AUTO_FREE char *loose = str_format("objects/%.2s/%s", id.hex, id.hex + 2);
    bool is_newer = oid_is_set(refs.head) &&
                    (object_exists(task->repo, refs.head)
                         ? user_git_commits(task->repo, refs.head, &(struct oids){&saved, oid_is_set(saved)},
                                            &ahead, err) == 0 &&
                               ahead.count
                         : path_exists(folder, loose));
    bool lost_index = had_index && !path_exists(folder, "index");
    if (oid_is_set(saved) && !is_newer && (lost_index || !oid_same(refs.head, saved)) &&
        private_git_move_head(task, refs.head_ref, saved, err) < 0)
        return -1;
    return private_git_link(task, err);
}
