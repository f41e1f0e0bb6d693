/* OCI images, pulled with skopeo, unpacked with umoci, and shared by all sessions through a cache:
 *
 *   $XDG_CACHE_HOME/weir/images/sha256/HEX/     image.json and rootfs/; it appears whole or not at all
 *                               refs/HASH.json  what a reference meant when it was last pulled
 *                               drafts/HASH/    a pull under way, or one that was interrupted
 *
 * It also keeps what weir makes itself: built images, and layers, which are named by a digest of their
 * recipe. */
#ifndef WEIR_IMAGE_H
#define WEIR_IMAGE_H

#include "weir/base.h"

enum {
    IMAGE_CACHE_VERSION = 1,
    IMAGE_REFERENCE_MAX_BYTES = 1024,
    IMAGE_JSON_MAX_BYTES = 4 << 20, /* its index, manifest and configuration */
};

#define IMAGE_DOWNLOAD_MAX_BYTES (64ULL << 30)
#define IMAGE_SPARE_DISK_BYTES (128ULL << 20) /* a pull stops before it leaves less than this free */

struct image {
    char *digest; /* sha256:HEX, of the manifest */
    char *root;   /* the unpacked files, which nothing may change */
    struct strings variables;
    uint64_t size;
    int64_t pulled; /* Unix milliseconds */
    int hold;       /* a descriptor that keeps it from being pruned, or -1 */
};

#define IMAGE_NONE ((struct image){.hold = -1})

void image_release(struct image *image);

#define AUTO_IMAGE AUTO(image_release)

struct image_request {
    const char *reference; /* a cached one's digest, a registry's name for it, oci:DIR[:TAG], oci-archive:FILE
                              or docker-archive:FILE */
    const char *directory; /* what a relative path is relative to */
    bool refresh;          /* ask the source, though the reference is cached */

    /* Optional. Called about twice a second during a pull, which it cancels by returning false. */
    bool (*progress)(void *owner, const char *text);
    void *owner;
};

/* From the cache, else pulled. A cached registry name costs no network; a local source is read again
 * when its file has changed. */
int image_get(const struct image_request *request, struct image *out, struct error *err);

/* From the cache alone. ENOENT when it is not there. */
int image_open(const char *digest, struct image *out, struct error *err);

/* Something that weir makes. It is made again when its stamp, a SHA-256 in hexadecimal, has changed. */
struct image_recipe {
    const char *name; /* for people, such as "packages: jq" */
    const char *stamp;
};

int image_recall(const struct image_recipe *recipe, struct image *out, struct error *err); /* or ENOENT */

/* Waits while another process makes it, and returns a lock to hold while making it. */
int image_await_turn(const struct image_recipe *recipe, const struct image_request *request,
                     struct error *err);

/* Each keeps a result. The first pulls the request's reference. The second moves `folder`, which holds
 * rootfs/, and is for ids_run(). `notes` become the layer's `variables`. */
int image_keep(const struct image_recipe *recipe, const struct image_request *request, struct error *err);
int image_keep_layer(const struct image_recipe *recipe, const char *folder, const struct strings *notes,
                     struct error *err);

/* From the cache, or else by a script of config/system, which gets a folder to fill and then `arguments`.
 * Unused layers of the same name are then removed. */
int image_get_layer(const struct image_recipe *recipe, const struct image_request *request,
                    const char *script, const struct strings *arguments, struct image *out,
                    struct error *err);

struct cached_image {
    struct image image;
    struct strings references; /* those that mean it now */
};

struct cached_images {
    struct cached_image *items;
    size_t count;
};

/* None of them is held. */
int images_list(struct cached_images *out, struct error *err);
void cached_images_release(struct cached_images *images);

/* EBUSY while it is held. With `dry`, it only finds that out. */
int image_remove(const char *digest, bool dry, struct error *err);

/* Removes what interrupted pulls and removals left, and references to images that have gone. */
int images_sweep(struct error *err);

#endif
