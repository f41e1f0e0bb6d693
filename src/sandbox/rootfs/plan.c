#include "plan.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "weir/sys.h"

enum { SOCKET_SEARCH_MAX_ENTRIES = 2000 };

void sandbox_plan_mount(struct sandbox_plan *plan, enum sandbox_access access, const char *source,
                        const char *target)
{
    *ARRAY_PUSH(plan->mounts, plan->mount_count) =
        (struct sandbox_mount){.access = access, .source = str_copy(source), .target = str_copy(target)};
}

void sandbox_plan_file(struct sandbox_plan *plan, const char *target, struct bytes content)
{
    sandbox_plan_mount(plan, SANDBOX_READ_ONLY, NULL, target);
    if (content.length > 0)
        buffer_add(&plan->mounts[plan->mount_count - 1].content, content.data, content.length);
}

void sandbox_plan_release(struct sandbox_plan *plan)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        free(plan->mounts[i].source);
        free(plan->mounts[i].target);
        buffer_release(&plan->mounts[i].content);
    }
    free(plan->mounts);
    free(plan->image_root);
    free(plan->program);
    free(plan->vm.kernel);
    strings_release(&plan->variables);
    strings_release(&plan->image_variables);
    strings_release(&plan->allowed);
    strings_release(&plan->layers);
    strings_release(&plan->docker_layers);
    strings_release(&plan->devices);
    *plan = (struct sandbox_plan){0};
}

/* A path need not exist yet: its links are resolved as far as it does. */
static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real || path[0] != '/')
        return real ? real : str_copy(path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *real_parent = resolve(parent);
    return path_join(real_parent, path_base(path));
}

char *sandbox_home(void)
{
    AUTO_FREE char *home = path_home();
    char *real = resolve(home);
    /* Accounts of services have "/" for a home, where none can be mounted. */
    if (!plan_path_is_plain(real))
        str_replace(&real, "/home/weir");
    return real;
}

void plan_private_places(const char *project, struct strings *places)
{
    char *(*const finders[])(void) = {path_state, path_config, path_cache, path_runtime};
    for (size_t i = 0; i < ARRAY_LENGTH(finders); i++) {
        AUTO_FREE char *place = finders[i]();
        strings_take(places, resolve(place));
    }
    strings_take(places, resolve(project));
}

const char *plan_overlap(const struct strings *places, const char *path)
{
    for (size_t i = 0; i < places->count; i++)
        if (path_below(path, places->items[i]) || path_below(places->items[i], path))
            return places->items[i];
    return NULL;
}

bool plan_path_is_plain(const char *path)
{
    AUTO_FREE char *closed = str_format("%s/", path);
    return path[0] == '/' && !strstr(closed, "//") && !strstr(closed, "/./") && !strstr(closed, "/../");
}

/* Sockets and FIFOs work through a read-only mount. */
static void note_sockets(char *folder, struct strings *notices)
{
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    const FTSENT *entry;
    for (int seen = 0; seen < SOCKET_SEARCH_MAX_ENTRIES && (entry = fts_read(walk)); seen++) {
        if (entry->fts_info == FTS_DEFAULT &&
            (S_ISSOCK(entry->fts_statp->st_mode) || S_ISFIFO(entry->fts_statp->st_mode))) {
            strings_addf(
                notices,
                "[files] read lets in %s, a socket or FIFO: the session can talk to what is behind it",
                entry->fts_path);
            break;
        }
    }
    fts_close(walk);
}

static int share(struct sandbox_plan *plan, enum sandbox_access access, const char *path, const char *project,
                 struct strings *notices, struct error *err)
{
    const char *key = access == SANDBOX_LAYERED ? "[files] caches" : "[files] read";
    AUTO_FREE char *home = sandbox_home();
    AUTO_FREE char *target = path_below(path, "~") ? str_format("%s%s", home, path + 1) : str_copy(path);
    for (size_t end = strlen(target); end > 1 && target[end - 1] == '/'; end--)
        target[end - 1] = '\0';
    if (!plan_path_is_plain(target))
        return error_set(err, "%s: '%s' must be a folder or file below / or ~/, with no '..'", key, path);

    AUTO_FREE char *source = realpath(target, NULL);
    if (!source) {
        if (access != SANDBOX_LAYERED || errno != ENOENT)
            strings_addf(notices, "%s: leaving out %s: %s", key, path, strerror(errno));
        return 0;
    }
    /* The user's file may share a repository with the sessions of its siblings. Its own have it already. */
    if (str_equal(source, project))
        return 0;
    AUTO_STRINGS struct strings places = {0};
    plan_private_places(project, &places);
    STRINGS_ADD(&places, "/proc", "/dev");
    const char *place = plan_overlap(&places, source);
    if (place)
        return error_set(err, "%s: %s overlaps %s, which must stay outside; name a narrower path", key, path,
                         place);
    if (access == SANDBOX_LAYERED && !path_is_dir(AT_FDCWD, source))
        return error_set(err, "%s: %s is not a folder", key, path);
    /* No socket can be reached through an overlay. */
    if (access != SANDBOX_LAYERED)
        note_sockets(source, notices);
    sandbox_plan_mount(plan, access, source, target);
    return 0;
}

int sandbox_plan_share(struct sandbox_plan *plan, const char *path, const char *project,
                       struct strings *notices, struct error *err)
{
    return share(plan, SANDBOX_READ_ONLY, path, project, notices, err);
}

int sandbox_plan_cache(struct sandbox_plan *plan, const char *path, const char *project,
                       struct strings *notices, struct error *err)
{
    return share(plan, SANDBOX_LAYERED, path, project, notices, err);
}

void plan_join_files(const struct sandbox_plan *plan, struct buffer *out)
{
    for (size_t i = 0; i < plan->mount_count; i++)
        if (plan->mounts[i].content.length)
            buffer_add(out, plan->mounts[i].content.data, plan->mounts[i].content.length);
}

int plan_take(struct sandbox_plan *sent, struct bytes files, struct sandbox_plan *out, struct error *err)
{
    *out = *sent;
    *sent = (struct sandbox_plan){0};
    if (out->mount_count > SANDBOX_MAX_MOUNTS)
        return error_set(err, "a session can have %d mounts at most", SANDBOX_MAX_MOUNTS);
    for (struct sandbox_mount *mount = out->mounts; mount != out->mounts + out->mount_count; mount++) {
        size_t length = mount->content.length;
        mount->content = (struct buffer){0};
        if (!plan_path_is_plain(mount->target) || (mount->source && mount->source[0] != '/'))
            return error_set(err, "cannot mount on '%s': paths must be absolute, with no '..'",
                             mount->target);
        if (length > files.length)
            return error_set(err, "the content of %s did not arrive", mount->target);
        if (length)
            buffer_add(&mount->content, files.data, length);
        files = bytes_from(files, length);
    }
    return 0;
}
