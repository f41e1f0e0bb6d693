/* The cache of images. */
#include "handlers.h"
#include "weir/image.h"

#include <errno.h>

static int list_images(struct image_list *out, struct error *err)
{
    AUTO(cached_images_release) struct cached_images images = {0};
    AUTO_RECORDS struct records sessions = {0};
    if (images_list(&images, err) < 0)
        return -1;
    records_list(NULL, RECORDS_LISTED, &sessions, NULL);
    for (size_t i = 0; i < images.count; i++) {
        const struct image *image = &images.items[i].image;
        struct image_status *status = ARRAY_PUSH(out->items, out->count);
        *status =
            (struct image_status){str_copy(image->digest), .size = image->size, .pulled = image->pulled};
        strings_copy(&status->references, &images.items[i].references);
        for (size_t j = 0; j < sessions.count; j++)
            if (str_equal(sessions.items[j].image_digest, image->digest) ||
                strings_contain(&sessions.items[j].layers, image->digest))
                strings_add(&status->sessions, sessions.items[j].name);
    }
    return 0;
}

int serve_images(struct service_call *call, struct error *err)
{
    return list_images(REPLY(call, service_images), err);
}

static bool show_progress(void *call, const char *text)
{
    call_say(call, MESSAGE(service_says_progress, text));
    return true;
}

int serve_pull(struct service_call *call, struct error *err)
{
    const struct about_text *request = REQUEST(call, service_pull);
    AUTO_IMAGE struct image image = IMAGE_NONE;
    if (image_get(
            &(struct image_request){request->text, request->about.project ?: ".", true, show_progress, call},
            &image, err) < 0)
        return -1;
    REPLY(call, service_pull)->text = str_copy(image.digest);
    return 0;
}

int serve_prune(struct service_call *call, struct error *err)
{
    bool dry = REQUEST(call, service_prune)->dry;
    struct image_list images = {0};
    int result = list_images(&images, err);
    for (size_t i = 0; result == 0 && i < images.count; i++) {
        const struct image_status *image = &images.items[i];
        if (image->sessions.count)
            continue;
        if (image_remove(image->digest, dry, err) == 0)
            call_say(call, MESSAGE(service_says_cleared, image->digest, image->size));
        else if (err->code != EBUSY && err->code != ENOENT)
            result = -1;
    }
    RELEASE(image_list, &images);
    return result < 0 || dry ? result : images_sweep(err);
}
