/* Finding and listing records. */
#include "store_private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int record_find(const struct project *project, const char *name, struct record *out, struct error *err)
{
    if (session_check_name(name, err) == 0) {
        AUTO_FREE char *id = project_linked_id(project, RECORDS_LISTED, name);
        if (!id)
            id = project_linked_id(project, RECORDS_RETIRED, name);
        if (record_load(project, id ? id : name, out, err) == 0)
            return 0;
        if (err->code != ENOENT)
            return -1;
    }
    return error_coded(err, ENOENT, "no session is named '%s'", name);
}

static void note_problem(struct strings *problems, const struct error *err)
{
    /* A missing file is one that is being made or removed just now. */
    if (problems && err->code != ENOENT)
        strings_add(problems, err->message);
}

/* Listed sessions are found through their links; retired ones may have lost theirs to a namesake. */
static void list_project(const struct project *project, enum record_filter filter, struct records *out,
                         struct strings *problems)
{
    struct error err;
    bool listed = filter == RECORDS_LISTED;
    AUTO_FREE char *folder = listed ? project_links(project, filter) : path_join(project->state, "sessions");
    AUTO_STRINGS struct strings entries = {0};
    if (dir_list(AT_FDCWD, folder, &entries, &err) < 0)
        note_problem(problems, &err);

    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        AUTO_FREE char *id = listed ? project_linked_id(project, filter, entry) : str_copy(entry);
        struct record record = {0};
        if (!id)
            continue;
        if (record_load(project, id, &record, &err) < 0)
            note_problem(problems, &err);
        else if (listed ? str_equal(record.name, entry) : record.retired)
            *ARRAY_PUSH(out->items, out->count) = record;
        else
            record_release(&record);
    }
}

void projects_list(struct projects *out, struct strings *problems)
{
    struct error err;
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *folder = path_join(state, "projects");
    AUTO_STRINGS struct strings entries = {0};
    if (dir_list(AT_FDCWD, folder, &entries, &err) < 0)
        note_problem(problems, &err);
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *path = path_join(folder, entries.items[i]);
        AUTO_FREE char *other_name = path_read_link(AT_FDCWD, path);
        struct project project;
        if (other_name)
            continue;
        if (project_load(path, &project, &err) < 0)
            note_problem(problems, &err);
        else
            *ARRAY_PUSH(out->items, out->count) = project;
    }
}

void projects_release(struct projects *projects)
{
    for (size_t i = 0; i < projects->count; i++)
        project_release(&projects->items[i]);
    free(projects->items);
    *projects = (struct projects){0};
}

static int by_age(const void *left, const void *right)
{
    const struct record *a = left;
    const struct record *b = right;
    if (a->created != b->created)
        return a->created < b->created ? -1 : 1;
    return strcmp(a->id, b->id);
}

void records_list(const struct project *project, enum record_filter filter, struct records *out,
                  struct strings *problems)
{
    AUTO_PROJECTS struct projects all = {0};
    if (project)
        list_project(project, filter, out, problems);
    else
        projects_list(&all, problems);
    for (size_t i = 0; i < all.count; i++)
        list_project(&all.items[i], filter, out, problems);
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_age);
}

void records_release(struct records *records)
{
    for (size_t i = 0; i < records->count; i++)
        record_release(&records->items[i]);
    free(records->items);
    *records = (struct records){0};
}
