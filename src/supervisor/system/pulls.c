/* Sharing the images that Docker pulls. A session's store is the agent's, so nothing of it is shared: weir
 * takes only the names, and a builder pulls those again, once, for the project's later sessions. */
#include "state.h"
#include "weir/sys/ids.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_STORES = 32, MAX_NAMES = 32, NAME_MAX_BYTES = 255, NAMES_FILE_MAX_BYTES = 16 << 20 };

/* Each such layer's name starts with this, and goes on with its images. */
static char *name_start(const struct session *session)
{
    return str_format("Docker images of %s:", session->record.project.root);
}

static int oldest_first(const void *a, const void *b)
{
    int64_t first = ((const struct cached_image *)a)->image.pulled,
            second = ((const struct cached_image *)b)->image.pulled;
    return (first > second) - (first < second);
}

static void list_stores(const struct session *session, struct strings *digests)
{
    AUTO(cached_images_release) struct cached_images images = {0};
    AUTO_FREE char *start = name_start(session);
    images_list(&images, &(struct error){0});
    if (images.count)
        qsort(images.items, images.count, sizeof *images.items, oldest_first);
    for (size_t i = 0; i < images.count; i++)
        if (images.items[i].references.count && str_starts_with(images.items[i].references.items[0], start))
            strings_add(digests, images.items[i].image.digest);
    while (digests->count > MAX_STORES)
        strings_remove(digests, 0);
}

static void name_result(struct session *session)
{
    const struct strings *items = &session->record.options.build.items;
    AUTO_FREE char *start = name_start(session), *ingredients = strings_join(items, " ");
    AUTO_BUFFER struct buffer name = {0};
    buffer_add_text(&name, start);
    for (size_t i = 0; i < items->count; i++)
        buffer_addf(&name, " %.*s", (int)strcspn(items->items[i], "="), items->items[i]);
    session->system->result = made_from(session, buffer_text(&name), ingredients);
}

/* What an earlier run pulled has been shared since, in a store that this session does not use. */
static void resume_stores(struct session *session, struct strings *digests)
{
    AUTO_STRINGS struct strings all = {0};
    list_stores(session, &all);
    for (size_t i = 0; i < all.count; i++) {
        AUTO_IMAGE struct image store = IMAGE_NONE;
        if (image_open(all.items[i], &store, &(struct error){0}) == 0)
            strings_add_all(&session->system->shared, store.variables.items);
    }
    strings_copy(digests, &session->record.layers);
}

/* A store that exists has links into the shared ones that it began with. */
void pulls_prepare(struct session *session)
{
    struct record *record = &session->record;
    AUTO_STRINGS struct strings digests = {0};
    if (record->options.build.kind == BUILD_PULLS)
        name_result(session);
    else if (path_exists(session->dir, SANDBOX_DOCKER_DATA))
        resume_stores(session, &digests);
    else if (session->powers.docker)
        list_stores(session, &digests);
    strings_release(&record->layers);

    for (size_t i = 0; i < digests.count; i++) {
        AUTO_IMAGE struct image store = IMAGE_NONE;
        if (image_open(digests.items[i], &store, &(struct error){0}) < 0 || !store.variables.count ||
            !strchr(store.variables.items[0], '='))
            continue;
        strings_add(&record->layers, store.digest);
        strings_add_all(&session->system->shared, store.variables.items);
        strings_add(&container_plan(session)->docker_layers, store.root);
        system_hold(session, store);
        store = IMAGE_NONE;
    }
}

struct reading {
    int session_dir, copy;
};

static int copy_names(const void *subject, struct error *err)
{
    const struct reading *reading = subject;
    AUTO_FD int file = file_open_beneath(
        reading->session_dir, SANDBOX_DOCKER_DATA "/image/overlay2/repositories.json", O_RDONLY, 0);
    return fd_copy(file, reading->copy, NAMES_FILE_MAX_BYTES, &(uint64_t){0}, err);
}

static bool is_plain(const char *text)
{
    return strspn(text, ALPHANUMERIC) && !text[strspn(text, ALPHANUMERIC "._-/:@")] &&
           strlen(text) <= NAME_MAX_BYTES;
}

/* An image that came from a registry also has a name with that registry's digest. */
static bool has_digest(const struct doc *names, const char *id)
{
    for (const char *name = doc_next_key(names, NULL); name; name = doc_next_key(names, name))
        if (strchr(name, '@') && str_equal(doc_string(names, name, NULL), id))
            return true;
    return false;
}

static void note_repository(struct system *system, const struct doc *names)
{
    for (const char *name = doc_next_key(names, NULL); name && system->pulled.count < MAX_NAMES;
         name = doc_next_key(names, name)) {
        const char *id = doc_string(names, name, "");
        AUTO_FREE char *item = str_format("%s=%s", name, id);
        if (!strchr(name, '@') && is_plain(name) && is_plain(id) && !strings_contain(&system->shared, item) &&
            has_digest(names, id))
            strings_add(&system->pulled, item);
    }
}

void pulls_note(struct session *session)
{
    struct error err;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FD int copy =
        path_exists(session->dir, SANDBOX_DOCKER_DATA) ? fd_in_memory("names", bytes_of(""), &err) : -1;
    if (copy < 0 || ids_run(copy_names, &(struct reading){session->dir, copy}, &err) < 0 ||
        lseek(copy, 0, SEEK_SET) < 0 || fd_read_all(copy, NAMES_FILE_MAX_BYTES, &text, &err) < 0)
        return;
    AUTO_DOC struct doc *file = doc_parse(buffer_bytes(&text), &err);
    const struct doc *repositories = doc_get(file, "Repositories");
    for (const char *key = doc_next_key(repositories, NULL); key; key = doc_next_key(repositories, key))
        note_repository(session->system, doc_get(repositories, key));
    size_t count = session->system->pulled.count;
    if (count)
        session_tell(session, "a builder now pulls %zu image%s once more, for this project's later sessions",
                     count, plural((int64_t)count));
}
