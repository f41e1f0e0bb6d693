/* Mounts a view as one tree, which a runtime then binds as a whole.
 *
 * bubblewrap reads the whole mount table again for each bind, which for a view takes longer than all the
 * rest of its start. And mounts that come from the keeper's namespace are locked in the container's: no
 * capability there can take one off, or make it writable. */
#include <errno.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "view.h"
#include "weir/sys.h"

enum { INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV };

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

static int mount_for(const struct view_entry *entry)
{
    static const char *const terminals[] = {"source", "devpts", "mode", "0620", "ptmxmode", "0666", NULL};
    switch (entry->kind) {
    case VIEW_MEMORY:
        return new_memory();
    case VIEW_TERMINALS:
        return new_file_system("devpts", terminals, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    case VIEW_DEVICE:
        return copy_of(entry->source, MOUNT_ATTR_NOSUID);
    case VIEW_WRITABLE:
        return copy_of(entry->source, INERT);
    default:
        return copy_of(entry->source, INERT | MOUNT_ATTR_RDONLY);
    }
}

/* Links lead where they will inside, and so never to the host. */
static int open_inside(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd;
    /* The kernel asks for another try when a rename anywhere has raced with a "..". */
    do
        fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN);
    return fd;
}

static int open_place(int root, const char *path, mode_t type);

static int open_parent(int root, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return open_place(root, parent, S_IFDIR);
}

/* Makes `path`, and the folders above it, where they are missing. */
static int open_place(int root, const char *path, mode_t type)
{
    int place = open_inside(root, path);
    if (place >= 0 || errno != ENOENT || str_equal(path, "/"))
        return place;
    AUTO_FD int parent = open_parent(root, path);
    const char *name = path_base(path);
    if (parent < 0 ||
        (S_ISDIR(type) ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0444, 0)) < 0)
        return -1;
    return open_inside(root, path);
}

static int attach(int mount, int place)
{
    return (int)syscall(SYS_move_mount, mount, "", place, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static int add_link(int root, const struct view_entry *entry)
{
    AUTO_FD int parent = open_parent(root, entry->target);
    if (parent < 0)
        return -1;
    AUTO_FREE char *present = path_read_link(parent, path_base(entry->target));
    return str_equal(present, entry->source) ? 0 : symlinkat(entry->source, parent, path_base(entry->target));
}

static int add_mount(int root, const struct view_entry *entry)
{
    AUTO_FD int mount = mount_for(entry);
    struct stat status;
    if (mount < 0 || fstat(mount, &status) < 0)
        return -1;
    AUTO_FD int place = open_place(root, entry->target, status.st_mode);
    return place < 0 ? -1 : attach(mount, place);
}

static int open_root(const struct view *view, const char *path, struct error *err)
{
    AUTO_FD int place = dir_make(AT_FDCWD, path, 0755, err) < 0 ? -1 : dir_open(AT_FDCWD, path, err);
    if (place < 0)
        return -1;
    AUTO_FD int root = view->root ? copy_of(view->root, INERT) : new_memory();
    if (root < 0 || attach(root, place) < 0)
        return error_errno(err, "mounting the container's root");
    return fd_take(&root);
}

static int add_entries(const struct view *view, int root, struct error *err)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *entry = &view->entries[i];
        if ((entry->kind == VIEW_LINK ? add_link : add_mount)(root, entry) < 0)
            return error_errno(err, "mounting %s inside", entry->target);
    }
    return 0;
}

char *view_assemble(const struct view *view, struct error *err)
{
    AUTO_FREE char *word = random_word(6);
    AUTO_FREE char *path = str_format("%s/root-%s", view->stage, word);
    AUTO_FD int root = open_root(view, path, err);
    if (root >= 0 && add_entries(view, root, err) == 0)
        return TAKE(path);
    if (err->code == ENOSYS)
        error_format_set(err, "the sandbox needs Linux 5.12 or later, for mount_setattr");
    return NULL;
}
