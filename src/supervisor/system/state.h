/* What the files of this folder share. */
#ifndef WEIR_SUPERVISOR_SYSTEM_STATE_H
#define WEIR_SUPERVISOR_SYSTEM_STATE_H

#include "../container/container.h"
#include "system.h"
#include "weir/audit.h"
#include "weir/image.h"

struct made {
    char *name;
    struct audit_digest stamp;
};

struct system {
    struct image *held; /* what it uses of the cache */
    size_t held_count;
    struct made result;    /* a builder's */
    struct strings shared; /* NAME=ID of the images that Docker started with */
    struct strings pulled; /* and of those that it has pulled since */
};

/* system.c */
struct made made_from(const struct session *session, const char *name,
                      const char *ingredients); /* for this project */
void made_release(struct made *made);
struct image_recipe recipe_of(const struct made *made);
struct image_request request_for(struct session *session, const char *reference); /* it shows progress */
const struct image *system_hold(struct session *session, struct image image);

/* image.c */
int image_prepare(struct session *session, struct error *err);
int image_prepare_builder(struct session *session, struct error *err);
int image_keep_built(struct session *session, struct error *err);

/* kernel.c */
int kernel_prepare(struct session *session, struct error *err);

/* layers.c */
int layers_prepare(struct session *session, struct error *err);
int layers_keep_built(struct session *session, struct error *err); /* packages, or Docker's store */

/* pulls.c */
void pulls_prepare(struct session *session);
void pulls_note(struct session *session);

/* builder.c */
int builder_get(struct session *session, const struct made *wanted, const struct build_order *order,
                struct image *out, struct error *err);
void builder_leave_running(struct session *session, const struct build_order *order);

#endif
