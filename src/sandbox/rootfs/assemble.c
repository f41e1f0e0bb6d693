/* Mounts a rootfs as one tree, which bubblewrap then binds as a whole. Given the entries one by one, it would
 * read the whole mount table again for each, which takes longer than all the rest of its start. */
#include <errno.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"

enum { INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, MAX_LINKS = 40 };

struct tree {
    int root;
    struct stat root_status;
    struct stat *own_links; /* those made for this rootfs */
    size_t own_link_count;
    int links_left; /* to follow, for the entry in hand */
};

static void tree_release(struct tree *tree)
{
    free(tree->own_links);
}

/* Each of the next four returns a mount that is not attached anywhere yet. */

static int new_file_system(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_FD int maker = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (maker < 0)
        return -1;
    for (; *options; options += 2)
        if (syscall(SYS_fsconfig, maker, FSCONFIG_SET_STRING, options[0], options[1], 0) < 0)
            return -1;
    if (syscall(SYS_fsconfig, maker, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, maker, FSMOUNT_CLOEXEC, attributes);
}

static int new_memory(void)
{
    return new_file_system("tmpfs", (const char *[]){"source", "tmpfs", "mode", "0755", NULL}, INERT);
}

static int copy_of(const char *source, uint64_t attributes)
{
    struct mount_attr change = {.attr_set = attributes};
    AUTO_FD int tree =
        (int)syscall(SYS_open_tree, AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    if (tree < 0 ||
        syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) < 0)
        return -1;
    return fd_take(&tree);
}

static int mount_for(const struct rootfs_entry *entry)
{
    static const char *const terminals[] = {"source", "devpts", "mode", "0620", "ptmxmode", "0666", NULL};
    switch (entry->kind) {
    case ROOTFS_MEMORY:
        return new_memory();
    case ROOTFS_SHARED_MEMORY:
        return new_file_system("tmpfs", (const char *[]){"source", "tmpfs", "mode", "1777", NULL}, INERT);
    case ROOTFS_TERMINALS:
        return new_file_system("devpts", terminals, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    case ROOTFS_DEVICE:
        /* Root owns the host's devices, and could change their modes. Read-only, they still take data. */
        return copy_of(entry->source, MOUNT_ATTR_NOSUID | (geteuid() == 0 ? MOUNT_ATTR_RDONLY : 0));
    case ROOTFS_WRITABLE:
        return copy_of(entry->source, INERT);
    default:
        return copy_of(entry->source, INERT | MOUNT_ATTR_RDONLY);
    }
}

static bool is_read_only(int folder)
{
    struct statvfs mount;
    return fstatvfs(folder, &mount) == 0 && (mount.f_flag & ST_RDONLY);
}

static bool is_among(int folder, const char *name, const struct stat *files, size_t count)
{
    struct stat status;
    bool found = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    for (size_t i = 0; found && i < count; i++)
        if (status.st_dev == files[i].st_dev && status.st_ino == files[i].st_ino)
            return true;
    return false;
}

/* The text of a link that is the host's or weir's own; otherwise NULL. */
static char *trusted_link(const struct tree *tree, int folder, const char *name)
{
    AUTO_FREE char *text = path_read_link(folder, name);
    return text && (is_read_only(folder) || is_among(folder, name, tree->own_links, tree->own_link_count))
               ? TAKE(text)
               : NULL;
}

/* Walks from `start`, making what is missing. The host's links and weir's own lead where they will inside.
 * The agent's are moved aside: one could otherwise send a mount anywhere, such as onto init. */
static int open_place(struct tree *tree, int start, const char *path, bool folder, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, path, "/");
    AUTO_FD int place = mount_point_open(*path == '/' ? tree->root : start, ".", true, err);
    for (size_t i = 0; place >= 0 && i < names.count; i++) {
        const char *name = names.items[i];
        if (str_equal(name, "..") && is_among(place, ".", &tree->root_status, 1))
            continue;
        AUTO_FD int above = fd_take(&place);
        AUTO_FREE char *link = trusted_link(tree, above, name);
        if (link && tree->links_left-- == 0)
            return error_set(err, "too many links lead there");
        bool as_folder = folder || i + 1 < names.count;
        place = link ? open_place(tree, above, link, as_folder, err)
                     : mount_point_open(above, name, as_folder, err);
    }
    return fd_take(&place);
}

static int attach(int mount, int place, struct error *err)
{
    const unsigned by_descriptors = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    return syscall(SYS_move_mount, mount, "", place, "", by_descriptors) < 0
               ? error_errno(err, "attaching it")
               : 0;
}

static int add_link(struct tree *tree, struct rootfs_entry *entry, struct error *err)
{
    AUTO_FREE char *above = path_parent(entry->target);
    AUTO_FD int folder = open_place(tree, tree->root, above, true, err);
    if (folder < 0)
        return -1;
    const char *name = path_base(entry->target);
    AUTO_FREE char *present = trusted_link(tree, folder, name);
    if (str_equal(present, entry->source))
        return 0;
    if (mount_point_clear(folder, name, err) < 0)
        return -1;
    struct stat *made = ARRAY_PUSH(tree->own_links, tree->own_link_count);
    if (symlinkat(entry->source, folder, name) < 0 || fstatat(folder, name, made, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "making a link");
    return 0;
}

static char *path_of(int fd)
{
    AUTO_FREE char *link = str_format("/proc/self/fd/%d", fd);
    return path_read_link(AT_FDCWD, link);
}

static void note_real_target(const struct tree *tree, int place, struct rootfs_entry *entry)
{
    AUTO_FREE char *root = path_of(tree->root), *whole = path_of(place);
    const char *inside = root && whole ? str_after(whole, root) : NULL;
    if (inside && *inside)
        str_replace(&entry->target, inside);
}

static int add_mount(struct tree *tree, struct rootfs_entry *entry, struct error *err)
{
    AUTO_FD int mount = mount_for(entry);
    struct stat status;
    if (mount < 0 || fstat(mount, &status) < 0)
        return error_errno(err, "mounting %s", entry->source ? entry->source : "a new file system");
    AUTO_FD int place = open_place(tree, tree->root, entry->target, S_ISDIR(status.st_mode), err);
    if (place < 0)
        return -1;
    if (tree->links_left < MAX_LINKS)
        note_real_target(tree, place, entry);
    return attach(mount, place, err);
}

static int assemble_at(struct rootfs *rootfs, int place, struct error *err)
{
    AUTO_FD int root = rootfs->root ? copy_of(rootfs->root, INERT) : new_memory();
    AUTO(tree_release) struct tree tree = {.root = root};
    if (root < 0 || fstat(root, &tree.root_status) < 0)
        return error_errno(err, "mounting the container's root");
    if (attach(root, place, err) < 0)
        return error_wrap(err, "mounting the container's root");
    for (size_t i = 0; i < rootfs->count; i++) {
        struct rootfs_entry *entry = &rootfs->entries[i];
        tree.links_left = MAX_LINKS;
        if ((entry->kind == ROOTFS_LINK ? add_link : add_mount)(&tree, entry, err) < 0)
            return error_wrap(err, "preparing %s inside", entry->target);
    }
    return 0;
}

char *rootfs_assemble(struct rootfs *rootfs, struct error *err)
{
    AUTO_FREE char *word = random_word(6);
    AUTO_FREE char *path = str_format("%s/root-%s", rootfs->stage, word);
    AUTO_FD int place = dir_make(AT_FDCWD, path, 0755, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
    if (place >= 0 && assemble_at(rootfs, place, err) == 0)
        return TAKE(path);
    if (err->code == ENOSYS)
        error_format_set(err, "the sandbox needs Linux 5.12 or later, for mount_setattr");
    return NULL;
}
