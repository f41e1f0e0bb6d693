#include "stamps.h"

#include <stdlib.h>
#include <string.h>

enum { FINE_CLOCK_MS = 20, COARSE_CLOCK_MS = 2100 };

static const char signature[] = "weir stamps 1\n";

/* Followed by the name, then by the children. In the machine's own byte order. */
struct stored_node {
    struct stamp stamp;
    uint32_t mode, count, name_length;
    uint8_t id[WORK_ID_BYTES];
};

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

struct stamp stamp_of(const struct stat *status, int64_t now_ms)
{
    int64_t tick_ms = status->st_mtim.tv_nsec ? FINE_CLOCK_MS : COARSE_CLOCK_MS;
    if (nanoseconds(status->st_mtim) / 1000000 > now_ms - tick_ms)
        return (struct stamp){0};
    return (struct stamp){nanoseconds(status->st_mtim), nanoseconds(status->st_ctim), status->st_size,
                          status->st_ino};
}

bool stamp_matches(struct stamp stamp, const struct stat *status)
{
    return stamp.changed_ns && stamp.changed_ns == nanoseconds(status->st_ctim) &&
           stamp.modified_ns == nanoseconds(status->st_mtim) && stamp.size == (uint64_t)status->st_size &&
           stamp.inode == status->st_ino;
}

void stamped_check(struct stamped *folder, int fd)
{
    struct stat status;
    for (size_t i = 0; i < folder->count; i++) {
        struct stamped *node = &folder->children[i];
        node->unchanged = S_ISREG(node->leaf.mode) &&
                          fstatat(fd, node->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                          S_ISREG(status.st_mode) && stamp_matches(node->stamp, &status);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct stamped *)a)->name, ((const struct stamped *)b)->name);
}

struct stamped *stamped_child(const struct stamped *folder, const char *name)
{
    const struct stamped key = {.name = (char *)name};
    return folder->count ? bsearch(&key, folder->children, folder->count, sizeof key, compare_names) : NULL;
}

void stamped_sort(struct stamped *folder)
{
    if (folder->count)
        qsort(folder->children, folder->count, sizeof *folder->children, compare_names);
}

void stamped_match(struct stamped *folder, struct strings *names)
{
    struct stamped *children = mem_zeroed(names->count + 1, sizeof *children);
    size_t known = 0;
    for (size_t i = 0; i < names->count; i++) {
        while (known < folder->count && strcmp(folder->children[known].name, names->items[i]) < 0)
            stamped_release(&folder->children[known++]);
        if (known < folder->count && str_equal(folder->children[known].name, names->items[i]))
            children[i] = folder->children[known++];
        else
            children[i].name = TAKE(names->items[i]);
    }
    while (known < folder->count)
        stamped_release(&folder->children[known++]);
    free(folder->children);
    folder->children = children;
    folder->count = names->count;
}

void stamped_release(struct stamped *node)
{
    for (size_t i = 0; i < node->count; i++)
        stamped_release(&node->children[i]);
    free(node->children);
    free(node->name);
    strings_release(&node->odd);
    *node = (struct stamped){0};
}

void stamped_touch(struct stamped *root, const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, path, "/");
    struct stamped *folder = root;
    for (size_t i = 0; i < names.count; i++) {
        struct stamped *child = stamped_child(folder, names.items[i]);
        if (!child || child->leaf.mode != GIT_FILEMODE_TREE)
            break;
        folder->stale_below = true;
        folder = child;
    }
    folder->fresh = false;
}

static void encode_node(const struct stamped *node, struct buffer *out)
{
    const char *name = node->name ? node->name : "";
    struct stored_node stored = {node->stamp, node->leaf.mode, node->count, strlen(name)};
    memcpy(stored.id, node->leaf.id.id, sizeof stored.id);
    buffer_add(out, &stored, sizeof stored);
    buffer_add_text(out, name);
    for (size_t i = 0; i < node->count; i++)
        encode_node(&node->children[i], out);
}

void stamps_encode(const struct stamped *root, struct buffer *out)
{
    buffer_add_text(out, signature);
    encode_node(root, out);
}

static bool decode_node(struct bytes *rest, size_t depth, struct stamped *node)
{
    struct stored_node stored;
    if (rest->length < sizeof stored || depth > WORK_MAX_DEPTH + 1)
        return false;
    memcpy(&stored, rest->data, sizeof stored);
    *rest = bytes_from(*rest, sizeof stored);
    if (stored.name_length > rest->length)
        return false;
    node->name = str_copy_n(stored.name_length ? (const char *)rest->data : "", stored.name_length);
    node->leaf = (struct leaf){stored.mode, oid_of_bytes(stored.id)};
    node->stamp = stored.stamp;
    *rest = bytes_from(*rest, stored.name_length);
    for (size_t i = 0; i < stored.count; i++)
        if (!decode_node(rest, depth + 1, ARRAY_PUSH(node->children, node->count)))
            return false;
    return true;
}

bool stamps_decode(struct bytes stored, struct stamped *root)
{
    size_t length = strlen(signature);
    struct bytes rest = bytes_from(stored, length);
    if (rest.length && memcmp(stored.data, signature, length) == 0 && decode_node(&rest, 0, root) &&
        !rest.length)
        return true;
    stamped_release(root);
    return false;
}

void stamps_load(const char *folder, const char *name, struct stamped *root)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUFFER struct buffer stored = {0};
    struct error ignored;
    if (file_read(AT_FDCWD, path, STAMPS_MAX_BYTES, &stored, &ignored) == 0)
        stamps_decode(buffer_bytes(&stored), root);
}

void stamps_save(const char *folder, const char *name, const struct stamped *root)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUFFER struct buffer stored = {0};
    struct error ignored;
    stamps_encode(root, &stored);
    file_replace(AT_FDCWD, path, buffer_bytes(&stored), 0600, DURABLE_ACROSS_KILL, &ignored);
}
