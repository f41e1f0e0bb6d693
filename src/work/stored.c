/* Reading what the helpers have stored or sent, without libgit2. */
#include "layout.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct work_id work_id_read(const struct doc *object, const char *key)
{
    struct work_id id = {0};
    const char *text = doc_string(object, key, "");
    size_t length = sizeof id.hex - 1;
    if (strlen(text) == length && strspn(text, "0123456789abcdef") == length)
        memcpy(id.hex, text, length);
    return id;
}

char *work_tree_path(const char *session_dir)
{
    return path_join(session_dir, WORK_TREE_FOLDER);
}

char *work_trash_path(const char *project_dir)
{
    return path_join(project_dir, WORK_TRASH_FOLDER);
}

uint64_t work_spare_size(const char *project_dir)
{
    AUTO_FREE char *spare = path_join(project_dir, WORK_SPARE_FOLDER);
    return path_exists(AT_FDCWD, spare) ? tree_disk_use(AT_FDCWD, spare) : 0;
}

/* Its record goes first, so that a kill leaves nothing that could be taken for whole. */
int work_spare_remove(const char *project_dir, struct error *err)
{
    AUTO_FD int project = dir_open(AT_FDCWD, project_dir, err);
    AUTO_FD int lock = project < 0 ? -1 : file_lock(project, WORK_SPARE_LOCK_FILE, true, err);
    if (lock < 0 || tree_remove(project, WORK_SPARE_FOLDER "/" WORK_SPARE_RECORD, err) < 0)
        return -1;
    return tree_remove(project, WORK_SPARE_FOLDER, err);
}

struct work_place work_place_read(const struct doc *request)
{
    return (struct work_place){
        .checkout = doc_string(request, "checkout", ""),
        .project_dir = doc_string(request, "project_dir", ""),
        .session_dir = doc_string(request, "session_dir", ""),
        .id = doc_string(request, "id", ""),
        .name = doc_string(request, "name", ""),
    };
}

struct doc *work_record_load(const char *folder, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, WORK_MAX_RECORD_BYTES, &text, err) < 0)
        return NULL;
    AUTO_DOC struct doc *record = doc_parse(buffer_bytes(&text), err);
    if (!record)
        error_format_wrap(err, "reading %s", path);
    else if (doc_int(record, "version", 0) > WORK_FORMAT_VERSION)
        error_format_set(err, "%s was written by a newer weir; upgrade to use it", path);
    else
        return TAKE(record);
    return NULL;
}

int work_record_save(const char *folder, const char *name, struct doc *record, enum durability durability,
                     struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUFFER struct buffer text = {0};
    doc_set_int(record, "version", WORK_FORMAT_VERSION);
    doc_write(record, DOC_ONE_LINE, &text);
    return file_replace(AT_FDCWD, path, buffer_bytes(&text), 0600, durability, err);
}

struct work_summary work_summary_read(const struct doc *summary)
{
    return (struct work_summary){
        .files = doc_int(summary, "files", 0),
        .added = doc_int(summary, "added", 0),
        .removed = doc_int(summary, "removed", 0),
        .unlanded = doc_bool(summary, "unlanded"),
        .set_aside = doc_bool(summary, "set_aside"),
        .tree = work_id_read(summary, "tree"),
        .base = work_id_read(summary, "base"),
    };
}

struct doc *work_stored_state(const char *session_dir, struct error *err)
{
    return work_record_load(session_dir, WORK_STATE_FILE, err);
}

int work_stored_load(const char *session_dir, struct work_stored *out, struct error *err)
{
    *out = (struct work_stored){0};
    AUTO_DOC struct doc *state = work_stored_state(session_dir, err);
    if (!state)
        return err->code == ENOENT ? 0 : -1;
    out->exists = true;
    out->in_place = doc_bool(state, "in_place");
    out->summary = work_summary_read(doc_get(state, "summary"));
    doc_strings(state, "paths", &out->paths);
    const struct doc *checkpoints = doc_get(state, "checkpoints");
    for (size_t i = 0; i < doc_length(checkpoints); i++) {
        const struct doc *each = doc_at(checkpoints, i);
        *ARRAY_PUSH(out->checkpoints, out->checkpoint_count) = (struct work_checkpoint){
            .n = doc_int(each, "n", 0),
            .time = doc_int(each, "time", 0),
            .files = doc_int(each, "files", 0),
            .commit = work_id_read(each, "commit"),
            .tree = work_id_read(each, "tree"),
            .base = work_id_read(doc_get(each, "footing"), "base"),
            .why = str_copy(doc_string(each, "why", "")),
        };
    }
    return 0;
}

void work_stored_release(struct work_stored *stored)
{
    for (size_t i = 0; i < stored->checkpoint_count; i++)
        free(stored->checkpoints[i].why);
    free(stored->checkpoints);
    strings_release(&stored->paths);
    *stored = (struct work_stored){0};
}

void work_files_read(const struct doc *array, struct work_files *out)
{
    for (size_t i = 0; i < doc_length(array); i++) {
        const struct doc *each = doc_at(array, i);
        struct work_file *file = ARRAY_PUSH(out->items, out->count);
        *file = (struct work_file){
            .path = str_copy(doc_string(each, "path", "")),
            .old_path = str_copy(doc_string(each, "old_path", NULL)),
            .old_mode = doc_int(each, "old_mode", 0),
            .new_mode = doc_int(each, "new_mode", 0),
            .added = doc_int(each, "added", 0),
            .removed = doc_int(each, "removed", 0),
            .binary = doc_bool(each, "binary"),
            .flag = str_copy(doc_string(each, "flag", NULL)),
        };
        file->change = file->old_path    ? WORK_RENAMED
                       : !file->old_mode ? WORK_ADDED
                       : !file->new_mode ? WORK_DELETED
                                         : WORK_MODIFIED;
    }
}

void work_files_release(struct work_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].path);
        free(files->items[i].old_path);
        free(files->items[i].flag);
    }
    free(files->items);
    *files = (struct work_files){0};
}
