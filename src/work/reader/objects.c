/* The objects that the reader can see: the session's store, the user's, and its own scratch folder. */
#include "reader.h"

#include <sys/stat.h>

#include <git2/sys/odb_backend.h>

/* The state names the old place until a writer has seen that the project has moved. */
char *reader_users_objects(const struct reader *reader)
{
    const char *known = reader->state.origins[0].git_dir;
    return path_is_dir(AT_FDCWD, known) ? path_join(known, "objects")
                                        : path_join(reader->checkout, ".git/objects");
}

/* Objects move from `incoming` to `flushed` at any time, so they are looked for in that order. */
static bool add_store(git_odb *odb, const char *session_dir)
{
    AUTO_FREE char *incoming = path_join(session_dir, WORK_FOLDER "/" STORE_INCOMING);
    AUTO_FREE char *flushed = path_join(session_dir, WORK_FOLDER "/" STORE_FLUSHED);
    git_odb_backend *loose = NULL;
    return git_odb_backend_loose(&loose, incoming, 1, 0, 0, 0) == 0 &&
           git_odb_add_alternate(odb, loose, INT16_MAX) == 0 && git_odb_add_disk_alternate(odb, flushed) == 0;
}

/* Most objects are in the user's packs. Each look for a loose one before that would be a system call. */
static bool add_users(git_odb *odb, const char *users)
{
    git_odb_backend *packs = NULL;
    return git_odb_backend_pack(&packs, users) == 0 &&
           git_odb_add_alternate(odb, packs, INT16_MAX + 1) == 0 &&
           git_odb_add_disk_alternate(odb, users) == 0;
}

static int open_objects(struct reader *reader, struct error *err)
{
    AUTO_FREE char *users = reader_users_objects(reader);
    AUTO_GIT(odb) *odb = NULL;
    git_odb_backend *scratch = NULL;
    git_repository_free(TAKE(reader->repo));
    if (git_odb_new(&odb) < 0 || !add_store(odb, reader->session_dir) ||
        (reader->other_dir && !add_store(odb, reader->other_dir)) || !add_users(odb, users) ||
        git_odb_backend_loose(&scratch, reader->scratch, 1, 0, 0, 0) < 0 ||
        git_odb_add_backend(odb, scratch, 1) < 0 || git_repository_wrap_odb(&reader->repo, odb) < 0)
        return error_git(err, "cannot open %s", users);
    return 0;
}

int reader_refresh(struct reader *reader, struct error *err)
{
    AUTO_FREE char *path = path_join(reader->session_dir, WORK_FOLDER "/" STORE_FLUSHED "/pack");
    struct stat status = {0};
    if (work_state_load(reader->session_dir, &reader->state, err) < 0)
        return -1;
    stat(path, &status);
    if (reader->repo && reader->packs_changed.tv_sec == status.st_mtim.tv_sec &&
        reader->packs_changed.tv_nsec == status.st_mtim.tv_nsec)
        return 0;
    reader->packs_changed = status.st_mtim;
    reader->scan.everything = true;
    return open_objects(reader, err);
}
