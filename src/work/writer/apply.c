#include "apply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Stands for something that git cannot hold as a file: a folder, or something that cannot be read. */
enum { MODE_FOLDER = GIT_FILEMODE_TREE, MODE_ODD = 1 };

/* A long run of zeros becomes a hole. */
static int write_sparsely(int fd, struct bytes content)
{
    enum { HOLE_BYTES = 64 << 10 };
    static const uint8_t zeros[HOLE_BYTES];
    if (content.length < HOLE_BYTES)
        return fd_write_all(fd, content);
    for (struct bytes rest = content; rest.length; rest = bytes_from(rest, HOLE_BYTES)) {
        struct bytes piece = {rest.data, rest.length < HOLE_BYTES ? rest.length : HOLE_BYTES};
        if (memcmp(piece.data, zeros, piece.length) == 0 ? lseek(fd, (off_t)piece.length, SEEK_CUR) < 0
                                                         : fd_write_all(fd, piece) < 0)
            return -1;
    }
    return ftruncate(fd, (off_t)content.length);
}

int leaf_write(git_repository *repo, struct leaf leaf, int folder, const char *name, int *fd,
               struct error *err)
{
    AUTO_GIT(blob) *blob = NULL;
    *fd = -1;
    if (blob_load(repo, leaf.id, &blob, err) < 0)
        return -1;
    if (leaf.mode == GIT_FILEMODE_LINK) {
        AUTO_FREE char *target = str_copy_n((const char *)blob_bytes(blob).data, blob_bytes(blob).length);
        return symlinkat(target, folder, name) < 0 ? error_errno(err, "cannot make the link") : 0;
    }
    mode_t permissions = leaf.mode == GIT_FILEMODE_BLOB_EXECUTABLE ? 0777 : 0666;
    *fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, permissions);
    return *fd < 0 || write_sparsely(*fd, blob_bytes(blob)) < 0 ? error_errno(err, "cannot write it") : 0;
}

struct leaf leaf_present(int root, const char *path)
{
    AUTO_FD int parent = beneath_open_parent(root, path);
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    struct error ignored;
    if (parent < 0 || fstatat(parent, path_base(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return (struct leaf){errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : MODE_ODD};
    if (S_ISDIR(status.st_mode))
        return (struct leaf){MODE_FOLDER};
    int mode = leaf_read(parent, path_base(path), &status, &content, &ignored);
    return mode < 0 ? (struct leaf){MODE_ODD} : (struct leaf){mode, blob_id_of(buffer_bytes(&content))};
}

static bool is_as_expected(struct leaf present, struct leaf expected)
{
    return leaf_same(present, expected) || (present.mode == MODE_FOLDER && !expected.mode);
}

static void list_folder(int root, const char *path, struct strings *paths)
{
    AUTO_FD int folder = file_open_beneath(root, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRINGS struct strings names = {0};
    struct error ignored;
    if (folder >= 0)
        dir_list(folder, ".", &names, &ignored);
    for (size_t i = 0; i < names.count; i++)
        strings_take(paths, path_join(path, names.items[i]));
}

static bool is_folder(int root, const char *path)
{
    AUTO_FD int folder = file_open_beneath(root, path, O_PATH | O_DIRECTORY, 0);
    return folder >= 0;
}

static void check_emptied(int root, const char *path, const struct strings *removed,
                          struct strings *in_the_way)
{
    AUTO_STRINGS struct strings paths = {0};
    list_folder(root, path, &paths);
    for (size_t i = 0; i < paths.count && in_the_way->count < WORK_LISTED_PATHS; i++)
        if (is_folder(root, paths.items[i]))
            check_emptied(root, paths.items[i], removed, in_the_way);
        else if (!strings_search(removed, paths.items[i]))
            strings_add(in_the_way, paths.items[i]);
}

static void check_parents(int root, const char *path, const struct strings *removed,
                          struct strings *in_the_way)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *parent = str_copy_n(path, slash - path);
        if (is_folder(root, parent))
            continue;
        if (leaf_present(root, parent).mode && !strings_search(removed, parent))
            strings_add_once(in_the_way, parent);
        return;
    }
}

void files_check(const struct files *files, const struct deltas *deltas, struct strings *in_the_way)
{
    AUTO_STRINGS struct strings removed = {0};
    for (size_t i = 0; i < deltas->count; i++)
        if (!deltas->items[i].to.mode)
            strings_add(&removed, deltas->items[i].path);
    strings_sort(&removed);
    for (size_t i = 0; i < deltas->count && in_the_way->count < WORK_LISTED_PATHS; i++) {
        const struct delta *delta = &deltas->items[i];
        struct leaf present = leaf_present(files->root, delta->path);
        if (!is_as_expected(present, delta->from))
            strings_add(in_the_way, delta->path);
        else if (present.mode == MODE_FOLDER)
            check_emptied(files->root, delta->path, &removed, in_the_way);
        else if (!present.mode)
            check_parents(files->root, delta->path, &removed, in_the_way);
    }
}

static bool remove_folder(int root, const char *path)
{
    AUTO_FD int parent = beneath_open_parent(root, path);
    return parent >= 0 && unlinkat(parent, path_base(path), AT_REMOVEDIR) == 0;
}

static void remove_empty_below(int root, const char *path)
{
    AUTO_STRINGS struct strings paths = {0};
    list_folder(root, path, &paths);
    for (size_t i = 0; i < paths.count; i++)
        remove_empty_below(root, paths.items[i]);
    remove_folder(root, path);
}

void files_remove_empty_above(int root, const char *path)
{
    AUTO_FREE char *folder = str_copy(path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (!remove_folder(root, folder) && errno != ENOENT)
            return;
    }
}

/* A file that the user has made private stays so. */
static int keep_permissions(int parent, const char *name, int draft, unsigned mode)
{
    struct stat old;
    if (fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(old.st_mode))
        return 0;
    mode_t permissions = old.st_mode & 0777;
    if (mode != GIT_FILEMODE_BLOB_EXECUTABLE)
        permissions &= ~0111U;
    else if (!(permissions & S_IXUSR))
        permissions |= S_IXUSR | (permissions & 0444) >> 2;
    return fchmod(draft, permissions);
}

static int check_again(const struct files *files, const char *path, struct leaf expected, struct error *err)
{
    if (is_as_expected(leaf_present(files->root, path), expected))
        return 0;
    return error_coded(err, ESTALE, "it changed meanwhile");
}

static int put_in_place(const struct files *files, int parent, const struct delta *delta, struct error *err)
{
    const char *name = path_base(delta->path);
    AUTO_FD int draft = -1;
    if (leaf_write(files->repo, delta->to, parent, WORK_DRAFT_NAME, &draft, err) < 0)
        return -1;
    if (draft >= 0 && (keep_permissions(parent, name, draft, delta->to.mode) < 0 ||
                       (files->durability == DURABLE_ACROSS_POWER_LOSS && fdatasync(draft) < 0)))
        return error_errno(err, "cannot write it");
    if (check_again(files, delta->path, delta->from, err) < 0)
        return -1;
    if (!delta->from.mode)
        remove_empty_below(files->root, delta->path);
    if (renameat2(parent, WORK_DRAFT_NAME, parent, name, delta->from.mode ? 0 : RENAME_NOREPLACE) < 0 &&
        (errno != EINVAL || renameat(parent, WORK_DRAFT_NAME, parent, name) < 0))
        return error_errno(err, "cannot replace it");
    return 0;
}

static int apply_one(const struct files *files, const struct delta *delta, struct error *err)
{
    AUTO_FD int parent = beneath_make_parent(files->root, delta->path, err);
    if (parent < 0)
        return -1;
    if (!delta->to.mode) {
        if (check_again(files, delta->path, delta->from, err) < 0)
            return -1;
        return unlinkat(parent, path_base(delta->path), 0) < 0 ? error_errno(err, "cannot remove it") : 0;
    }
    unlinkat(parent, WORK_DRAFT_NAME, 0);
    int result = put_in_place(files, parent, delta, err);
    if (result < 0)
        unlinkat(parent, WORK_DRAFT_NAME, 0);
    return result;
}

static void flush_folders(int root, const struct deltas *deltas)
{
    AUTO_FREE char *last = NULL;
    for (size_t i = 0; i < deltas->count; i++) {
        AUTO_FREE char *parent = path_parent(deltas->items[i].path);
        AUTO_FD int folder =
            str_equal(parent, last) ? -1 : file_open_beneath(root, parent, O_RDONLY | O_DIRECTORY, 0);
        if (folder >= 0)
            fsync(folder);
        str_replace(&last, parent);
    }
    fsync(root);
}

/* Removals come first, to make room. Emptied folders go last, as someone's shell may be in one that refills.
 */
int files_apply(const struct files *files, const struct deltas *deltas, struct error *err)
{
    for (int writing = 0; writing <= 1; writing++)
        for (size_t i = 0; i < deltas->count; i++)
            if ((deltas->items[i].to.mode != 0) == writing && apply_one(files, &deltas->items[i], err) < 0)
                return error_wrap(err, "%s", deltas->items[i].path);
    for (size_t i = 0; i < deltas->count; i++)
        if (!deltas->items[i].to.mode)
            files_remove_empty_above(files->root, deltas->items[i].path);
    if (files->durability == DURABLE_ACROSS_POWER_LOSS)
        flush_folders(files->root, deltas);
    return 0;
}

int files_revert(const struct files *files, const struct deltas *deltas, struct strings *left,
                 struct error *err)
{
    AUTO_DELTAS struct deltas back = {0};
    for (size_t i = 0; i < deltas->count; i++) {
        const struct delta *delta = &deltas->items[i];
        AUTO_FD int parent = beneath_open_parent(files->root, delta->path);
        if (parent >= 0)
            unlinkat(parent, WORK_DRAFT_NAME, 0);
        struct leaf present = leaf_present(files->root, delta->path);
        if (is_as_expected(present, delta->from))
            continue;
        if (is_as_expected(present, delta->to))
            deltas_add(&back, delta->path, delta->to, delta->from);
        else
            strings_add(left, delta->path);
    }
    if (files_apply(files, &back, err) < 0)
        return -1;
    for (size_t i = 0; i < deltas->count; i++)
        if (!deltas->items[i].from.mode)
            files_remove_empty_above(files->root, deltas->items[i].path);
    return 0;
}
