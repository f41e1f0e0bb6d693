#include "compat.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#if COMPAT_RELEASE >= 108
#include <git2/sys/errors.h>
#endif

#include "weir/sys.h"

static const char *harmless_extensions[] = {"noop", "partialclone", "preciousobjects", "worktreeconfig",
                                            "relativeworktrees"};

void compat_allow_extensions(void)
{
#if COMPAT_RELEASE >= 103
    git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, harmless_extensions, ARRAY_LENGTH(harmless_extensions));
#endif
}

static int fail(const char *what, const char *detail)
{
    AUTO_FREE char *message = str_format("%s %s", what, detail);
    git_error_set_str(GIT_ERROR_REPOSITORY, message);
    return GIT_ERROR;
}

static int check_extension(const git_config_entry *entry, UNUSED void *nothing)
{
    const char *name = str_after(entry->name, "extensions.");
    if (!name || (str_equal(name, "objectformat") && str_equal(entry->value, "sha1")) ||
        (str_equal(name, "refstorage") && str_equal(entry->value, "files")))
        return 0;
    for (size_t i = 0; i < ARRAY_LENGTH(harmless_extensions); i++)
        if (str_equal(name, harmless_extensions[i]))
            return 0;
    return fail("unsupported extension name", entry->name);
}

/* A newer libgit2 reads more than weir does, such as SHA-256 ids. As in git, version 0 has no extensions. */
static int check_extensions(git_repository *repo)
{
    git_config *config = NULL;
    int32_t version = 0;
    int code = git_repository_config(&config, repo);
    if (code == 0 && git_config_get_int32(&version, config, "core.repositoryformatversion") == 0 &&
        version > 0)
        code = git_config_foreach(config, check_extension, NULL);
    git_config_free(config);
    return code;
}

#if COMPAT_RELEASE < 103
/* These releases refuse every extension, but do not look at them when they open a repository as a bare one.
 */
static int open_despite_extensions(git_repository **out, const char *path)
{
    AUTO(git_buf_dispose) git_buf folder = {0};
    AUTO_FREE char *link = path_join(path, ".git");
    int code = git_repository_discover(&folder, path, false, NULL);
    if (code == 0)
        code = git_repository_open_bare(out, folder.ptr);
    return code == 0 && path_exists(AT_FDCWD, link) ? git_repository_set_workdir(*out, path, false) : code;
}
#endif

int compat_open_repository(git_repository **out, const char *path)
{
    int code = git_repository_open_ext(out, path, GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);
#if COMPAT_RELEASE < 103
    if (code < 0 && git_error_last() && str_starts_with(git_error_last()->message, "unsupported extension"))
        code = open_despite_extensions(out, path);
#endif
    if (code == 0)
        code = check_extensions(*out);
    if (code < 0) {
        git_repository_free(*out);
        *out = NULL;
    }
    return code;
}

#if COMPAT_RELEASE < 103
int compat_reference_name_is_valid(int *valid, const char *name)
{
    *valid = git_reference_is_valid_name(name);
    return 0;
}

int compat_branch_name_is_valid(int *valid, const char *name)
{
    AUTO_FREE char *ref = str_format("refs/heads/%s", name);
    *valid = name[0] != '-' && !str_equal(name, "HEAD") && git_reference_is_valid_name(ref);
    return 0;
}
#endif

#if COMPAT_RELEASE < 104
int compat_worktree_add(git_repository *repo, const char *name, const struct compat_worktree_options *options)
{
    AUTO_FREE char *all = path_join(git_repository_commondir(repo), "worktrees");
    AUTO_FREE char *folder = path_join(all, name), *lock = path_join(folder, "locked");
    struct error err;
    if ((mkdir(all, 0777) < 0 && errno != EEXIST) || mkdir(folder, 0777) < 0)
        return fail("cannot make its folder:", strerror(errno));
    if (options->lock && file_replace(AT_FDCWD, lock, bytes_of(""), 0666, DURABLE_ACROSS_KILL, &err) < 0)
        return fail("cannot lock it:", err.message);
    return 0;
}
#endif

#ifdef GIT_OID_SHA256_SIZE
#undef git_odb_backend_loose
int compat_loose_backend(git_odb_backend **out, const char *folder, int compression, bool flush,
                         unsigned folder_mode, unsigned file_mode)
{
    git_odb_backend_loose_options options = GIT_ODB_BACKEND_LOOSE_OPTIONS_INIT;
    options.flags = flush ? GIT_ODB_BACKEND_LOOSE_FSYNC : 0;
    options.compression_level = compression;
    options.dir_mode = folder_mode;
    options.file_mode = file_mode;
    options.oid_type = GIT_OID_SHA1;
    return git_odb_backend_loose(out, folder, &options);
}
#endif
