/* A root that is made of layers. From the top:
 *
 *     the session's own changes
 *     the project's packages
 *     generated files, such as /etc/passwd with the user in it
 *     an image; or a copy of the host's /etc, and the host's layer
 *
 * The host's files belong to a root that has no id here, so an overlay cannot copy their folders up. The
 * host's layer therefore has each folder of /usr again, empty and the user's, and lies over the real one.
 * That takes an overlay of its own for /usr, /opt and their like. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"
#include "weir/sys/ids.h"

#define GENERATED "generated"

/* The host's layers come last in a plan. */
enum { HOST_LAYERS = 2 };

void sandbox_system_folders(struct strings *out)
{
    static const char *const folders[] = {"/usr", "/opt",   "/bin",   "/sbin",
                                          "/lib", "/lib32", "/lib64", "/libx32"};
    struct stat status;
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++)
        if (lstat(folders[i], &status) == 0 && S_ISDIR(status.st_mode))
            strings_add(out, folders[i]);
}

int system_add_file(const struct rootfs *rootfs, const char *path, const char *text, struct error *err)
{
    AUTO_FREE char *place = str_format("%s/" GENERATED "%s", rootfs->stage, path),
                   *folder = path_parent(place);
    if (dir_make(AT_FDCWD, folder, 0755, err) < 0 ||
        file_replace(AT_FDCWD, place, bytes_of(text), 0644, DURABLE_ACROSS_KILL, err) < 0)
        return error_wrap(err, "generating %s", path);
    return 0;
}

int system_generate(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err)
{
    /* With one id, apt cannot become another user to download. */
    AUTO_FREE char *apt =
        str_format("APT::Sandbox::User \"root\";\n%s",
                   plan->image_root ? "" : "Dir::Bin::dpkg \"" SANDBOX_SCRIPTS "/bin/dpkg\";\n");
    return system_add_file(rootfs, "/etc/apt/apt.conf.d/99weir", apt, err);
}

static const char *root_name(const struct sandbox_plan *plan)
{
    return plan->image_root ?: "/";
}

/* An earlier run with no layers made empty files to mount the generated ones on, which would now hide them.
 */
static void clear_mount_points(const struct rootfs *rootfs, const struct sandbox_plan *plan)
{
    static const char *const names[] = {
        "passwd", "group", "hostname", "hosts", "resolv.conf", "nsswitch.conf", "profile.d/zz-weir.sh"};
    AUTO_FREE char *upper = rootfs_upper(rootfs->folder, root_name(plan));
    AUTO_FD int top = open(upper, O_PATH | O_CLOEXEC);
    for (size_t i = 0; top >= 0 && i < ARRAY_LENGTH(names); i++) {
        AUTO_FREE char *path = path_join("etc", names[i]), *parent = path_parent(path);
        AUTO_FD int folder = file_open_beneath(top, parent, O_RDONLY | O_DIRECTORY, 0);
        struct stat status;
        if (fstatat(folder, path_base(path), &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
            !status.st_size)
            unlinkat(folder, path_base(path), 0);
    }
}

static int layer_folder(const struct rootfs *rootfs, const struct sandbox_plan *plan,
                        struct rootfs_entry *entry, struct error *err)
{
    AUTO_STRINGS struct strings lowers = {0};
    for (size_t i = 0; i < plan->layers.count; i++) {
        AUTO_FREE char *part = str_format("%s%s", plan->layers.items[i], entry->target);
        if (path_is_dir(AT_FDCWD, part))
            strings_add(&lowers, part);
    }
    strings_add(&lowers, entry->source);
    AUTO_FREE char *layered = rootfs_overlay(rootfs, lowers.items, entry->target, err);
    if (!layered)
        return err->code == EINVAL
                   ? error_wrap(err, "something is mounted below %s, so use an image", entry->target)
                   : -1;
    str_replace(&entry->source, layered);
    entry->kind = rootfs->writable ? ROOTFS_WRITABLE : ROOTFS_READ_ONLY;
    return 0;
}

/* The host's layer has a copy of dpkg's state, which takes the place of the mount. */
static int layer_host(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err)
{
    AUTO_STRINGS struct strings folders = {0};
    sandbox_system_folders(&folders);
    for (size_t i = 0; i < rootfs->count; i++) {
        struct rootfs_entry *entry = &rootfs->entries[i];
        /* Packages seldom use /opt, which often has mounts of its own. */
        if (entry->kind == ROOTFS_READ_ONLY && strings_contain(&folders, entry->target) &&
            layer_folder(rootfs, plan, entry, err) < 0 && !str_equal(entry->target, "/opt"))
            return -1;
    }
    for (size_t i = rootfs->count; i-- > 0;)
        if (str_equal(rootfs->entries[i].target, "/var/lib/dpkg"))
            rootfs_remove(rootfs, i);
    if (plan->powers.sudo)
        rootfs_add(rootfs, ROOTFS_LINK, SANDBOX_SCRIPTS "/bin/dpkg", SANDBOX_PROGRAMS "/dpkg");
    return 0;
}

int system_mount(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err)
{
    AUTO_STRINGS struct strings lowers = {0};
    size_t above = plan->layers.count - (plan->image_root ? 0 : HOST_LAYERS);
    for (size_t i = 0; i <= plan->layers.count; i++) {
        if (i == above && rootfs->generates_layer)
            strings_take(&lowers, path_join(rootfs->stage, GENERATED));
        if (i < plan->layers.count)
            strings_add(&lowers, plan->layers.items[i]);
    }
    if (plan->image_root)
        strings_add(&lowers, plan->image_root);
    if (rootfs->generates_layer)
        clear_mount_points(rootfs, plan);
    rootfs->root = rootfs_overlay(rootfs, lowers.items, root_name(plan), err);
    if (!rootfs->root)
        return error_wrap(err, "%s needs weir's state on a local disk",
                          plan->image_root ? "an image" : "sudo");
    rootfs->writable = plan->image_root || plan->powers.sudo;

    static const char *const kernel_folders[] = {"proc", "dev", "sys"};
    for (size_t i = 0; i < ARRAY_LENGTH(kernel_folders); i++)
        if (mount_point_make(rootfs->root, kernel_folders[i], true, err) < 0)
            return -1;
    rootfs_add(rootfs, ROOTFS_MEMORY, NULL, "/.weir");
    if (!plan->image_root)
        return layer_host(rootfs, plan, err);
    if (!image_has(rootfs->root, "/var/run"))
        rootfs_add(rootfs, ROOTFS_LINK, "../run", "/var/run");
    return 0;
}

int sandbox_take_layer(const char *folder, const struct sandbox_plan *plan, const char *to, struct error *err)
{
    AUTO_STRINGS struct strings folders = {0};
    AUTO_FREE char *root = rootfs_upper(folder, root_name(plan));
    if (!plan->image_root)
        sandbox_system_folders(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *part = rootfs_upper(folder, folders.items[i]),
                       *place = str_format("%s%s", root, folders.items[i]);
        if (path_exists(AT_FDCWD, part) &&
            (tree_remove(AT_FDCWD, place, err) < 0 || ids_move_tree(part, place, err) < 0))
            return -1;
    }
    return ids_move_tree(root, to, err);
}
