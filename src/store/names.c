/* A session's name, and its place in the project's lists. A link in names/ is what makes it listed. */
#include "store_private.h"
#include "weir/sys/ids.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { STEM_MAX_BYTES = 24 };

char *record_name_stem(const char *text)
{
    text += strcspn(text, ALPHANUMERIC);
    size_t length = strspn(text, ALPHANUMERIC "-_");
    return length ? str_copy_n(text, length < STEM_MAX_BYTES ? length : STEM_MAX_BYTES) : str_copy("session");
}

static char *link_path(const struct project *project, enum record_filter filter, const char *name)
{
    AUTO_FREE char *links = project_links(project, filter);
    return path_join(links, name);
}

/* A power cut in a session's first moments can leave its name behind, with no record. */
static bool is_stillborn(const char *link)
{
    AUTO_FREE char *path = path_join(link, "session.json");
    struct error err = {0};
    AUTO_DOC struct doc *record =
        path_exists(AT_FDCWD, link) ? versioned_load(path, RECORD_FORMAT(STORE_VERSION), &err) : NULL;
    return path_exists(AT_FDCWD, link) && !record && err.code == ENOENT;
}

static int add_link(const struct record *record, enum record_filter filter, const char *name,
                    struct error *err)
{
    AUTO_FREE char *target = path_join("../sessions", record->id);
    AUTO_FREE char *link = link_path(&record->project, filter, name);
    if (filter == RECORDS_RETIRED || is_stillborn(link))
        unlink(link);
    if (symlink(target, link) == 0)
        return 0;
    if (errno != EEXIST)
        return error_errno(err, "cannot write %s", link);
    return error_coded(err, EEXIST,
                       "this project already has a session named %s; choose another name, or use "
                       "`weir attach`, `weir resume` or `weir rm` on it",
                       name);
}

/* Leaves a link that has since gone to another session. */
static void drop_link(const struct record *record, enum record_filter filter, const char *name)
{
    AUTO_FREE char *id = project_linked_id(&record->project, filter, name);
    AUTO_FREE char *link = link_path(&record->project, filter, name);
    if (str_equal(id, record->id))
        unlink(link);
}

static int choose_name(struct record *record, const char *stem, struct error *err)
{
    AUTO_FREE char *clean_stem = record_name_stem(stem);
    AUTO_FREE char *listed = project_linked_id(&record->project, RECORDS_LISTED, clean_stem),
                   *retired = project_linked_id(&record->project, RECORDS_RETIRED, clean_stem);
    /* A name that comes from a task needs no number the first time. */
    if (record->options.task && !listed && !retired) {
        record->name = TAKE(clean_stem);
        return 0;
    }
    for (;;) {
        int64_t number = project_next_number(&record->project, err);
        if (number < 0)
            return -1;
        AUTO_FREE char *name = str_format("%s-%" PRId64, clean_stem, number);
        AUTO_FREE char *holder = project_linked_id(&record->project, RECORDS_LISTED, name);
        if (!holder) {
            record->name = TAKE(name);
            return 0;
        }
    }
}

static int claim_name(struct record *record, const char *name, const char *stem, struct error *err)
{
    AUTO_FD int lock = project_lock(&record->project, err);
    record->name = str_copy(name);
    if (lock < 0 || (!name && choose_name(record, stem, err) < 0) || record_save(record, err) < 0)
        return -1;
    return add_link(record, RECORDS_LISTED, record->name, err);
}

int record_create(struct record *record, const char *name, const char *stem, struct error *err)
{
    if ((name && session_check_name(name, err) < 0) || project_create(&record->project, err) < 0)
        return -1;
    record->id = record->id ?: random_word(SESSION_ID_LENGTH);
    record->dir = str_format("%s/sessions/%s", record->project.state, record->id);
    record->created = clock_unix_ms();
    if (dir_make(AT_FDCWD, record->dir, 0700, err) < 0)
        return -1;
    AUTO_FD int lock = record_lock(record, err);
    if (lock >= 0 && claim_name(record, name, stem, err) == 0)
        return fd_take(&lock);
    struct error ignored;
    tree_remove(AT_FDCWD, record->dir, &ignored);
    return -1;
}

int record_retire(struct record *record, struct error *err)
{
    AUTO_FD int lock = project_lock(&record->project, err);
    if (lock < 0 || record_save(record, err) < 0 || add_link(record, RECORDS_RETIRED, record->name, err) < 0)
        return -1;
    drop_link(record, RECORDS_LISTED, record->name);
    record->retired = true;
    return 0;
}

int record_restore(struct record *record, struct error *err)
{
    AUTO_FD int lock = project_lock(&record->project, err);
    if (lock < 0 || add_link(record, RECORDS_LISTED, record->name, err) < 0)
        return -1;
    drop_link(record, RECORDS_RETIRED, record->name);
    record->retired = false;
    return record_save(record, err);
}

int record_rename(struct record *record, const char *name, struct error *err)
{
    if (session_check_name(name, err) < 0)
        return -1;
    if (record->retired)
        return error_set(err, "%s has ended and left nothing to rename", record->name);
    AUTO_FD int lock = project_lock(&record->project, err);
    if (lock < 0 || add_link(record, RECORDS_LISTED, name, err) < 0)
        return -1;

    /* Listed under both names for a moment, so that a kill leaves it under the one in its record. */
    AUTO_FREE char *old_name = str_copy(record->name);
    str_replace(&record->name, name);
    AUTO_FREE char *path = path_join(record->dir, "session.json");
    int result = record_save(record, err);
    if (result == 0)
        versioned_flush(path, &(struct error){0});
    drop_link(record, RECORDS_LISTED, result < 0 ? name : old_name);
    if (result < 0)
        str_replace(&record->name, old_name);
    return result;
}

int record_erase(struct record *record, struct error *err)
{
    AUTO_FD int lock = project_lock(&record->project, err);
    if (lock < 0)
        return -1;
    drop_link(record, RECORDS_LISTED, record->name);
    drop_link(record, RECORDS_RETIRED, record->name);
    fd_close(&lock);
    record->retired = true;
    return ids_remove_tree(AT_FDCWD, record->dir, err);
}
