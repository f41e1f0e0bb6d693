#include "view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>

#include "packet.h"
#include "plan.h"
#include "weir/sys.h"

struct view_entry *view_add(struct view *view, enum view_kind kind, const char *source, const char *target)
{
    struct view_entry *entry = ARRAY_PUSH(view->entries, view->count);
    *entry = (struct view_entry){.kind = kind, .source = str_copy(source), .target = str_copy(target)};
    return entry;
}

void view_clear(struct view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        free(view->entries[i].source);
        free(view->entries[i].target);
    }
    free(TAKE(view->entries));
    view->count = 0;
}

bool view_shows(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->entries[i].steady && path_below(path, view->entries[i].target) &&
            (!path_below(path, view->home) || path_below(view->entries[i].target, view->home)))
            return true;
    return false;
}

/* The part of `target` that lies in the mirror of the host's /etc, or NULL. */
static const char *in_etc_mirror(const struct view *view, const char *target)
{
    const char *rest = view->root ? NULL : path_below(target, "/etc");
    return rest && *rest ? rest : NULL;
}

int view_add_file(struct view *view, const char *target, struct bytes content, struct error *err)
{
    const char *in_etc = in_etc_mirror(view, target);
    AUTO_FREE char *place =
        in_etc ? etc_vacate(view, in_etc, err) : str_format("%s/file-%zu", view->stage, view->count);
    if (!place || file_replace(AT_FDCWD, place, content, 0644, DURABLE_ACROSS_KILL, err) < 0)
        return error_wrap(err, "generating %s", target);
    if (!in_etc)
        view_add(view, VIEW_READ_ONLY, place, target);
    return 0;
}

static int open_made(const char *folder, const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    return dir_make(AT_FDCWD, path, 0755, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
}

char *view_overlay(const struct view *view, const char *lower, const char *name, struct error *err)
{
    uint64_t key = bytes_hash(bytes_of(name));
    AUTO_FREE char *layer = str_format("%s/layers/%016" PRIx64, view->folder, key);
    AUTO_FREE char *place = str_format("%s/%016" PRIx64, view->stage, key);
    AUTO_FD int below = dir_open(AT_FDCWD, lower, err);
    AUTO_FD int upper = open_made(layer, "upper", err);
    AUTO_FD int work = open_made(layer, "work", err);
    if (below < 0 || upper < 0 || work < 0 || tree_remove(work, "work", err) < 0 ||
        dir_make(AT_FDCWD, place, 0755, err) < 0)
        return NULL;
    /* Descriptors need no quoting. Without "volatile", unmounting would flush the user's whole disk. */
    AUTO_FREE char *options = str_format(
        "lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,userxattr,volatile",
        below, upper, work);
    if (mount("overlay", place, "overlay", MS_NOSUID | MS_NODEV, options) == 0)
        return TAKE(place);
    error_format_errno(err, "mounting an overlay on %s", lower);
    return NULL;
}

static int add_own_folder(struct view *view, const char *name, const char *target, struct error *err)
{
    AUTO_FREE char *source = path_join(view->folder, name);
    view_add(view, VIEW_WRITABLE, source, target);
    return dir_make(AT_FDCWD, source, 0700, err);
}

/* When the home is reached through a link, programs may have either path written into them. */
static void add_home_link(struct view *view)
{
    AUTO_FREE char *named = path_home();
    if (plan_path_is_plain(named) && !path_below(view->home, named) && !path_below(named, view->home) &&
        !view_shows(view, named))
        view_add(view, VIEW_LINK, view->home, named);
}

/* Covers those of weir's folders that lie in a system folder, such as /opt. */
static int cover_private_places(struct view *view, struct error *err)
{
    AUTO_FREE char *empty = path_join(view->stage, "empty");
    /* The last place is the project, which its worktree covers. */
    for (size_t i = 0; i + 1 < view->private_places.count; i++) {
        const char *place = view->private_places.items[i];
        if (!view_shows(view, place))
            continue;
        if (dir_make(AT_FDCWD, place, 0700, err) < 0 || dir_make(AT_FDCWD, empty, 0755, err) < 0)
            return -1;
        view_add(view, VIEW_READ_ONLY, empty, place);
    }
    return 0;
}

int view_begin(struct view *view, const char *folder, const char *project, bool on_image, struct error *err)
{
    view->folder = str_copy(folder);
    view->stage = path_join(folder, "stage");
    view->home = sandbox_home();
    plan_private_places(project, &view->private_places);
    if (dir_make(AT_FDCWD, view->stage, 0700, err) < 0)
        return -1;
    /* After a kill, the last run's processes may still be ending, and could put a link where a mount goes. */
    AUTO_FREE char *lock = path_join(view->stage, "lock");
    view->lock = file_lock(AT_FDCWD, lock, true, err);
    if (view->lock < 0)
        return -1;
    if (mount("tmpfs", view->stage, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return error_errno(err, "mounting a tmpfs for the session");

    AUTO_FREE char *init = helper_path("init");
    view_add(view, VIEW_READ_ONLY, init, VIEW_INIT)->steady = true;
    view_add(view, VIEW_LINK, "../init", VIEW_PROGRAMS "/sudo");
    view_add(view, VIEW_MEMORY, NULL, "/run");
    if (add_own_folder(view, "tmp", "/tmp", err) < 0 ||
        add_own_folder(view, "var-tmp", "/var/tmp", err) < 0 ||
        add_own_folder(view, "home", view->home, err) < 0)
        return -1;
    variables_inherit(view);
    if (on_image)
        return 0;
    view_add(view, VIEW_LINK, "../run", "/var/run");
    if (host_tools_add(view, err) < 0 || etc_begin(view, err) < 0)
        return -1;
    add_home_link(view);
    return cover_private_places(view, err);
}

static int add_planned(struct view *view, const struct sandbox_mount *planned, struct error *err)
{
    if (!planned->source)
        return view_add_file(view, planned->target, buffer_bytes(&planned->content), err);
    if (!path_exists(AT_FDCWD, planned->source))
        return error_set(err, "cannot mount %s: it does not exist", planned->source);
    const char *in_etc = in_etc_mirror(view, planned->target);
    if (in_etc) {
        AUTO_FREE char *place = etc_vacate(view, in_etc, err);
        if (!place || mount_point_make(view->stage, path_below(place, view->stage),
                                       path_is_dir(AT_FDCWD, planned->source), err) < 0)
            return -1;
    }
    view_add(view, planned->access == SANDBOX_WRITABLE ? VIEW_WRITABLE : VIEW_READ_ONLY, planned->source,
             planned->target);
    return 0;
}

/* A parent's path is shorter than its child's. Equals keep their order. */
static void sort_parents_first(struct view *view)
{
    for (size_t i = 1; i < view->count; i++) {
        struct view_entry moving = view->entries[i];
        size_t at = i, length = strlen(moving.target);
        for (; at > 0 && strlen(view->entries[at - 1].target) > length; at--)
            view->entries[at] = view->entries[at - 1];
        view->entries[at] = moving;
    }
}

int view_finish(struct view *view, const struct sandbox_plan *plan, struct error *err)
{
    if (plan->image_root && image_view_add(view, plan, err) < 0)
        return -1;
    variables_complete(view);
    packet_apply_variables(&view->variables, plan->variables.items, plan->variables.count);
    if (etc_generate(view, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->mount_count; i++)
        if (add_planned(view, &plan->mounts[i], err) < 0)
            return -1;
    if (!view->root && etc_finish(view, err) < 0)
        return -1;
    sort_parents_first(view);
    return 0;
}
