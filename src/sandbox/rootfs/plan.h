/* A plan on its way to the keeper, and the places that no plan may let in. */
#ifndef WEIR_SANDBOX_ROOTFS_PLAN_H
#define WEIR_SANDBOX_ROOTFS_PLAN_H

#include "weir/sandbox.h"

/* The generated files travel one after the other, as the payload of the plan's message. */
void plan_join_files(const struct sandbox_plan *plan, struct buffer *out);
/* Moves a plan out of its message, with its files. Refuses a path that is not absolute and plain, and more
 * than SANDBOX_MAX_MOUNTS mounts. Release `out` even then. */
int plan_take(struct sandbox_plan *sent, struct bytes files, struct sandbox_plan *out, struct error *err);

/* Whether a path is absolute, not the root, and has no empty, "." or ".." part. */
bool plan_path_is_plain(const char *path);

/* Appends weir's own folders and the project, with links resolved. */
void plan_private_places(const char *project, struct strings *places);

/* The first of `places` that holds `path` or lies in it, or NULL. */
const char *plan_overlap(const struct strings *places, const char *path);

#endif
