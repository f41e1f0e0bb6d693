/* The repositories that a session draws on: the project's, and its submodules'. */
#include "task.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ORIGINS = 200, MAX_ALTERNATES_DEPTH = 5 };

int origin_open(const struct task *task, size_t origin, git_repository **out, struct error *err)
{
    AUTO_FREE char *path = path_join(task->place.checkout, task->state.origins[origin].path);
    return origin ? user_repo_open(path, out, err) : user_repo_open_project(&task->place, out, err);
}

static void add_alternates(struct strings *borrowed, const char *objects, size_t depth)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings lines = {0};
    user_file_add(&text, objects, "info/alternates");
    strings_split(&lines, buffer_text(&text), "\n");
    for (size_t i = 0; depth && i < lines.count; i++) {
        AUTO_FREE char *path =
            lines.items[i][0] == '/' ? str_copy(lines.items[i]) : path_join(objects, lines.items[i]);
        AUTO_FREE char *real = realpath(path, NULL);
        if (real && !strings_contain(borrowed, real)) {
            strings_add(borrowed, real);
            add_alternates(borrowed, real, depth - 1);
        }
    }
}

static int list_gitlinks(git_repository *repo, git_oid commit, struct tips *out, struct error *err)
{
    AUTO_FREE char *modules = path_join(git_repository_workdir(repo), ".gitmodules");
    if (!oid_is_set(commit) && !path_exists(AT_FDCWD, modules))
        return 0;
    AUTO_STRINGS struct strings entries = {0};
    struct work_id id = oid_text(commit);
    const char *const *arguments = oid_is_set(commit) ? GIT_ARGUMENTS("ls-tree", "-r", "-z", id.hex)
                                                      : GIT_ARGUMENTS("ls-files", "-s", "-z");
    if (user_git_records(repo, (struct git_command){arguments}, &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.count; i++) {
        const char *rest = str_after(entries.items[i], oid_is_set(commit) ? "160000 commit " : "160000 ");
        if (rest && strchr(rest, '\t'))
            tips_add(out, strchr(rest, '\t') + 1, oid_parse(rest));
    }
    return 0;
}

static int add_origin(struct task *task, git_repository *repo, const char *path, git_oid commit,
                      struct strings *empty, struct error *err)
{
    struct work_state *state = &task->state;
    if (state->origin_count >= MAX_ORIGINS)
        return error_set(err, "the project has more than %d submodules checked out", MAX_ORIGINS - 1);
    char *git_dir = realpath(git_repository_commondir(repo), NULL);
    if (!git_dir)
        return error_errno(err, "cannot find %s", git_repository_commondir(repo));
    *ARRAY_PUSH(state->origins, state->origin_count) =
        (struct work_origin){str_copy(path), git_dir, oid_is_set(commit) ? commit : user_repo_head(repo)};
    AUTO_FREE char *objects = path_join(git_dir, "objects");
    add_alternates(&state->borrowed, objects, MAX_ALTERNATES_DEPTH);

    AUTO_TIPS struct tips links = {0};
    AUTO_GLOBS struct globs hidden = {0};
    globs_add_all(&hidden, &state->hide);
    if (list_gitlinks(repo, commit, &links, err) < 0)
        return -1;
    for (size_t i = 0; i < links.count; i++) {
        AUTO_FREE char *below = str_format("%s%s%s", path, *path ? "/" : "", links.items[i].name);
        AUTO_FREE char *folder = path_join(task->place.checkout, below);
        AUTO_FREE char *link = path_join(folder, ".git");
        AUTO_GIT(repository) *submodule = NULL;
        git_oid wanted = oid_is_set(commit) ? links.items[i].id : NO_OID;
        if (globs_cover(&hidden, below, true))
            continue;
        if (!path_exists(AT_FDCWD, link))
            strings_add(empty, below);
        else if (user_repo_open(folder, &submodule, err) < 0 ||
                 add_origin(task, submodule, below, wanted, empty, err) < 0)
            return error_wrap(err, "submodule %s", below);
    }
    return 0;
}

int origins_find(struct task *task, git_oid commit, struct strings *empty, struct error *err)
{
    return add_origin(task, task->repo, "", commit, empty, err);
}
