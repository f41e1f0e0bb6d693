#include "scan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_OMISSIONS = 20 };

/* A folder on the way down. */
struct level {
    const struct level *parent;
    struct stamped *node;
    int fd;
    size_t depth;
    size_t prefix; /* where its children's names start in the path */
    struct globs ignores;
    bool is_repository; /* ignore rules from above stop here */
    bool ignored;       /* it is entered only for the tracked files in it */
    bool everything;
};

struct walk {
    struct scan *scan;
    struct globs excludes, hidden;
    struct buffer path;
    int64_t now;
};

static unsigned mode_of(const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return GIT_FILEMODE_LINK;
    return status->st_mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
}

int leaf_read(int folder, const char *name, const struct stat *status, struct buffer *out, struct error *err)
{
    if (!S_ISLNK(status->st_mode))
        return beneath_read(folder, name, WORK_MAX_FILE_BYTES, out, err) < 0 ? -1 : (int)mode_of(status);
    AUTO_FREE char *target = path_read_link(folder, name);
    if (!target)
        return error_errno(err, "cannot read %s", name);
    buffer_add_text(out, target);
    return GIT_FILEMODE_LINK;
}

static bool is_repository(const struct walk *walk, const char *path)
{
    const struct work_state *state = walk->scan->state;
    for (size_t i = 0; i < state->origin_count; i++)
        if (str_equal(state->origins[i].path, path))
            return true;
    return !*path;
}

static bool is_ignored(const struct walk *walk, const struct level *level, bool is_folder)
{
    if (level->ignored)
        return true;
    for (;; level = level->parent) {
        const char *path = walk->path.data + level->prefix;
        enum glob_match match = globs_judge(&level->ignores, path, is_folder);
        if (match == GLOB_UNMATCHED && (level->is_repository || !level->parent))
            return globs_judge(&walk->excludes, path, is_folder) == GLOB_MATCHED;
        if (match != GLOB_UNMATCHED)
            return match == GLOB_MATCHED;
    }
}

static bool is_tracked(const struct walk *walk)
{
    struct scan *scan = walk->scan;
    const char *path = walk->path.data;
    return (!scan->drops_base && tree_has(scan->repo, scan->state->merge_base.base, path)) ||
           tree_has(scan->repo, scan->head_tree, path) || (scan->is_tracked && scan->is_tracked(scan, path));
}

static void leave_out(const struct walk *walk, const struct level *level, const char *why)
{
    if (level->node->odd.count < MAX_OMISSIONS)
        strings_addf(&level->node->odd, "%s is not saved: %s", walk->path.data, why);
}

/* What cannot be read stays as it was last seen, so that it is never taken for deleted. */
static int keep_unreadable(const struct walk *walk, const struct level *level, struct stamped *node, int code,
                           struct error *err)
{
    if (code == ENOENT || code == ELOOP || code == ENOTDIR || code == EINVAL) {
        node->leaf.mode = 0;
        return 0;
    }
    if (code != EACCES && code != EPERM && code != EFBIG)
        return error_coded(err, code, "cannot read %s: %s", walk->path.data, strerror(code));
    if (code == EFBIG && walk->scan->left_out)
        walk->scan->left_out(walk->scan, walk->path.data, false, LEFT_TOO_LARGE);
    leave_out(walk, level, strerror(code));
    node->stamp = (struct stamp){0};
    if (!oid_is_set(node->leaf.id) || !object_exists(walk->scan->repo, node->leaf.id))
        node->leaf = tree_leaf(walk->scan->repo, walk->scan->state->merge_base.base, walk->path.data);
    return 0;
}

static bool has_content(const struct scan *scan, const struct stamped *node)
{
    return scan->only_hashes || object_exists(scan->repo, node->leaf.id);
}

static int visit_file(struct walk *walk, const struct level *level, struct stamped *node,
                      const struct stat *status, struct error *err)
{
    if (node->leaf.mode && stamp_matches(node->stamp, status) && has_content(walk->scan, node))
        return 0;
    AUTO_BUFFER struct buffer content = {0};
    if (leaf_read(level->fd, node->name, status, &content, err) < 0)
        return keep_unreadable(walk, level, node, err->code, err);
    walk->scan->hashed++;
    walk->scan->hashed_bytes += content.length;
    node->stamp = (struct stamp){0};
    walk->scan->hashed_shared |= status->st_nlink > 1;
    if (walk->scan->only_hashes)
        node->leaf.id = blob_id_of(buffer_bytes(&content));
    else if (object_store(walk->scan->repo, GIT_OBJECT_BLOB, buffer_bytes(&content), &node->leaf.id, err) < 0)
        return error_wrap(err, "saving %s", walk->path.data);
    node->leaf.mode = mode_of(status);
    node->stamp = stamp_of(status, walk->now);
    return 0;
}

static int visit_level(struct walk *walk, struct level *level, struct error *err);

static int visit_folder(struct walk *walk, const struct level *parent, struct stamped *node, bool ignored,
                        struct error *err)
{
    if (parent->depth >= WORK_MAX_DEPTH) {
        leave_out(walk, parent, "it is nested too deeply");
        return 0;
    }
    AUTO_FD int fd = file_open_beneath(parent->fd, node->name, O_RDONLY | O_DIRECTORY, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        node->fresh = false;
        return keep_unreadable(walk, parent, node, errno, err);
    }
    struct level level = {.parent = parent, .node = node, .fd = fd, .depth = parent->depth + 1};
    level.is_repository = is_repository(walk, walk->path.data);
    level.ignored = ignored && !level.is_repository;
    level.everything = parent->everything || node->stamp.inode != status.st_ino;
    node->stamp.inode = status.st_ino;
    return visit_level(walk, &level, err);
}

static bool needs_visit(const struct level *parent, const struct stamped *folder)
{
    return parent->everything || !folder->fresh || folder->stale_below;
}

static bool is_forbidden(const char *name, const struct stat *status)
{
    return !entry_name_is_safe(name) || (S_ISLNK(status->st_mode) && strcasecmp(name, ".gitmodules") == 0);
}

/* `node` is what was known under this name. Its mode is 0 afterwards if it is not in the snapshot. */
static int visit_entry(struct walk *walk, const struct level *level, struct stamped *node, struct error *err)
{
    struct scan *scan = walk->scan;
    const char *path = walk->path.data;
    bool known = node->unchanged && has_content(scan, node);
    struct stat status = {.st_mode = S_IFREG};
    node->unchanged = false;
    if (!known && fstatat(level->fd, node->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return keep_unreadable(walk, level, node, errno, err);
    bool is_folder = S_ISDIR(status.st_mode);
    bool is_git = str_equal(node->name, ".git");
    bool ignored = is_ignored(walk, level, is_folder);
    /* A folder in which git lists nothing is entered all the same, unless it is ignored: it may be empty. */
    if (scan->is_listed && !is_git)
        ignored = !scan->is_listed(scan, path, is_folder) && (ignored || !is_folder);

    if ((!is_folder && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) ||
        (is_git && (level->is_repository || scan->is_listed)) ||
        (is_folder && !ignored && scan->is_foreign && !is_repository(walk, path) &&
         scan->is_foreign(scan, level->fd, path)) ||
        str_equal(node->name, WORK_DRAFT_NAME) ||
        globs_judge(&walk->hidden, path, is_folder) == GLOB_MATCHED ||
        strings_contain(&scan->state->copied, path)) {
        node->leaf.mode = 0;
    } else if (ignored && !is_tracked(walk)) {
        node->leaf.mode = 0;
        if (scan->left_out)
            scan->left_out(scan, path, is_folder, LEFT_IGNORED);
    } else if (is_forbidden(node->name, &status)) {
        node->leaf.mode = 0;
        leave_out(walk, level, is_git ? "it is a nested repository's history" : "git does not allow it");
    } else {
        if (is_folder != (node->leaf.mode == GIT_FILEMODE_TREE)) {
            char *name = TAKE(node->name);
            stamped_release(node);
            *node = (struct stamped){.name = name, .leaf.mode = is_folder ? GIT_FILEMODE_TREE : 0};
        }
        if (!is_folder)
            return known ? 0 : visit_file(walk, level, node, &status, err);
        if (needs_visit(level, node) || node->stamp.inode != status.st_ino)
            return visit_folder(walk, level, node, ignored, err);
    }
    return 0;
}

static void set_path(struct walk *walk, const struct level *level, const char *name)
{
    buffer_truncate(&walk->path, level->prefix);
    buffer_add_text(&walk->path, name);
}

static int visit_all(struct walk *walk, const struct level *level, struct error *err)
{
    struct stamped *folder = level->node;
    AUTO_STRINGS struct strings names = {0};
    if (dir_list(level->fd, ".", &names, err) < 0)
        return err->code == EACCES && level->parent ? keep_unreadable(walk, level, folder, EACCES, err) : -1;
    if ((walk->scan->entries += names.count) > WORK_MAX_FILES)
        return error_set(err, "there are more than %d files; add some to .gitignore", WORK_MAX_FILES);
    if (!names.count && level->parent && walk->scan->left_out) {
        AUTO_FREE char *path = str_copy_n(walk->path.data, level->prefix - 1);
        walk->scan->left_out(walk->scan, path, true, LEFT_EMPTY);
    }
    stamped_match(folder, &names);
    for (size_t i = 0; i < folder->count; i++) {
        set_path(walk, level, folder->children[i].name);
        if (visit_entry(walk, level, &folder->children[i], err) < 0)
            return -1;
    }
    return 0;
}

static int visit_stale(struct walk *walk, const struct level *level, struct error *err)
{
    for (size_t i = 0; i < level->node->count; i++) {
        struct stamped *child = &level->node->children[i];
        if (child->leaf.mode != GIT_FILEMODE_TREE || !needs_visit(level, child))
            continue;
        set_path(walk, level, child->name);
        if (visit_entry(walk, level, child, err) < 0)
            return -1;
    }
    return 0;
}

/* Git sorts a folder as if its name ended in a slash. */
static int compare_as_git(const void *left, const void *right)
{
    const struct stamped *a = *(const struct stamped *const *)left;
    const struct stamped *b = *(const struct stamped *const *)right;
    size_t at = 0;
    while (a->name[at] && a->name[at] == b->name[at])
        at++;
    int next_a = a->name[at] ? (uint8_t)a->name[at] : a->leaf.mode == GIT_FILEMODE_TREE ? '/' : 0;
    int next_b = b->name[at] ? (uint8_t)b->name[at] : b->leaf.mode == GIT_FILEMODE_TREE ? '/' : 0;
    return next_a - next_b;
}

static int store_tree(const struct walk *walk, const struct level *level, struct error *err)
{
    struct stamped *folder = level->node;
    AUTO_FREE const struct stamped **sorted = mem_zeroed(folder->count + 1, sizeof *sorted);
    size_t count = 0;
    folder->stale_below = false;
    for (size_t i = 0; i < folder->count; i++) {
        const struct stamped *child = &folder->children[i];
        if (child->leaf.mode == GIT_FILEMODE_TREE && (!child->fresh || child->stale_below))
            folder->stale_below = true;
        if (child->leaf.mode && oid_is_set(child->leaf.id))
            sorted[count++] = child;
    }
    qsort(sorted, count, sizeof *sorted, compare_as_git);
    AUTO_BUFFER struct buffer content = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_addf(&content, "%o %s", sorted[i]->leaf.mode, sorted[i]->name);
        buffer_add_char(&content, '\0');
        buffer_add(&content, sorted[i]->leaf.id.id, WORK_ID_BYTES);
    }
    folder->leaf = (struct leaf){.mode = GIT_FILEMODE_TREE};
    if (!count && level->parent)
        return 0;
    return object_store(walk->scan->repo, GIT_OBJECT_TREE, buffer_bytes(&content), &folder->leaf.id, err);
}

static void load_ignores(struct level *level)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    if (beneath_read(level->fd, ".gitignore", GLOBS_MAX_BYTES, &text, &ignored) == 0)
        globs_add(&level->ignores, buffer_bytes(&text));
    uint64_t hash = bytes_hash(buffer_bytes(&text));
    level->everything |= hash != level->node->ignores;
    level->node->ignores = hash;
}

static int visit_level(struct walk *walk, struct level *level, struct error *err)
{
    struct stamped *folder = level->node;
    bool fresh = folder->fresh && !level->everything;
    if (!fresh)
        folder->fresh = walk->scan->watch && walk->scan->watch(walk->scan, buffer_text(&walk->path));
    if (level->parent)
        buffer_add_char(&walk->path, '/');
    level->prefix = walk->path.length;
    load_ignores(level);
    fresh &= !level->everything;
    if (!fresh)
        strings_release(&folder->odd);
    int result = fresh ? visit_stale(walk, level, err) : visit_all(walk, level, err);
    globs_release(&level->ignores);
    return result < 0 ? -1 : store_tree(walk, level, err);
}

int scan_folder(struct scan *scan, int folder, struct stamped *root, struct error *err)
{
    struct walk walk = {.scan = scan, .now = clock_unix_ms()};
    globs_add(&walk.excludes, bytes_of(scan->state->excludes ? scan->state->excludes : ""));
    globs_add_all(&walk.hidden, &scan->state->hide);
    struct level level = {.node = root, .fd = folder, .is_repository = true, .everything = scan->everything};
    int result = visit_level(&walk, &level, err);
    globs_release(&walk.excludes);
    globs_release(&walk.hidden);
    buffer_release(&walk.path);
    return result;
}

void scan_omissions(const struct stamped *root, struct strings *out)
{
    for (size_t i = 0; i < root->odd.count && out->count < MAX_OMISSIONS; i++)
        strings_add_once(out, root->odd.items[i]);
    for (size_t i = 0; i < root->count; i++)
        if (root->children[i].leaf.mode == GIT_FILEMODE_TREE)
            scan_omissions(&root->children[i], out);
}
