/* The layers of a session that has sudo or packages. src/sandbox/rootfs/system.c shows how they lie. */
#include "state.h"
#include "weir/sys/ids.h"

#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_stamp(struct buffer *out, const struct stat *status)
{
    buffer_addf(out, "%jx %jx.%lx\n", (uintmax_t)status->st_ino, (intmax_t)status->st_ctim.tv_sec,
                status->st_ctim.tv_nsec);
}

static void add_tree_stamp(struct buffer *out, char *folder)
{
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    struct stat status;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_DP && lstat(entry->fts_path, &status) == 0)
            add_stamp(out, &status);
    if (walk)
        fts_close(walk);
}

static int add_host_layer(struct session *session, const char *name, const char *stamp, const char *script,
                          const struct strings *folders, struct error *err)
{
    AUTO(made_release) struct made made = made_from(NULL, name, stamp);
    const struct image_recipe recipe = recipe_of(&made);
    const struct image_request request = request_for(session, name);
    struct image layer = IMAGE_NONE;
    if (image_get_layer(&recipe, &request, script, folders, &layer, err) < 0)
        return -1;
    strings_add(&container_plan(session)->layers, system_hold(session, layer)->root);
    return 0;
}

static int add_host_layers(struct session *session, const char *packages_stamp, struct error *err)
{
    AUTO_STRINGS struct strings etc = {0}, folders = {0};
    AUTO_BUFFER struct buffer etc_stamp = {0};
    strings_add(&etc, "/etc");
    add_tree_stamp(&etc_stamp, etc.items[0]);
    sandbox_system_folders(&folders);
    if (add_host_layer(session, "the host's /etc", buffer_text(&etc_stamp), "public-copy", &etc, err) < 0)
        return -1;
    return add_host_layer(session, "the host's system", packages_stamp, "host-layer", &folders, err);
}

/* Changes with the image, or when a package is installed on the host. */
static char *base_stamp(const struct session *session)
{
    struct buffer stamp = {0};
    struct stat status;
    if (session->record.image)
        buffer_add_text(&stamp, session->record.image_digest);
    else if (stat("/var/lib/dpkg/status", &status) == 0)
        add_stamp(&stamp, &status);
    return buffer_take(&stamp);
}

static struct made made_of_packages(const struct session *session, const struct strings *names,
                                    const char *base)
{
    AUTO_STRINGS struct strings sorted = {0};
    strings_copy(&sorted, names);
    strings_sort(&sorted);
    AUTO_FREE char *list = strings_join(&sorted, " "),
                   *name = str_format("packages of %s: %s", project_name(&session->record.project), list);
    AUTO_FREE char *ingredients = str_format("%s %u %d", base, geteuid(), ids_check(&(struct error){0}));
    return made_from(session, name, ingredients);
}

static int add_packages(struct session *session, const char *base, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    strings_copy(&names, session_packages(session));
    AUTO(made_release) struct made made = made_of_packages(session, &names, base);
    struct image layer = IMAGE_NONE;
    if (builder_get(session, &made, &(struct build_order){BUILD_PACKAGES, names}, &layer, err) < 0)
        return -1;
    strings_add(&session->record.layers, layer.digest);
    strings_add(&container_plan(session)->layers, system_hold(session, layer)->root);
    return 0;
}

int layers_prepare(struct session *session, struct error *err)
{
    const struct build_order *order = &session->record.options.build;
    if (!container_has_layers(session))
        return 0;
    AUTO_FREE char *base = base_stamp(session);
    if (order->kind == BUILD_PACKAGES)
        session->system->result = made_of_packages(session, &order->items, base);
    if (session_packages(session)->count && add_packages(session, base, err) < 0)
        return -1;
    return session->record.image ? 0 : add_host_layers(session, base, err);
}

static int keep_layer(const void *subject, struct error *err)
{
    const struct session *session = subject;
    const struct build_order *order = &session->record.options.build;
    const struct image_recipe recipe = recipe_of(&session->system->result);
    AUTO_FREE char *folder = path_join(session->record.dir, "layers/result"),
                   *files = path_join(folder, "rootfs");
    AUTO_FREE char *store = path_join(session->record.dir, SANDBOX_DOCKER_DATA);
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0 ||
        (order->kind == BUILD_PULLS
             ? ids_move_tree(store, files, err)
             : sandbox_take_layer(session->record.dir, container_plan(session), files, err)) < 0)
        return -1;
    return image_keep_layer(&recipe, folder, &order->items, err);
}

int layers_keep_built(struct session *session, struct error *err)
{
    return ids_run(keep_layer, session, err);
}
