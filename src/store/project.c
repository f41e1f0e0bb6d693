#include "store_private.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static bool is_weirs_own(const char *root)
{
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *real_state = realpath(state, NULL);
    return real_state && path_below(root, real_state);
}

static bool is_adopted(const char *root)
{
    AUTO_PROJECT struct project project = {0};
    project_at(root, &project);
    AUTO_FREE char *repository = path_join(project.state, PROJECT_REPOSITORY);
    return path_exists(AT_FDCWD, repository);
}

/* A plain folder that has been renamed shows no sign of being a project, so each folder above is tried. */
static int find_renamed_folder(const char *start, struct project *out, struct error *err)
{
    for (AUTO_FREE char *root = str_copy(start); !str_equal(root, "/");) {
        project_at(root, out);
        if (!path_exists(AT_FDCWD, out->state))
            project_follow(out);
        if (is_adopted(root))
            return 0;
        project_release(out);
        AUTO_FREE char *parent = path_parent(root);
        str_replace(&root, parent);
    }
    return error_coded(
        err, ENOENT,
        "%s is not in a git repository; go to a project, run `git init`, or use `weir run --folder`", start);
}

int project_find(const char *directory, struct project *out, struct error *err)
{
    AUTO_FREE char *start = realpath(directory ? directory : ".", NULL);
    if (!start)
        return error_errno(err, "cannot find %s", directory ? directory : "the current folder");
    if (is_weirs_own(start))
        return error_coded(err, ENOENT, "%s is in weir's state folder, not in a project", start);

    AUTO_FREE char *root = str_copy(start);
    for (;;) {
        AUTO_FREE char *marker = path_join(root, ".git");
        if (path_exists(AT_FDCWD, marker) || is_adopted(root))
            break;
        if (str_equal(root, "/"))
            return find_renamed_folder(start, out, err);
        AUTO_FREE char *parent = path_parent(root);
        str_replace(&root, parent);
    }
    project_at(root, out);
    if (!path_exists(AT_FDCWD, out->state))
        project_follow(out);
    return 0;
}

struct doc *project_description(const char *state, struct error *err)
{
    AUTO_FREE char *path = path_join(state, "project.json");
    return versioned_load(path, RECORD_FORMAT(STORE_VERSION), err);
}

int project_save_description(const struct project *project, int64_t count, struct error *err)
{
    AUTO_DOC struct doc *description = doc_object();
    doc_set_string(description, "root", project->root);
    doc_set_int(description, "count", count);
    AUTO_FREE char *identity = config_repository_identity(project->root);
    doc_set_string(description, "repository", identity);
    AUTO_FREE char *path = path_join(project->state, "project.json");
    return versioned_save(path, RECORD_FORMAT(STORE_VERSION), description, DURABLE_ACROSS_KILL, err);
}

/* Release 0.1 recorded no repository. Its worktrees must be mended before the folder is next renamed. */
static void mend_if_released(const struct doc *description, const char *root)
{
    AUTO_FREE char *git_dir = path_join(root, ".git");
    if (description && !doc_string(description, "repository", NULL))
        store_mend_worktrees(git_dir);
}

/* A state folder keeps its name when its checkout is renamed, and gets a link under the new one. A checkout
 * that is then put at the old path takes the next name. */
void project_at(const char *root, struct project *out)
{
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *stem = record_name_stem(path_base(root));
    *out = (struct project){str_copy(root)};
    for (uint64_t hash = bytes_hash(bytes_of(root));; hash++) {
        AUTO_FREE char *named = str_format("%s/projects/%s-%016" PRIx64, state, stem, hash);
        AUTO_FREE char *target = path_read_link(AT_FDCWD, named);
        AUTO_FREE char *folder = target ? str_format("%s/projects/%s", state, target) : TAKE(named);
        AUTO_DOC struct doc *description = project_description(folder, &(struct error){0});
        if (!description || str_equal(doc_string(description, "root", NULL), root)) {
            mend_if_released(description, root);
            out->state = TAKE(folder);
            return;
        }
    }
}

int project_create(const struct project *project, struct error *err)
{
    static const char *const folders[] = {"names", "past", "sessions"};
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        AUTO_FREE char *path = path_join(project->state, folders[i]);
        if (dir_make(AT_FDCWD, path, 0700, err) < 0)
            return -1;
    }
    AUTO_FD int lock = project_lock(project, err);
    if (lock < 0)
        return -1;
    AUTO_DOC struct doc *description = project_description(project->state, err);
    if (!description)
        return err->code == ENOENT ? project_save_description(project, 0, err) : -1;
    if (!str_equal(doc_string(description, "root", NULL), project->root))
        return error_set(err, "%s holds the state of another project", project->state);
    AUTO_FREE char *identity = config_repository_identity(project->root);
    bool known = str_equal(doc_string(description, "repository", NULL), identity);
    return known ? 0 : project_save_description(project, doc_int(description, "count", 0), err);
}

int project_find_or_adopt(const char *directory, struct project *out, struct error *err)
{
    AUTO_FREE char *root = realpath(directory ?: ".", NULL), *home = path_home(),
                   *real_home = realpath(home, NULL);
    if (!root || !path_is_dir(AT_FDCWD, root) || is_weirs_own(root))
        return error_set(err, "%s is not a folder that can be a project", root ?: directory ?: ".");
    if (path_below(real_home ?: home, root))
        return error_set(err, "%s holds your home, which must stay out of sessions; choose a folder in it",
                         root);
    AUTO_FREE char *marker = path_join(root, ".git");
    if (path_exists(AT_FDCWD, marker))
        return project_find(root, out, err);
    project_at(root, out);
    if (!path_exists(AT_FDCWD, out->state))
        project_follow(out);
    AUTO_FREE char *repository = path_join(out->state, PROJECT_REPOSITORY);
    return project_create(out, err) < 0 ? -1 : dir_make(AT_FDCWD, repository, 0700, err);
}

int project_load(const char *state, struct project *out, struct error *err)
{
    AUTO_DOC struct doc *description = project_description(state, err);
    if (!description)
        return -1;
    *out = (struct project){str_copy(doc_string(description, "root", "/")), str_copy(state)};
    mend_if_released(description, out->root);
    return 0;
}

int project_lock(const struct project *project, struct error *err)
{
    AUTO_FREE char *path = path_join(project->state, "names.lock");
    return file_lock(AT_FDCWD, path, true, err);
}

/* The last number is a link's text, since replacing a file makes ext4 write it out, and a start would wait.
 * Earlier releases count in the description. */
int64_t project_next_number(const struct project *project, struct error *err)
{
    AUTO_DOC struct doc *description = project_description(project->state, err);
    if (!description)
        return -1;
    AUTO_FREE char *link = path_join(project->state, "count"), *draft = str_format("%s.new", link),
                   *last = path_read_link(AT_FDCWD, link);
    int64_t linked = 0, described = doc_int(description, "count", 0) & INT32_MAX;
    number_parse(last ?: "", 0, INT32_MAX, &linked);
    int64_t number = MAX(linked, described) + 1;
    AUTO_FREE char *text = str_format("%" PRId64, number);
    unlink(draft);
    return symlink(text, draft) < 0 || rename(draft, link) < 0 ? error_errno(err, "cannot write %s", link)
                                                               : number;
}

char *project_links(const struct project *project, enum record_filter filter)
{
    return path_join(project->state, filter == RECORDS_LISTED ? "names" : "past");
}

char *project_linked_id(const struct project *project, enum record_filter filter, const char *name)
{
    AUTO_FREE char *links = project_links(project, filter);
    AUTO_FREE char *link = path_join(links, name);
    AUTO_FREE char *target = path_read_link(AT_FDCWD, link);
    return target ? str_copy(path_base(target)) : NULL;
}

const char *project_name(const struct project *project)
{
    return path_base(project->root);
}

void project_release(struct project *project)
{
    free(project->root);
    free(project->state);
    *project = (struct project){0};
}

int store_flush_session(const char *project_dir, const char *session_dir, struct error *err)
{
    AUTO_FREE char *description = path_join(project_dir, "project.json"),
                   *record = path_join(session_dir, "session.json");
    if (versioned_flush(description, err) < 0 || versioned_flush(record, err) < 0)
        return -1;
    AUTO_FREE char *names = path_join(project_dir, "names"), *sessions = path_parent(session_dir),
                   *projects = path_parent(project_dir);
    const char *const folders[] = {session_dir, sessions, names, project_dir, projects};
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++)
        if (file_flush(AT_FDCWD, folders[i], err) < 0)
            return -1;
    return 0;
}
