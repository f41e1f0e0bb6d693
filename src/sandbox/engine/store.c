/* A new store starts with the project's shared images. Their files stay where they are, read-only. */
#include <stdio.h>

#include "engine.h"
#include "weir/base/doc.h"

#define NAMES_FILE "image/overlay2/repositories.json"
#define DRAFT ENGINE_DATA ".new"

enum { NAMES_MAX_BYTES = 16 << 20 };

static void add_names(struct doc *repositories, const char *store)
{
    struct error err;
    AUTO_FREE char *path = path_join(store, NAMES_FILE);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_DOC struct doc *file = file_read(AT_FDCWD, path, NAMES_MAX_BYTES, &text, &err) < 0
                                    ? NULL
                                    : doc_parse(buffer_bytes(&text), &err);
    const struct doc *more = doc_get(file, "Repositories");
    for (const char *name = doc_next_key(more, NULL); name; name = doc_next_key(more, name))
        doc_merge(doc_child_object(repositories, name), doc_get(more, name));
}

int store_take_shared(struct error *err)
{
    AUTO_STRINGS struct strings stores = {0}, argv = {0};
    AUTO_DOC struct doc *names = doc_object();
    if (dir_list(AT_FDCWD, ROOTFS_DOCKER_LAYERS, &stores, err) < 0)
        return -1;
    if (!stores.count || path_exists(AT_FDCWD, ENGINE_DATA))
        return 0;
    STRINGS_ADD(&argv, "sh", SANDBOX_SCRIPTS "/take-images", DRAFT);
    for (size_t i = 0; i < stores.count; i++) {
        strings_take(&argv, path_join(ROOTFS_DOCKER_LAYERS, stores.items[i]));
        add_names(doc_child_object(names, "Repositories"), argv.items[argv.count - 1]);
    }
    struct process script;
    if (tree_remove(AT_FDCWD, DRAFT, err) < 0 ||
        process_spawn(&(struct spawn){.argv = argv.items}, &script, err) < 0)
        return -1;
    if (process_finish(&script, -1) != 0)
        return error_set(err, "cannot take the project's shared images; `weir images prune` removes them");
    AUTO_BUFFER struct buffer text = {0};
    doc_write(names, DOC_ONE_LINE, &text);
    if (file_replace(AT_FDCWD, DRAFT "/" NAMES_FILE, buffer_bytes(&text), 0600, DURABLE_ACROSS_KILL, err) < 0)
        return -1;
    return rename(DRAFT, ENGINE_DATA) < 0 ? error_errno(err, "making " ENGINE_DATA) : 0;
}
