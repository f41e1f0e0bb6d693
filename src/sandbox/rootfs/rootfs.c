#include "rootfs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "plan.h"
#include "weir/sys.h"

struct rootfs_entry *rootfs_add(struct rootfs *rootfs, enum rootfs_kind kind, const char *source,
                                const char *target)
{
    struct rootfs_entry *entry = ARRAY_PUSH(rootfs->entries, rootfs->count);
    *entry = (struct rootfs_entry){.kind = kind, .source = str_copy(source), .target = str_copy(target)};
    return entry;
}

void rootfs_remove(struct rootfs *rootfs, size_t index)
{
    struct rootfs_entry *entry = &rootfs->entries[index];
    free(entry->source);
    free(entry->target);
    memmove(entry, entry + 1, (--rootfs->count - index) * sizeof *entry);
}

void rootfs_clear(struct rootfs *rootfs)
{
    for (size_t i = 0; i < rootfs->count; i++) {
        free(rootfs->entries[i].source);
        free(rootfs->entries[i].target);
    }
    free(TAKE(rootfs->entries));
    rootfs->count = 0;
}

bool rootfs_shows(const struct rootfs *rootfs, const char *path)
{
    for (size_t i = 0; i < rootfs->count; i++)
        if (rootfs->entries[i].steady && path_below(path, rootfs->entries[i].target) &&
            (!path_below(path, rootfs->home) || path_below(rootfs->entries[i].target, rootfs->home)))
            return true;
    return false;
}

/* The part of `target` that lies in the mirror of the host's /etc, or NULL. */
static const char *in_etc_mirror(const struct rootfs *rootfs, const char *target)
{
    const char *rest = rootfs->root || rootfs->generates_layer ? NULL : path_below(target, "/etc");
    return rest && *rest ? rest : NULL;
}

int rootfs_add_file(struct rootfs *rootfs, const char *target, struct bytes content, struct error *err)
{
    const char *in_etc = in_etc_mirror(rootfs, target);
    AUTO_FREE char *place =
        in_etc ? etc_vacate(rootfs, in_etc, err) : str_format("%s/file-%zu", rootfs->stage, rootfs->count);
    if (!place || file_replace(AT_FDCWD, place, content, 0644, DURABLE_ACROSS_KILL, err) < 0)
        return error_wrap(err, "generating %s", target);
    if (!in_etc)
        rootfs_add(rootfs, ROOTFS_READ_ONLY, place, target);
    return 0;
}

static int open_made(const char *folder, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    return dir_make(AT_FDCWD, path, 0755, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
}

char *rootfs_upper(const char *folder, const char *name)
{
    return str_format("%s/layers/%016" PRIx64 "/upper", folder, bytes_hash(bytes_of(name)));
}

char *rootfs_overlay(const struct rootfs *rootfs, char *const *lowers, const char *name, struct error *err)
{
    AUTO_FREE char *files = rootfs_upper(rootfs->folder, name), *layer = path_parent(files);
    AUTO_FREE char *place = path_join(rootfs->stage, path_base(layer));
    AUTO_FD int upper = open_made(layer, "upper", err);
    AUTO_FD int work = open_made(layer, "work", err);
    if (upper < 0 || work < 0 || tree_remove(work, "work", err) < 0 ||
        dir_make(AT_FDCWD, place, 0755, err) < 0)
        return NULL;
    AUTO_BUFFER struct buffer below = {0};
    for (char *const *lower = lowers; *lower; lower++) {
        buffer_add_text(&below, below.length ? ":" : "");
        for (const char *at = *lower; *at; at++)
            buffer_addf(&below, "%s%c", strchr(":,\\", *at) ? "\\" : "", *at);
    }
    /* Without "volatile", unmounting would flush the user's whole disk. */
    AUTO_FREE char *options =
        str_format("lowerdir=%s,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,userxattr,volatile",
                   buffer_text(&below), upper, work);
    if (mount("overlay", place, "overlay", MS_NOSUID | MS_NODEV, options) == 0)
        return TAKE(place);
    error_format_errno(err, "mounting an overlay on %s", name);
    return NULL;
}

int rootfs_add_own_folder(struct rootfs *rootfs, const char *name, const char *target, struct error *err)
{
    AUTO_FREE char *source = path_join(rootfs->folder, name);
    rootfs_add(rootfs, ROOTFS_WRITABLE, source, target);
    return dir_make(AT_FDCWD, source, 0700, err);
}

/* When the home is reached through a link, programs may have either path written into them. */
static void add_home_link(struct rootfs *rootfs)
{
    AUTO_FREE char *named = path_home();
    if (plan_path_is_plain(named) && !path_below(rootfs->home, named) && !path_below(named, rootfs->home) &&
        !rootfs_shows(rootfs, named))
        rootfs_add(rootfs, ROOTFS_LINK, rootfs->home, named);
}

/* Covers those of weir's folders that lie in a system folder, such as /opt. */
static int cover_private_places(struct rootfs *rootfs, struct error *err)
{
    AUTO_FREE char *empty = path_join(rootfs->stage, "empty");
    /* The last place is the project, which its worktree covers. */
    for (size_t i = 0; i + 1 < rootfs->private_places.count; i++) {
        const char *place = rootfs->private_places.items[i];
        if (!rootfs_shows(rootfs, place))
            continue;
        if (dir_make(AT_FDCWD, place, 0700, err) < 0 || dir_make(AT_FDCWD, empty, 0755, err) < 0)
            return -1;
        rootfs_add(rootfs, ROOTFS_READ_ONLY, empty, place);
    }
    return 0;
}

int rootfs_begin(struct rootfs *rootfs, const struct keeper_opening *opening, struct error *err)
{
    const char *folder = opening->folder;
    rootfs->generates_layer = opening->on_layers;
    rootfs->other_ids = opening->other_ids;
    rootfs->agent_namespace = rootfs->root_namespace = -1;
    rootfs->folder = str_copy(folder);
    rootfs->stage = path_join(folder, "stage");
    rootfs->home = sandbox_home();
    plan_private_places(opening->project, &rootfs->private_places);
    if (dir_make(AT_FDCWD, rootfs->stage, 0700, err) < 0)
        return -1;
    /* After a kill, the last run's processes may still be ending, and could put a link where a mount goes. */
    AUTO_FREE char *lock = path_join(rootfs->stage, "lock");
    rootfs->lock = file_lock(AT_FDCWD, lock, true, err);
    if (rootfs->lock < 0)
        return -1;
    if (mount("tmpfs", rootfs->stage, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return error_errno(err, "mounting a tmpfs for the session");

    AUTO_FREE char *init = helper_path("init");
    rootfs_add(rootfs, ROOTFS_READ_ONLY, init, ROOTFS_INIT)->steady = true;
    rootfs_add(rootfs, ROOTFS_LINK, "../init", SANDBOX_PROGRAMS "/sudo");
    rootfs_add(rootfs, ROOTFS_LINK, "../init", SANDBOX_PROGRAMS "/weir-mcp");
    rootfs_add(rootfs, ROOTFS_LINK, "init", SANDBOX_SSH);
    rootfs_add(rootfs, ROOTFS_MEMORY, NULL, "/run");
    if (rootfs_add_own_folder(rootfs, "tmp", "/tmp", err) < 0 ||
        rootfs_add_own_folder(rootfs, "var-tmp", "/var/tmp", err) < 0 ||
        rootfs_add_own_folder(rootfs, "home", rootfs->home, err) < 0)
        return -1;
    variables_inherit(rootfs);
    if (opening->on_image)
        return 0;
    rootfs_add(rootfs, ROOTFS_LINK, "../run", "/var/run");
    if (host_tools_add(rootfs, err) < 0 || (!opening->on_layers && etc_begin(rootfs, err) < 0))
        return -1;
    add_home_link(rootfs);
    seed_shell_files(rootfs);
    return cover_private_places(rootfs, err);
}

static bool is_layered_already(const struct rootfs *rootfs, const char *target)
{
    for (size_t i = 0; i < rootfs->count; i++)
        if (rootfs->entries[i].kind == ROOTFS_WRITABLE && str_equal(rootfs->entries[i].target, target))
            return true;
    return false;
}

int rootfs_add_planned(struct rootfs *rootfs, const struct sandbox_mount *planned, struct error *err)
{
    if (planned->access == SANDBOX_LAYERED && is_layered_already(rootfs, planned->target))
        return 0;
    if (!planned->source)
        return rootfs_add_file(rootfs, planned->target, buffer_bytes(&planned->content), err);
    if (!path_exists(AT_FDCWD, planned->source))
        return error_set(err, "cannot mount %s: it does not exist", planned->source);
    const char *in_etc = in_etc_mirror(rootfs, planned->target);
    if (in_etc) {
        AUTO_FREE char *place = etc_vacate(rootfs, in_etc, err);
        if (!place || mount_point_make(rootfs->stage, path_below(place, rootfs->stage),
                                       path_is_dir(AT_FDCWD, planned->source), err) < 0)
            return -1;
    }
    AUTO_FREE char *source =
        planned->access == SANDBOX_LAYERED
            ? rootfs_overlay(rootfs, (char *[]){planned->source, NULL}, planned->target, err)
            : str_copy(planned->source);
    if (!source)
        return -1;
    rootfs_add(rootfs, planned->access == SANDBOX_READ_ONLY ? ROOTFS_READ_ONLY : ROOTFS_WRITABLE, source,
               planned->target);
    return 0;
}

/* A parent's path is shorter than its child's. Equals keep their order. */
static void sort_parents_first(struct rootfs *rootfs)
{
    for (size_t i = 1; i < rootfs->count; i++) {
        struct rootfs_entry moving = rootfs->entries[i];
        size_t at = i, length = strlen(moving.target);
        for (; at > 0 && strlen(rootfs->entries[at - 1].target) > length; at--)
            rootfs->entries[at] = rootfs->entries[at - 1];
        rootfs->entries[at] = moving;
    }
}

int rootfs_finish(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err)
{
    if (plan->image_root)
        image_adopt_variables(rootfs, plan);
    variables_complete(rootfs);
    strings_apply_variables(&rootfs->variables, plan->variables.items, plan->variables.count);
    /* Generated files go into a layer before the root is mounted, or else onto it afterwards. */
    bool in_layer = rootfs->generates_layer;
    if ((in_layer && (system_generate(rootfs, plan, err) < 0 || etc_generate(rootfs, plan, err) < 0)) ||
        ((plan->image_root || in_layer) && system_mount(rootfs, plan, err) < 0) ||
        (!in_layer && etc_generate(rootfs, plan, err) < 0))
        return -1;
    if ((plan->image_root && plan->program && image_lend(rootfs, plan->program, err) < 0) ||
        powers_add(rootfs, plan, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->mount_count; i++)
        if (rootfs_add_planned(rootfs, &plan->mounts[i], err) < 0)
            return -1;
    if (!rootfs->root && etc_finish(rootfs, err) < 0)
        return -1;
    sort_parents_first(rootfs);
    return 0;
}
