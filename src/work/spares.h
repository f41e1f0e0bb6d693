/* Where a project's spare checkouts are. The writer makes and takes them. */
#ifndef WEIR_WORK_SPARES_H
#define WEIR_WORK_SPARES_H

#include "weir/base.h"

/* In a spare. */
#define SPARE_FLUSHED "flushed"
#define SPARE_COPIES "copies" /* the stamps of the ignored files' originals */

enum { WORK_MAX_SPARES = 6 };

char *spare_path(const char *project_dir, size_t number);
bool spare_is_whole(const char *spare);
int spare_lock(const char *spare, bool wait, struct error *err);
int spare_remove(const char *spare, struct error *err);

char *boot_id(void); /* empty if it cannot be read */

#endif
