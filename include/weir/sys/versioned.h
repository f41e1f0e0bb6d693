/* Stored formats: JSON files that say which version of their format they have. */
#ifndef WEIR_SYS_VERSIONED_H
#define WEIR_SYS_VERSIONED_H

#include "weir/base/doc.h"
#include "weir/sys.h"

struct file_format {
    int version;
    size_t max_bytes;
    enum doc_layout layout;
};

/* A small file that a person may want to read. */
#define RECORD_FORMAT(version) (&(const struct file_format){version, 8 << 20, DOC_INDENTED})

/* Loading fails with ENOENT when there is no file, and refuses a newer version than the format's. Saving sets
 * the version, and replaces the file whole. */
struct doc *versioned_load(const char *path, const struct file_format *format, struct error *err);
int versioned_save(const char *path, const struct file_format *format, struct doc *content,
                   enum durability durability, struct error *err);

/* For a file that is saved without a flush, for speed. Its present content is flushed and kept aside, and
 * loading falls back on that if a power cut leaves a later save empty. An empty file with none counts as
 * missing. */
int versioned_flush(const char *path, struct error *err);

#endif
