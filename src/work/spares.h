/* Where a project's spare checkouts are. writer/spare.c makes and takes them. */
#ifndef WEIR_WORK_SPARES_H
#define WEIR_WORK_SPARES_H

#include "weir/base.h"

enum { WORK_MAX_SPARES = 6 };

char *spare_path(const char *project_dir, size_t number);
int spare_lock(const char *spare, bool wait, struct error *err);
int spare_remove(const char *spare, struct error *err);

#endif
