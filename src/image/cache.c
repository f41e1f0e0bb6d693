#include "image_private.h"
#include "weir/sys/ids.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

char *cache_path(const char *folder, const char *name)
{
    AUTO_FREE char *cache = path_cache();
    AUTO_FREE char *parent = str_format("%s/images/%s", cache, folder);
    return path_join(parent, name);
}

static int make_folder(const char *folder, struct error *err)
{
    AUTO_FREE char *path = cache_path(folder, "");
    return dir_make(AT_FDCWD, path, 0700, err);
}

static int list_folder(const char *folder, struct strings *names, struct error *err)
{
    AUTO_FREE char *path = cache_path(folder, "");
    return dir_list(AT_FDCWD, path, names, err);
}

int cache_lock_draft(const char *key, bool wait, struct error *err)
{
    AUTO_FREE char *path = cache_path("locks", key);
    if (make_folder("locks", err) < 0 || make_folder("drafts", err) < 0)
        return -1;
    return file_lock(AT_FDCWD, path, wait, err);
}

static struct doc *load_reference(const char *file_name, struct error *err)
{
    AUTO_FREE char *path = cache_path("refs", file_name);
    return versioned_load(path, RECORD_FORMAT(IMAGE_CACHE_VERSION), err);
}

char *cache_recall(const struct reference *reference)
{
    struct error absent;
    AUTO_FREE char *name = str_format("%s.json", reference->key);
    AUTO_DOC struct doc *entry = load_reference(name, &absent);
    bool is_current = str_equal(doc_string(entry, "source", NULL), reference->source) &&
                      str_equal(doc_string(entry, "stamp", NULL), reference->stamp);
    return is_current ? str_copy(doc_string(entry, "digest", NULL)) : NULL;
}

int cache_remember(const struct reference *reference, const char *digest, struct error *err)
{
    AUTO_DOC struct doc *entry = doc_object();
    doc_set_string(entry, "source", reference->source);
    doc_set_string(entry, "stamp", reference->stamp);
    doc_set_string(entry, "digest", digest);
    AUTO_FREE char *name = str_format("%s.json", reference->key);
    AUTO_FREE char *path = cache_path("refs", name);
    return make_folder("refs", err) < 0
               ? -1
               : versioned_save(path, RECORD_FORMAT(IMAGE_CACHE_VERSION), entry, DURABLE_ACROSS_KILL, err);
}

int cache_publish(const char *folder, const char *digest, const struct strings *variables, struct error *err)
{
    AUTO_DOC struct doc *description = doc_object();
    doc_set_strings(description, "variables", variables);
    doc_set_int(description, "size", (int64_t)tree_disk_use(AT_FDCWD, folder));
    doc_set_int(description, "pulled", clock_unix_ms());
    AUTO_FREE char *file = path_join(folder, "image.json");
    if (make_folder("sha256", err) < 0 ||
        versioned_save(file, RECORD_FORMAT(IMAGE_CACHE_VERSION), description, DURABLE_ACROSS_KILL, err) < 0)
        return -1;

    /* The image is flushed before it is renamed into place, or a power cut could leave an image of empty
     * files. */
    AUTO_FD int dir = dir_open(AT_FDCWD, folder, err);
    AUTO_FREE char *place = cache_path("sha256", digest_hex(digest));
    if (dir < 0)
        return -1;
    if (syncfs(dir) < 0 || (rename(folder, place) < 0 && errno != ENOTEMPTY && errno != EEXIST))
        return error_errno(err, "cannot write %s", place);
    return 0;
}

/* Locks an image's folder, shared to use it or alone to remove it. */
static int hold(const char *digest, int how, char **folder, struct error *err)
{
    if (!digest_hex(digest))
        return error_coded(err, ENOENT, "'%s' is not a SHA-256 digest", digest);
    *folder = cache_path("sha256", digest_hex(digest));
    AUTO_FD int dir = dir_open(AT_FDCWD, *folder, err);
    if (dir < 0)
        return -1;
    if (flock(dir, how | LOCK_NB) < 0)
        return how == LOCK_EX ? error_coded(err, EBUSY, "%s is in use", digest)
                              : error_coded(err, ENOENT, "%s is being removed", digest);
    return fd_take(&dir);
}

int image_open(const char *digest, struct image *out, struct error *err)
{
    AUTO_FREE char *folder = NULL;
    AUTO_FD int dir = hold(digest, LOCK_SH, &folder, err);
    if (dir < 0)
        return -1;
    AUTO_FREE char *file = path_join(folder, "image.json");
    AUTO_DOC struct doc *description = versioned_load(file, RECORD_FORMAT(IMAGE_CACHE_VERSION), err);
    if (!description)
        return -1;
    *out = (struct image){
        .digest = str_copy(digest),
        .root = path_join(folder, "rootfs"),
        .size = doc_int(description, "size", 0),
        .pulled = doc_int(description, "pulled", 0),
        .hold = fd_take(&dir),
    };
    doc_strings(description, "variables", &out->variables);
    return 0;
}

void image_release(struct image *image)
{
    free(image->digest);
    free(image->root);
    strings_release(&image->variables);
    fd_close(&image->hold);
    *image = IMAGE_NONE;
}

static int add_references(struct cached_images *images, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (list_folder("refs", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_DOC struct doc *entry = load_reference(names.items[i], err);
        const char *source = doc_string(entry, "source", "");
        const char *name = str_after(source, "docker://");
        for (size_t j = 0; j < images->count; j++)
            if (str_equal(images->items[j].image.digest, doc_string(entry, "digest", NULL)))
                strings_add(&images->items[j].references, name ? name : source);
    }
    return 0;
}

int images_list(struct cached_images *out, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (list_folder("sha256", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *digest = str_format("sha256:%s", names.items[i]);
        struct image image = IMAGE_NONE;
        /* A damaged one is listed too, so that it can be pruned. */
        if (image_open(digest, &image, err) < 0)
            image.digest = TAKE(digest);
        fd_close(&image.hold);
        ARRAY_PUSH(out->items, out->count)->image = image;
    }
    return add_references(out, err);
}

void cached_images_release(struct cached_images *images)
{
    for (size_t i = 0; i < images->count; i++) {
        image_release(&images->items[i].image);
        strings_release(&images->items[i].references);
    }
    free(images->items);
    *images = (struct cached_images){0};
}

int image_remove(const char *digest, bool dry, struct error *err)
{
    AUTO_FREE char *folder = NULL;
    AUTO_FD int dir = hold(digest, LOCK_EX, &folder, err);
    if (dir < 0 || dry)
        return dir < 0 ? -1 : 0;
    if (make_folder("drafts", err) < 0)
        return -1;
    /* The image is renamed out of the cache before it is deleted, so that half an image is never found there.
     */
    AUTO_FREE char *word = random_word(16);
    AUTO_FREE char *doomed = cache_path("drafts", word);
    if (rename(folder, doomed) < 0)
        return error_errno(err, "cannot remove %s", folder);
    return ids_remove_tree(AT_FDCWD, doomed, err);
}

static int sweep_drafts(struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (list_folder("drafts", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FD int lock = cache_lock_draft(names.items[i], false, err);
        AUTO_FREE char *draft = cache_path("drafts", names.items[i]);
        if (lock >= 0 && ids_remove_tree(AT_FDCWD, draft, err) < 0)
            return -1;
    }
    return 0;
}

int images_sweep(struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (list_folder("refs", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_DOC struct doc *entry = load_reference(names.items[i], err);
        AUTO_IMAGE struct image image = IMAGE_NONE;
        AUTO_FREE char *path = cache_path("refs", names.items[i]);
        if (entry && image_open(doc_string(entry, "digest", ""), &image, err) < 0 && err->code == ENOENT)
            unlink(path);
    }
    return sweep_drafts(err);
}
