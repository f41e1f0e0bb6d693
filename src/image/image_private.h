#ifndef WEIR_IMAGE_PRIVATE_H
#define WEIR_IMAGE_PRIVATE_H

#include "weir/image.h"
#include "weir/sys.h"
#include "weir/sys/versioned.h"

/* reference.c */

struct reference {
    char *source;     /* as skopeo takes it, with any path made absolute */
    char *repository; /* for a registry: `source` without its tag or digest; else NULL */
    char *stamp;      /* for a local source: changes when its file does; else NULL */
    char *key;        /* names its files in the cache */
};

int reference_parse(const struct image_request *request, struct reference *out, struct error *err);
void reference_release(struct reference *reference);

/* The 64 hexadecimal digits of "sha256:HEX", or NULL for anything else. */
const char *digest_hex(const char *digest);

/* cache.c */

char *cache_path(const char *folder, const char *name);
int cache_lock_draft(const char *key, bool wait, struct error *err);

/* The digest that the reference had when it was pulled, unless its file has changed since; or NULL. */
char *cache_recall(const struct reference *reference);
int cache_remember(const struct reference *reference, const char *digest, struct error *err);

/* Moves `folder`, which holds rootfs/, into the cache. */
int cache_publish(const char *folder, const char *digest, const struct strings *variables, struct error *err);

/* layout.c: the variables of the one image in an OCI layout, which must be for this machine. */
int layout_read_variables(const char *layout, struct strings *out, struct error *err);

/* Whether a layer of that image is compressed with zstd. */
bool layout_has_zstd(const char *layout);

/* pull.c: the lock on the reference's draft. */
int pull_wait_for_turn(const struct image_request *request, const struct reference *reference,
                       struct error *err);

/* tool.c */

struct tool_run {
    const struct image_request *request;
    const char *doing;  /* for progress: "pulling", "unpacking" */
    const char *draft;  /* the folder that it writes in */
    bool shows_size;    /* of the draft, which then may not pass IMAGE_DOWNLOAD_MAX_BYTES */
    struct buffer *out; /* its standard output; may be NULL */
    char *const *argv;
};

int tool_run(const struct tool_run *run, struct error *err);

/* Tells the request's owner, and fails if that cancels. */
int tool_progress(const struct image_request *request, const char *text, struct error *err);

#endif
