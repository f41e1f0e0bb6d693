#include "store_private.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static bool is_weirs_own(const char *root)
{
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *real_state = realpath(state, NULL);
    return real_state && path_below(root, real_state);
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
        if (path_exists(AT_FDCWD, marker))
            break;
        if (str_equal(root, "/"))
            return error_coded(err, ENOENT,
                               "%s is not in a git repository; go to a project, or run `git init`", start);
        AUTO_FREE char *parent = path_parent(root);
        str_replace(&root, parent);
    }
    project_at(root, out);
    return 0;
}

void project_at(const char *root, struct project *out)
{
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *stem = record_name_stem(path_base(root));
    out->root = str_copy(root);
    out->state = str_format("%s/projects/%s-%016" PRIx64, state, stem, bytes_hash(bytes_of(root)));
}

static struct doc *load_description(const char *state, struct error *err)
{
    AUTO_FREE char *path = path_join(state, "project.json");
    return versioned_load(path, RECORD_FORMAT(STORE_VERSION), err);
}

static int save_description(const struct project *project, int64_t count, struct error *err)
{
    AUTO_DOC struct doc *description = doc_object();
    doc_set_string(description, "root", project->root);
    doc_set_int(description, "count", count);
    AUTO_FREE char *path = path_join(project->state, "project.json");
    return versioned_save(path, RECORD_FORMAT(STORE_VERSION), description, DURABLE_ACROSS_KILL, err);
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
    AUTO_DOC struct doc *description = load_description(project->state, err);
    if (!description)
        return err->code == ENOENT ? save_description(project, 0, err) : -1;
    if (!str_equal(doc_string(description, "root", NULL), project->root))
        return error_set(err, "%s holds the state of another project", project->state);
    return 0;
}

int project_load(const char *state, struct project *out, struct error *err)
{
    AUTO_DOC struct doc *description = load_description(state, err);
    if (!description)
        return -1;
    *out = (struct project){str_copy(doc_string(description, "root", "/")), str_copy(state)};
    return 0;
}

int project_lock(const struct project *project, struct error *err)
{
    AUTO_FREE char *path = path_join(project->state, "names.lock");
    return file_lock(AT_FDCWD, path, true, err);
}

int64_t project_next_number(const struct project *project, struct error *err)
{
    AUTO_DOC struct doc *description = load_description(project->state, err);
    if (!description)
        return -1;
    int64_t number = (doc_int(description, "count", 0) & INT32_MAX) + 1;
    return save_description(project, number, err) < 0 ? -1 : number;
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
