/* One session's record, in memory and in its file. */
#include "store_private.h"

#include <errno.h>
#include <stdlib.h>

struct doc *record_encode(const struct record *record)
{
    struct doc *doc = doc_object();
    doc_set_string(doc, "id", record->id);
    doc_set_string(doc, "name", record->name);
    doc_set(doc, "options", run_options_encode(&record->options));
    doc_set_strings(doc, "command", &record->command);
    doc_set_string(doc, "directory", record->directory);
    doc_set_string(doc, "mode", mode_name(record->mode));
    doc_set_string(doc, "runtime", runtime_kind_name(record->runtime));
    doc_set_string(doc, "image", record->image);
    doc_set_string(doc, "image_digest", record->image_digest);
    doc_set_string(doc, "branch", record->branch);
    doc_set_string(doc, "worktree", record->worktree);
    doc_set_string(doc, "socket_dir", record->socket_dir);
    doc_set_bool(doc, "set_up", record->set_up);
    doc_set_int(doc, "created", record->created);
    doc_set_int(doc, "started", record->started);
    doc_set_int(doc, "ended", record->ended);
    doc_set_int(doc, "pid", record->pid);
    doc_set_int(doc, "exit", record->exit);
    doc_set(doc, "status", doc_copy(record->status));
    return doc;
}

/* All but where it is: the project and the folder. */
static void release_content(struct record *record)
{
    free(record->id);
    free(record->name);
    run_options_release(&record->options);
    strings_release(&record->command);
    free(record->directory);
    free(record->image);
    free(record->image_digest);
    free(record->branch);
    free(record->worktree);
    free(record->socket_dir);
    doc_free(record->status);
}

void record_decode(const struct doc *doc, struct record *record)
{
    release_content(record);
    const struct doc *status = doc_get(doc, "status");
    *record = (struct record){
        .project = record->project,
        .dir = record->dir,
        .retired = record->retired,
        .id = str_copy(doc_string(doc, "id", "")),
        .name = str_copy(doc_string(doc, "name", "")),
        .directory = str_copy(doc_string(doc, "directory", record->project.root)),
        .mode = MODE_SANDBOXED,
        .runtime = RUNTIME_GVISOR,
        .image = str_copy(doc_string(doc, "image", NULL)),
        .image_digest = str_copy(doc_string(doc, "image_digest", NULL)),
        .branch = str_copy(doc_string(doc, "branch", NULL)),
        .worktree = str_copy(doc_string(doc, "worktree", NULL)),
        .socket_dir = str_copy(doc_string(doc, "socket_dir", "/")),
        .set_up = doc_bool(doc, "set_up"),
        .created = doc_int(doc, "created", 0),
        .started = doc_int(doc, "started", 0),
        .ended = doc_int(doc, "ended", 0),
        .pid = (int)doc_int(doc, "pid", 0),
        .exit = (int)doc_int(doc, "exit", EXIT_UNKNOWN),
        .status = doc_type(status) == DOC_OBJECT ? doc_copy(status) : doc_object(),
    };
    run_options_decode(doc_get(doc, "options"), &record->options);
    doc_strings(doc, "command", &record->command);

    /* A word that cannot be read leaves the strictest choice, set above. */
    struct error unknown;
    mode_parse(doc_string(doc, "mode", ""), &record->mode, &unknown);
    runtime_kind_parse(doc_string(doc, "runtime", ""), &record->runtime, &unknown);
}

void record_copy(const struct record *record, struct record *out)
{
    *out = (struct record){
        .project = {str_copy(record->project.root), str_copy(record->project.state)},
        .dir = str_copy(record->dir),
        .retired = record->retired,
    };
    AUTO_DOC struct doc *doc = record_encode(record);
    record_decode(doc, out);
}

void record_release(struct record *record)
{
    release_content(record);
    project_release(&record->project);
    free(record->dir);
    *record = (struct record){0};
}

int record_save(const struct record *record, struct error *err)
{
    AUTO_DOC struct doc *doc = record_encode(record);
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
        record_check_name(doc_string(doc, "name", ""), err) < 0)
        return error_set(err, "%s is damaged: it does not describe this session", path);

    *out = (struct record){.project = {str_copy(project->root), str_copy(project->state)}, .dir = TAKE(dir)};
    record_decode(doc, out);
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
