/* Snapshots of the checkout. Which files may enter is asked of git, in each repository, every time. */
#include "task.h"

#include <stdlib.h>
#include <string.h>

#include "../globs.h"
#include "parallel.h"

enum { FILES_PER_THREAD = 2000 };

static char *hooks_path_in_project(const struct task *task)
{
    AUTO_FREE char *path = user_repo_setting(task->repo, "core.hookspath");
    if (!path)
        return NULL;
    const char *below = path[0] == '/' ? path_below(path, task->place.checkout) : path;
    return str_copy(below && str_starts_with(below, "./") ? below + 2 : below);
}

int session_adopt_hooks_path(struct task *task, struct error *err)
{
    if (user_repo_ask_settings(task->repo, err) < 0)
        return -1;
    free(task->state.hooks_path);
    task->state.hooks_path = hooks_path_in_project(task);
    return 0;
}

void session_follow_checkout(struct task *task)
{
    free(task->state.followed);
    task->state.followed = user_repo_head_ref(task->repo);
}

int session_adopt_rules(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    if (session_adopt_hooks_path(task, err) < 0)
        return -1;
    free(state->excludes);
    state->excludes = user_repo_rules(task->repo, "core.excludesfile", "git/ignore", "info/exclude");
    strings_copy(&state->hide, &task->rules.hide);
    strings_add_all(&state->hide, state->guarded.items);
    state->store_limit = task->rules.store_limit;
    return 0;
}

void leavings_release(struct leavings *leavings)
{
    strings_release(&leavings->ignored);
    strings_release(&leavings->too_large);
    strings_release(&leavings->empty_folders);
}

struct checkout_scan {
    struct scan scan; /* first, so that its callbacks find the rest */
    struct task *task;
    struct leavings *leavings;
    struct strings listed; /* sorted */
    bool failed;
    struct error failure;
};

static int list_repository(git_repository *repo, const char *path, struct strings *listed, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    const struct git_command list = {
        GIT_ARGUMENTS("ls-files", "-z", "--cached", "--others", "--exclude-standard"), .users_objects = true};
    if (user_git_records(repo, list, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        strings_take(listed, *path ? path_join(path, names.items[i]) : TAKE(names.items[i]));
    strings_sort(listed);
    return 0;
}

/* git lists a submodule by its name, and any other repository in the checkout with a slash. */
static void list_nested(struct checkout_scan *checkout, const char *path)
{
    AUTO_FREE char *folder = path_join(checkout->task->place.checkout, path),
                   *marker = path_join(folder, ".git");
    AUTO_GIT(repository) *repo = NULL;
    if (checkout->failed || !path_exists(AT_FDCWD, marker))
        return;
    checkout->failed = user_repo_open(folder, &repo, &checkout->failure) < 0 ||
                       list_repository(repo, path, &checkout->listed, &checkout->failure) < 0;
    if (checkout->failed)
        error_format_wrap(&checkout->failure, "%s, a repository inside it", path);
}

static bool is_listed(struct scan *scan, const char *path, bool is_folder)
{
    struct checkout_scan *checkout = (struct checkout_scan *)scan;
    const struct strings *listed = &checkout->listed;
    if (!is_folder)
        return strings_search(listed, path);
    AUTO_FREE char *folder = str_format("%s/", path);
    if (strings_search(listed, path) || strings_search(listed, folder))
        list_nested(checkout, path);
    size_t first = strings_place(listed, folder);
    return first < listed->count && str_starts_with(listed->items[first], folder);
}

static void collect(struct scan *scan, const char *path, bool is_folder, enum left_out why)
{
    struct leavings *leavings = ((struct checkout_scan *)scan)->leavings;
    if (why == LEFT_IGNORED)
        strings_addf(&leavings->ignored, "%s%s", path, is_folder ? "/" : "");
    else
        strings_add(why == LEFT_EMPTY ? &leavings->empty_folders : &leavings->too_large, path);
}

static bool show_progress(struct scan *scan, UNUSED const char *path)
{
    task_progress(((struct checkout_scan *)scan)->task, "reading the checkout: %zu files", scan->entries);
    return false;
}

/* What a scan needs first: git's list, and meanwhile a look at the files that the last scan knew. */
struct groundwork {
    struct checkout_scan *checkout;
    int root;
    struct strings paths; /* of `folders` */
    struct stamped **folders;
    size_t folder_count, file_count;
};

static void add_known_folder(struct groundwork *work, struct stamped *folder, const char *path)
{
    *ARRAY_PUSH(work->folders, work->folder_count) = folder;
    strings_add(&work->paths, path);
    work->file_count += folder->count;
}

static int lay_step(void *owner, size_t index, UNUSED bool may_report, struct error *err)
{
    struct groundwork *work = owner;
    if (index == 0)
        return list_repository(work->checkout->task->repo, "", &work->checkout->listed, err);
    AUTO_FD int folder =
        file_open_beneath(work->root, work->paths.items[index - 1], O_RDONLY | O_DIRECTORY, 0);
    if (folder >= 0)
        stamped_check(work->folders[index - 1], folder);
    return 0;
}

static int lay_groundwork(struct checkout_scan *checkout, int root, struct stamped *files, struct error *err)
{
    struct groundwork work = {checkout, root};
    add_known_folder(&work, files, ".");
    for (size_t i = 0; i < work.folder_count; i++) {
        for (size_t at = 0; at < work.folders[i]->count; at++) {
            struct stamped *child = &work.folders[i]->children[at];
            AUTO_FREE char *path = child->count ? path_join(work.paths.items[i], child->name) : NULL;
            if (path)
                add_known_folder(&work, child, path);
        }
    }
    int result = parallel_run(
        &(struct parallel_work){lay_step, &work, work.folder_count + 1, work.file_count / FILES_PER_THREAD},
        err);
    strings_release(&work.paths);
    free(work.folders);
    return result;
}

static int scan_checkout(struct task *task, enum checkout_use use, git_oid *out, struct leavings *leavings,
                         struct error *err)
{
    AUTO_FD int root = dir_open(AT_FDCWD, task->place.checkout, err);
    if (root < 0 || user_repo_ask_settings(task->repo, err) < 0)
        return -1;
    AUTO_STAMPED struct stamped files = {0};
    stamps_load(task->place.project_dir, WORK_CHECKOUT_STAMPS_FILE, &files);
    struct checkout_scan checkout = {{task->repo, &task->state, .drops_base = use != CHECKOUT_TO_CHANGE,
                                      .only_hashes = use == CHECKOUT_TO_COMPARE, .is_listed = is_listed,
                                      .watch = show_progress, .left_out = leavings ? collect : NULL},
                                     task,
                                     leavings};
    int result = lay_groundwork(&checkout, root, &files, err) < 0
                     ? -1
                     : scan_folder(&checkout.scan, root, &files, err);
    strings_release(&checkout.listed);
    if (checkout.failed)
        *err = checkout.failure;
    if (result < 0 || checkout.failed)
        return error_wrap(err, "reading the checkout");
    if (checkout.scan.hashed)
        stamps_save(task->place.project_dir, WORK_CHECKOUT_STAMPS_FILE, &files);
    *out = files.leaf.id;
    if (task->state.ready)
        return 0;

    task->state.size = (int64_t)checkout.scan.entries;
    if (leavings && task->state.in_place)
        stamps_save(task->place.session_dir, WORK_STAMPS_FILE, &files);
    AUTO_STRINGS struct strings omissions = {0};
    scan_omissions(&files, &omissions);
    for (size_t i = 0; leavings && i < omissions.count; i++)
        task_note(task, "in the checkout, %s", omissions.items[i]);
    return 0;
}

int checkout_snapshot(struct task *task, enum checkout_use use, git_oid *out, struct leavings *leavings,
                      struct error *err)
{
    if (scan_checkout(task, use, out, leavings, err) < 0)
        return -1;
    if (use != CHECKOUT_TO_ENTER || !leavings || !secrets_hide_files(task, *out, leavings))
        return 0;
    leavings_release(leavings);
    return scan_checkout(task, use, out, leavings, err);
}

/* A file that git has come to ignore leaves the session, unless it is the agent's work. Then it stays as it
 * is. */
int checkout_for_sync(struct task *task, enum checkout_use use, git_oid *out, struct leavings *leavings,
                      struct error *err)
{
    const struct work_state *state = &task->state;
    AUTO_DELTAS struct deltas all = {0}, staying = {0};
    AUTO_GLOBS struct globs hidden = {0};
    git_oid agents, users;
    globs_add_all(&hidden, &state->hide);
    if (checkout_snapshot(task, use, out, leavings, err) < 0 ||
        deltas_between(task->repo, state->merge_base.base, *out, &all, err) < 0 ||
        commit_tree_id(task->repo, work_state_head(state), &agents, err) < 0 ||
        commit_tree_id(task->repo, state->merge_base.user_head, &users, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++) {
        const struct delta *delta = &all.items[i];
        AUTO_FREE char *file = path_join(task->place.checkout, delta->path);
        if (delta->to.mode || !path_exists(AT_FDCWD, file) || path_is_dir(AT_FDCWD, file) ||
            globs_cover(&hidden, delta->path, false))
            continue;
        if (!leaf_same(tree_leaf(task->repo, state->tree, delta->path), delta->from) ||
            (tree_has(task->repo, agents, delta->path) && !tree_has(task->repo, users, delta->path)))
            deltas_add(&staying, delta->path, delta->to, delta->from);
    }
    return tree_edit(task->repo, *out, &staying, out, err);
}
