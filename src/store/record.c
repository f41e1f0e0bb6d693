/* One session's record, in memory and in its file. */
#include "store_private.h"

#include <errno.h>
#include <stdlib.h>

void record_take(struct record *record, struct record *sent)
{
    sent->project = record->project;
    sent->dir = record->dir;
    sent->retired = record->retired;
    RELEASE(record, record);
    *record = *sent;
    *sent = (struct record){0};
}

enum runtime_kind record_runtime(const struct record *record)
{
    return record->mode == MODE_TRUSTED ? RUNTIME_HOST : record->runtime;
}

const char *record_inside(const struct record *record)
{
    return record->inside ?: record->project.root;
}

bool record_is_away(const struct record *record)
{
    return record->options.machine && !record->ended && !record->retired;
}

void record_copy(const struct record *record, struct record *out)
{
    COPY(record, record, out);
    out->project = (struct project){str_copy(record->project.root), str_copy(record->project.state)};
    out->dir = str_copy(record->dir);
    out->retired = record->retired;
}

void record_release(struct record *record)
{
    project_release(&record->project);
    free(record->dir);
    RELEASE(record, record);
}

int record_save(const struct record *record, struct error *err)
{
    AUTO_DOC struct doc *doc = ENCODE(record, record);
    AUTO_FREE char *path = path_join(record->dir, "session.json");
    return versioned_save(path, RECORD_FORMAT(STORE_VERSION), doc, DURABLE_ACROSS_KILL, err);
}

int record_load(const struct project *project, const char *id, struct record *out, struct error *err)
{
    AUTO_FREE char *dir = str_format("%s/sessions/%s", project->state, id);
    AUTO_FREE char *path = path_join(dir, "session.json");
    AUTO_DOC struct doc *doc = versioned_load(path, RECORD_FORMAT(STORE_VERSION), err);
    if (!doc)
        return -1;
    if (!str_equal(doc_string(doc, "id", NULL), id) ||
        session_check_name(doc_string(doc, "name", ""), err) < 0)
        return error_set(err, "%s is damaged: it does not describe this session", path);

    if (DECODE(record, doc, out, err) < 0)
        return error_wrap(err, "%s is damaged", path);
    out->project = (struct project){str_copy(project->root), str_copy(project->state)};
    out->dir = TAKE(dir);
    AUTO_FREE char *listed_id = project_linked_id(project, RECORDS_LISTED, out->name);
    out->retired = !str_equal(listed_id, id);
    return 0;
}

int record_lock(const struct record *record, struct error *err)
{
    AUTO_FREE char *path = path_join(record->dir, "lock");
    int lock = file_lock(AT_FDCWD, path, false, err);
    if (lock < 0 && err->code == EAGAIN)
        return error_coded(err, EAGAIN, "%s is running; see `weir attach %s` and `weir stop %s`",
                           record->name, record->name, record->name);
    return lock;
}

bool record_is_running(const struct record *record)
{
    AUTO_FREE char *path = path_join(record->dir, "lock");
    return file_is_locked(AT_FDCWD, path);
}

char *record_socket_name(const struct record *record)
{
    return str_format("%s.sock", record->id);
}
