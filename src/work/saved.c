/* Reading what the helpers have saved or sent, without libgit2. */
#include "layout.h"
#include "weir/sys/versioned.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define REVIEW_FORMAT RECORD_FORMAT(1)

static const struct file_format record_format = {WORK_FORMAT_VERSION, WORK_MAX_RECORD_BYTES, DOC_ONE_LINE};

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

struct work_place work_place_read(const struct doc *request)
{
    return (struct work_place){
        .checkout = doc_string(request, "checkout", ""),
        .project_dir = doc_string(request, "project_dir", ""),
        .session_dir = doc_string(request, "session_dir", ""),
        .id = doc_string(request, "id", ""),
        .name = doc_string(request, "name", ""),
        .workspace = (size_t)doc_int(request, "workspace", 0),
        .workspace_count = (size_t)doc_int(request, "workspace_count", 0),
        .memory = doc_bool(request, "memory"),
        .machine = doc_string(request, "machine", NULL),
        .inside = doc_string(request, "inside", NULL),
    };
}

struct doc *work_record_load(const char *folder, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    return versioned_load(path, &record_format, err);
}

int work_record_save(const char *folder, const char *name, struct doc *record, enum durability durability,
                     struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct file_format format = record_format;
    format.version = doc_int(record, "version", WORK_FORMAT_VERSION);
    return versioned_save(path, &format, record, durability, err);
}

int work_saved_load(const char *session_dir, struct work_saved *out, struct error *err)
{
    *out = (struct work_saved){0};
    AUTO_DOC struct doc *state = work_record_load(session_dir, WORK_STATE_FILE, err);
    if (!state)
        state = work_record_load(session_dir, WORK_PREVIOUS_FILE, &(struct error){0});
    if (!state)
        return err->code == ENOENT ? 0 : -1;
    out->exists = true;
    work_review_load(session_dir, &out->review);
    out->in_place = doc_bool(state, "in_place");
    out->has_landed = doc_bool(state, "has_landed");
    if (DECODE(work_summary, doc_get(state, "summary"), &out->summary, err) < 0)
        return error_wrap(err, "the state in %s is damaged", session_dir);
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

static uint64_t stamp_of(const char *session_dir, const char *name)
{
    AUTO_FREE char *path = path_join(session_dir, name);
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    const int64_t parts[] = {(int64_t)status.st_ino, status.st_size, status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec};
    return bytes_hash((struct bytes){(const uint8_t *)parts, sizeof parts});
}

uint64_t work_saved_stamp(const char *session_dir)
{
    uint64_t stamp = stamp_of(session_dir, WORK_STATE_FILE);
    return stamp ? stamp ^ stamp_of(session_dir, WORK_REVIEW_FILE) : 0;
}

void work_review_load(const char *session_dir, struct work_review *out)
{
    struct error ignored;
    AUTO_FREE char *path = path_join(session_dir, WORK_REVIEW_FILE);
    AUTO_DOC struct doc *saved = versioned_load(path, REVIEW_FORMAT, &ignored);
    *out = (struct work_review){0};
    if (saved && DECODE(work_review, saved, out, &ignored) < 0)
        work_review_release(out);
}

int work_review_open(const char *session_dir, struct work_review *out, struct error *err)
{
    AUTO_FREE char *path = path_join(session_dir, WORK_REVIEW_LOCK_FILE);
    int lock = file_lock(AT_FDCWD, path, true, err);
    if (lock >= 0)
        work_review_load(session_dir, out);
    return lock;
}

int work_review_save(const char *session_dir, const struct work_review *review, struct error *err)
{
    AUTO_FREE char *path = path_join(session_dir, WORK_REVIEW_FILE);
    AUTO_DOC struct doc *record = ENCODE(work_review, review);
    return versioned_save(path, REVIEW_FORMAT, record, DURABLE_ACROSS_POWER_LOSS, err);
}

void work_review_release(struct work_review *review)
{
    RELEASE(work_review, review);
}

void work_saved_release(struct work_saved *saved)
{
    RELEASE(work_saved, saved);
}

void work_trash_files(const struct work_place *place, const char *project_dir)
{
    AUTO_FREE char *trash = work_trash_path(project_dir),
                   *folder = path_join(place->session_dir, WORK_FOLDER);
    if (path_exists(AT_FDCWD, folder))
        trash_put(trash, folder, &(struct error){0});
}

int work_mark_other_ids(const char *session_dir, struct error *err)
{
    AUTO_FREE char *path = path_join(session_dir, WORK_OTHER_IDS_FILE);
    return path_exists(AT_FDCWD, path)
               ? 0
               : file_replace(AT_FDCWD, path, bytes_of(""), 0600, DURABLE_ACROSS_KILL, err);
}

char *work_describe_interruption(const char *project_dir)
{
    AUTO_FREE char *lock = path_join(project_dir, WORK_LOCK_FILE),
                   *journal = path_join(project_dir, WORK_CHECKOUT_JOURNAL_FILE);
    AUTO_DOC struct doc *record =
        work_record_load(project_dir, WORK_CHECKOUT_JOURNAL_FILE, &(struct error){0});
    /* A land that was under way may have ended since its journal was read. */
    if (!record || file_is_locked(AT_FDCWD, lock) || !path_exists(AT_FDCWD, journal))
        return NULL;
    const char *name = doc_string(record, "name", "");
    return str_format("an interrupted %s of '%s' may have left the checkout half changed; `weir diff %s` "
                      "finishes it or takes it back",
                      doc_string(record, "what", "change"), name, name);
}
