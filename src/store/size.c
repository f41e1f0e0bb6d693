/* The disk use of a stopped session. Whatever changes its files adds to its log, so one measurement holds for
 * as long as the log keeps its length. */
#include "store_private.h"

#include <sys/stat.h>

#include "weir/audit.h"

uint64_t record_disk_use(const struct record *record)
{
    AUTO_FREE char *path = path_join(record->dir, "size.json"), *log = path_join(record->dir, AUDIT_LOG_FILE);
    struct error ignored;
    struct stat status;
    if (stat(log, &status) < 0)
        return tree_disk_use(AT_FDCWD, record->dir);
    AUTO_DOC struct doc *known = versioned_load(path, RECORD_FORMAT(1), &ignored), *measured = doc_object();
    if (doc_int(known, "log_bytes", -1) == status.st_size)
        return (uint64_t)doc_int(known, "bytes", 0);
    uint64_t bytes = tree_disk_use(AT_FDCWD, record->dir);
    doc_set_int(measured, "log_bytes", status.st_size);
    doc_set_int(measured, "bytes", (int64_t)bytes);
    versioned_save(path, RECORD_FORMAT(1), measured, DURABLE_ACROSS_KILL, &ignored);
    return bytes;
}
