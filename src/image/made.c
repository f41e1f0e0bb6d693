/* What weir makes itself, in the cache. */
#include "image_private.h"
#include "weir/sys/ids.h"

#include <errno.h>
#include <unistd.h>

#define AUTO_REFERENCE AUTO(reference_release)

static struct reference reference_of(const struct image_recipe *recipe)
{
    return (struct reference){
        .source = str_copy(recipe->name), .stamp = str_copy(recipe->stamp), .key = str_copy(recipe->stamp)};
}

int image_recall(const struct image_recipe *recipe, struct image *out, struct error *err)
{
    AUTO_REFERENCE struct reference reference = reference_of(recipe);
    AUTO_FREE char *digest = cache_recall(&reference);
    return digest ? image_open(digest, out, err)
                  : error_coded(err, ENOENT, "%s is not in the cache", recipe->name);
}

int image_await_turn(const struct image_recipe *recipe, const struct image_request *request,
                     struct error *err)
{
    AUTO_REFERENCE struct reference reference = reference_of(recipe);
    return pull_wait_for_turn(request, &reference, err);
}

int image_keep(const struct image_recipe *recipe, const struct image_request *request, struct error *err)
{
    AUTO_REFERENCE struct reference reference = reference_of(recipe);
    AUTO_IMAGE struct image image = IMAGE_NONE;
    AUTO_REFERENCE struct reference archive = {0};
    if (reference_parse(request, &archive, err) < 0 || image_get(request, &image, err) < 0)
        return -1;
    AUTO_FREE char *name = str_format("%s.json", archive.key), *path = cache_path("refs", name);
    unlink(path);
    return cache_remember(&reference, image.digest, err);
}

int image_keep_layer(const struct image_recipe *recipe, const char *folder, const struct strings *notes,
                     struct error *err)
{
    AUTO_REFERENCE struct reference reference = reference_of(recipe);
    AUTO_FREE char *digest = str_format("sha256:%s", recipe->stamp), *word = random_word(16),
                   *draft = cache_path("drafts", word);
    AUTO_FD int lock = cache_lock_draft(word, false, err);
    AUTO_FREE char *lock_path = cache_path("locks", word);
    int result =
        lock < 0 || ids_move_tree(folder, draft, err) < 0 || cache_publish(draft, digest, notes, err) < 0
            ? -1
            : cache_remember(&reference, digest, err);
    tree_remove(AT_FDCWD, draft, &(struct error){0});
    unlink(lock_path);
    return result;
}

static void remove_others(const struct image_recipe *recipe)
{
    AUTO(cached_images_release) struct cached_images images = {0};
    struct error ignored;
    images_list(&images, &ignored);
    for (size_t i = 0; i < images.count; i++)
        if (strings_contain(&images.items[i].references, recipe->name))
            image_remove(images.items[i].image.digest, false, &ignored);
    images_sweep(&ignored);
}

int image_get_layer(const struct image_recipe *recipe, const struct image_request *request,
                    const char *script, const struct strings *arguments, struct image *out, struct error *err)
{
    if (image_recall(recipe, out, err) == 0)
        return 0;
    AUTO_FD int lock = image_await_turn(recipe, request, err);
    if (lock < 0 || image_recall(recipe, out, err) == 0)
        return lock < 0 ? -1 : 0;

    AUTO_FREE char *draft = cache_path("drafts", recipe->stamp), *scripts = data_path("config/system");
    AUTO_STRINGS struct strings argv = {0};
    strings_add(&argv, "sh");
    strings_take(&argv, path_join(scripts, script));
    strings_add(&argv, draft);
    strings_add_all(&argv, arguments->items);
    if (tree_remove(AT_FDCWD, draft, err) < 0 || dir_make(AT_FDCWD, draft, 0700, err) < 0 ||
        tool_run(&(struct tool_run){request, "preparing", draft, .argv = argv.items}, err) < 0 ||
        image_keep_layer(recipe, draft, &(struct strings){0}, err) < 0 || image_recall(recipe, out, err) < 0)
        return error_wrap(err, "preparing %s", request->reference);
    remove_others(recipe);
    return 0;
}
