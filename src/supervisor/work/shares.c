/* The mounts that must wait for the worktree, because they lie among its files. */
#include "../container/container.h"
#include "state.h"

#include <errno.h>
#include <stdlib.h>

/* A link among the project's files stays as it is, and leads to the same place inside as outside. */
static int spare_link(struct session *session, struct sandbox_mount *shared, struct error *err)
{
    const char *below = path_below(shared->target, session->record.project.root);
    if (!below)
        return 0;
    AUTO_FD int tree = work_await(session, err) < 0 ? -1 : dir_open(AT_FDCWD, session->record.worktree, err);
    if (tree < 0)
        return -1;
    AUTO_FD int found = file_open_beneath(tree, below, O_RDONLY, 0);
    if (found < 0 && errno == ELOOP)
        str_replace(&shared->target, shared->source);
    return 0;
}

static int share(struct session *session, const char *path, struct strings *notices, struct error *err)
{
    struct sandbox_plan *plan = container_plan(session);
    AUTO_FREE char *real = realpath(path, NULL);
    for (size_t i = 1; real && i < session->work->count; i++)
        if (path_below(real, session->work->places.places[i].checkout))
            return 0; /* it has its own copy of that */
    size_t before = plan->mount_count;
    if (sandbox_plan_share(plan, path, session->record.project.root, notices, err) < 0)
        return -1;
    return plan->mount_count > before ? spare_link(session, &plan->mounts[before], err) : 0;
}

int work_add_shares(struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings paths = {0};
    if (session_is_builder(session) && session->record.options.build.kind != BUILD_SERVER)
        return 0;
    strings_add_all(&paths, session->config->files.read.items);
    strings_add_all(&paths, session->record.options.read.items);
    AUTO_STRINGS struct strings notices = {0};
    for (size_t i = 0; i < paths.count; i++)
        if (share(session, paths.items[i], &notices, err) < 0)
            return -1;
    const struct strings *caches = &session->config->files.caches;
    for (size_t i = 0; i < caches->count; i++)
        if (str_starts_with(caches->items[i], "~/") &&
            sandbox_plan_cache(container_plan(session), caches->items[i], session->record.project.root,
                               &notices, err) < 0)
            return -1;
    for (size_t i = 0; i < notices.count; i++)
        session_tell(session, "%s", notices.items[i]);
    return 0;
}

/* Whether a mount lies among the session's files. The keeper would then make its folders while the writer
 * makes the same ones. */
static bool mounts_among_the_files(const struct sandbox_plan *plan, const char *project)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const char *below = path_below(plan->mounts[i].target, project);
        if (below && *below && !str_equal(below, ".git"))
            return true;
    }
    return false;
}

int work_start_container(struct session *session, struct error *err)
{
    if (mounts_among_the_files(container_plan(session), record_inside(&session->record)) &&
        work_await(session, err) < 0)
        return -1;
    if (container_start(session, err) == 0)
        return 0;
    /* When the writer fails it removes what was to be mounted, so its error is the real cause of the
     * keeper's. */
    struct error cause;
    if (work_await(session, &cause) < 0)
        *err = cause;
    return -1;
}
