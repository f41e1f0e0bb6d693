/* Stored formats: JSON files that say which version of their format they have. */
#ifndef WEIR_SYS_VERSIONED_H
#define WEIR_SYS_VERSIONED_H

#include "weir/base/doc.h"

enum { RECORD_MAX_BYTES = 8 << 20 };

/* A JSON file with a "version". Loading fails with ENOENT when there is none, and refuses a newer
 * version than `version`. Saving sets it, and replaces the file whole. */
struct doc *store_load(const char *path, int version, struct error *err);
int store_save(const char *path, int version, struct doc *content, struct error *err);

#endif
