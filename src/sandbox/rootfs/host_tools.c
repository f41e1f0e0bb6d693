/* Lets in the host's system folders and the user's toolchains. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host_table.h"
#include "plan.h"
#include "rootfs.h"
#include "weir/sys.h"

enum { COPIED_FILE_MAX_BYTES = 1 << 20, PATH_MAX_FOLDERS = 200 };

static void add_system(struct rootfs *rootfs, const char *path)
{
    if (!path_exists(AT_FDCWD, path) || rootfs_shows(rootfs, path))
        return;
    AUTO_FREE char *link = path_read_link(AT_FDCWD, path);
    AUTO_FREE char *real = link ? realpath(path, NULL) : NULL;
    if (link && (!real || rootfs_shows(rootfs, real)))
        rootfs_add(rootfs, ROOTFS_LINK, link, path)->steady = true;
    else
        rootfs_add(rootfs, ROOTFS_READ_ONLY, real ? real : path, path)->steady = true;
}

/* The path with the home's other name, if it has one, replaced by the name that is mounted inside. */
static char *under_real_home(const struct rootfs *rootfs, const char *path)
{
    AUTO_FREE char *named = path_home();
    const char *rest = plan_path_is_plain(named) ? path_below(path, named) : NULL;
    return rest && *rest ? path_join(rootfs->home, rest) : str_copy(path);
}

/* What `path` really is, unless it is absent or would bring along something private. */
static char *admissible(const struct rootfs *rootfs, const char *path)
{
    /* Most of the table is absent, which one call can tell. */
    AUTO_FREE char *real = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!real || plan_overlap(&rootfs->private_places, real) || path_below(rootfs->home, real))
        return NULL;
    return TAKE(real);
}

static void add_tool(struct rootfs *rootfs, const char *path, bool changeable)
{
    AUTO_FREE char *target = under_real_home(rootfs, path);
    AUTO_FREE char *source = admissible(rootfs, target);
    if (!source || rootfs_shows(rootfs, target))
        return;
    /* Without overlays, as on some file systems, the tool is read-only. */
    struct error unsupported;
    AUTO_FREE char *layered =
        changeable ? rootfs_overlay(rootfs, (char *[]){source, NULL}, target, &unsupported) : NULL;
    rootfs_add(rootfs, layered ? ROOTFS_WRITABLE : ROOTFS_READ_ONLY, layered ? layered : source, target)
        ->steady = true;
}

static int add_entry(struct rootfs *rootfs, const struct host_entry *entry, struct error *err)
{
    if (entry->variable && getenv(entry->variable))
        strings_set_variable(&rootfs->variables, entry->variable, getenv(entry->variable));
    if (entry->kind == HOST_SYSTEM)
        add_system(rootfs, entry->path);
    if (entry->kind == HOST_TOOL)
        add_tool(rootfs, entry->path, true);
    if (entry->kind == HOST_SEED)
        seed_copy(rootfs, entry->path, entry->path, &entry->patterns);
    AUTO_BUFFER struct buffer content = {0};
    if (entry->kind == HOST_FILE &&
        file_read(AT_FDCWD, entry->path, COPIED_FILE_MAX_BYTES, &content, err) == 0)
        return rootfs_add_file(rootfs, entry->path, buffer_bytes(&content), err);
    return 0;
}

static int add_table(struct rootfs *rootfs, const char *path, bool optional, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, HOST_TABLE_MAX_BYTES, &text, err) < 0)
        return optional && err->code == ENOENT ? 0 : -1;
    AUTO_STRINGS struct strings environment = {0};
    strings_add_all(&environment, environ);
    AUTO(host_table_release) struct host_table table = {0};
    if (host_table_parse(buffer_text(&text), rootfs->home, &environment, &table, err) < 0)
        return error_wrap(err, "%s", path);
    for (size_t i = 0; i < table.count; i++)
        if (add_entry(rootfs, &table.entries[i], err) < 0)
            return -1;
    return 0;
}

/* Programs in PREFIX/bin need the folders beside it. In the home itself those hold more than programs. */
static void add_program_folder(struct rootfs *rootfs, const char *folder)
{
    static const char *const beside[] = {"lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"};
    const char *name = path_base(folder);
    AUTO_FREE char *prefix = path_parent(folder);
    if (str_equal(name, ".bin") && str_equal(path_base(prefix), "node_modules")) {
        add_tool(rootfs, prefix, false);
        return;
    }
    if (!str_ends_with(name, "bin") && !str_equal(name, "shims"))
        return;
    add_tool(rootfs, folder, false);
    if (!str_equal(name, "bin") || path_below(rootfs->home, prefix) || str_equal(path_base(prefix), ".local"))
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(beside); i++) {
        AUTO_FREE char *sibling = path_join(prefix, beside[i]);
        add_tool(rootfs, sibling, false);
    }
}

static void add_search_path(struct rootfs *rootfs)
{
    AUTO_STRINGS struct strings given = {0}, inside = {0};
    const char *path = getenv("PATH");
    strings_split(&given, path ? path : "/usr/local/bin:/usr/bin:/bin", ":");
    for (size_t i = 0; i < given.count && i < PATH_MAX_FOLDERS; i++) {
        AUTO_FREE char *named = under_real_home(rootfs, given.items[i]);
        if (named[0] != '/')
            continue;
        /* fnm and Nix put a link on PATH, in a folder that is not let in. A link in the project is not
         * followed: the repository would choose what comes in. */
        bool as_it_is = rootfs_shows(rootfs, named) || plan_overlap(&rootfs->private_places, named);
        AUTO_FREE char *real = as_it_is ? NULL : realpath(named, NULL);
        if (real && !rootfs_shows(rootfs, real))
            add_program_folder(rootfs, real);
        strings_add_once(&inside, real ? real : named);
    }
    AUTO_FREE char *joined = strings_join(&inside, ":");
    strings_set_variable(&rootfs->variables, "PATH", joined);
}

int host_tools_add(struct rootfs *rootfs, struct error *err)
{
    AUTO_FREE char *shipped = data_path("config/host-tools.table");
    AUTO_FREE char *config = path_config();
    AUTO_FREE char *own = path_join(config, "host-tools.table");
    if (add_table(rootfs, shipped, false, err) < 0 || add_table(rootfs, own, true, err) < 0)
        return -1;
    add_search_path(rootfs);
    return 0;
}
