#include "copier.h"

#include <errno.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "parallel.h"

enum { COPY_STEP_BYTES = 64 << 20, FOLDERS_PER_THREAD = 4 };

struct folder {
    char *path; /* from `from` and `to` */
    struct stamped *node;
};

/* A tree is taken one depth at a time, since the folders of a depth do not depend on each other. */
struct walk {
    struct copier *copier;
    int from, to;
    const char *above; /* where those two are in the project */
    int64_t now;
    struct folder *folders;
    size_t count;
    atomic_bool cannot_clone;
};

struct visit {
    struct walk *walk;
    const char *path;
    int from;
    int to; /* opened by the first change */
    size_t files;
    uint64_t bytes;
};

static char *project_path(const struct visit *visit, const char *name)
{
    const char *folder = str_after(visit->path, "./");
    return str_format("%s%s%s%s", visit->walk->above, folder ?: "", folder ? "/" : "", name);
}

static int fail(const struct visit *visit, const char *name, struct error *err)
{
    int code = errno;
    AUTO_FREE char *path = project_path(visit, name);
    return error_coded(err, code, "cannot copy %s: %s", path, strerror(code));
}

static int open_copy(struct visit *visit, struct error *err)
{
    visit->walk->copier->has_written = true;
    if (visit->to < 0)
        visit->to = file_open_beneath(visit->walk->to, visit->path, O_RDONLY | O_DIRECTORY, 0);
    return visit->to < 0 ? fail(visit, "", err) : 0;
}

static int copy_range(int from, int to, off_t at, off_t end)
{
    for (ssize_t sent = 1; sent && at < end;)
        if ((sent = sendfile(to, from, &at,
                             (size_t)(end - at < COPY_STEP_BYTES ? end - at : COPY_STEP_BYTES))) < 0)
            return -1;
    return 0;
}

static int copy_content(struct walk *walk, int from, int to, const struct stat *status)
{
    if (!walk->cannot_clone && ioctl(to, FICLONE, from) == 0)
        return 0;
    if (!walk->cannot_clone && (errno == EOPNOTSUPP || errno == EXDEV))
        walk->cannot_clone = true;
    if (status->st_blocks * S_BLKSIZE >= status->st_size)
        return copy_range(from, to, 0, status->st_size);
    for (off_t at = 0, end; at < status->st_size && (at = lseek(from, at, SEEK_DATA)) >= 0; at = end)
        if ((end = lseek(from, at, SEEK_HOLE)) < 0 || lseek(to, at, SEEK_SET) < 0 ||
            copy_range(from, to, at, end) < 0)
            return -1;
    return ftruncate(to, status->st_size);
}

/* Returns 0 for what cannot be read. A folder is made empty. */
static int make_copy(const struct visit *visit, const char *name, const struct stat *status,
                     struct error *err)
{
    mode_t permissions = status->st_mode & 0777;
    if (S_ISLNK(status->st_mode)) {
        AUTO_FREE char *target = path_read_link(visit->from, name);
        return !target ? 0 : symlinkat(target, visit->to, name) < 0 ? fail(visit, name, err) : 1;
    }
    if (S_ISDIR(status->st_mode))
        return mkdirat(visit->to, name, permissions | 0700) < 0 ? fail(visit, name, err) : 1;
    AUTO_FD int source = S_ISREG(status->st_mode) ? file_open_beneath(visit->from, name, O_RDONLY, 0) : -1;
    if (source < 0)
        return 0;
    AUTO_FD int copy = file_open_beneath(visit->to, name, O_WRONLY | O_CREAT | O_EXCL, permissions);
    if (copy < 0 || copy_content(visit->walk, source, copy, status) < 0)
        return fail(visit, name, err);
    futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim});
    return 1;
}

static int drop_copy(struct visit *visit, struct stamped *node, struct error *err)
{
    if (node->leaf.mode && (open_copy(visit, err) < 0 || tree_remove(visit->to, node->name, err) < 0))
        return -1;
    char *name = TAKE(node->name);
    stamped_release(node);
    node->name = name;
    return 0;
}

static bool is_hidden(const struct visit *visit, const char *name, const struct stat *status)
{
    const struct globs *hidden = &visit->walk->copier->hidden;
    AUTO_FREE char *path = hidden->count ? project_path(visit, name) : NULL;
    return path && globs_cover(hidden, path, S_ISDIR(status->st_mode));
}

static int visit_entry(struct visit *visit, struct stamped *node, struct error *err)
{
    struct stat status;
    if (fstatat(visit->from, node->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return drop_copy(visit, node, err);
    bool is_folder = S_ISDIR(status.st_mode);
    if (is_folder ? node->leaf.mode != GIT_FILEMODE_TREE : !stamp_matches(node->stamp, &status)) {
        if (drop_copy(visit, node, err) < 0 || open_copy(visit, err) < 0)
            return -1;
        int made = is_hidden(visit, node->name, &status) ? 0 : make_copy(visit, node->name, &status, err);
        if (made <= 0)
            return made;
        node->leaf.mode = is_folder ? GIT_FILEMODE_TREE : GIT_FILEMODE_BLOB;
        node->stamp = is_folder ? (struct stamp){0} : stamp_of(&status, visit->walk->now);
    }
    visit->files += !is_folder;
    visit->bytes += is_folder ? 0 : status.st_size;
    return 0;
}

/* Makes the children those of the original, which has none if it cannot be read. */
static int list_again(struct visit *visit, struct stamped *folder, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (open_copy(visit, err) < 0 || (visit->from >= 0 && dir_list(visit->from, ".", &names, err) < 0))
        return -1;
    for (size_t i = 0; i < folder->count; i++)
        if (!strings_search(&names, folder->children[i].name) &&
            drop_copy(visit, &folder->children[i], err) < 0)
            return -1;
    stamped_match(folder, &names);
    return 0;
}

static void end_visit(struct visit *visit)
{
    visit->walk->copier->files += visit->files;
    visit->walk->copier->bytes += visit->bytes;
    fd_close(&visit->to);
}

static int visit_folder(void *owner, size_t index, bool may_report, struct error *err)
{
    struct walk *walk = owner;
    const char *path = walk->folders[index].path;
    struct stamped *node = walk->folders[index].node;
    struct stat status = {0};
    AUTO_FD int from = file_open_beneath(walk->from, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO(end_visit) struct visit visit = {walk, path, from, -1};
    if ((from < 0 || fstat(from, &status) < 0 || !stamp_matches(node->stamp, &status)) &&
        list_again(&visit, node, err) < 0)
        return -1;
    for (size_t i = 0; i < node->count; i++)
        if (visit_entry(&visit, &node->children[i], err) < 0)
            return -1;
    if (visit.to >= 0 && from >= 0) {
        fchmod(visit.to, (status.st_mode & 0777) | 0700);
        futimens(visit.to, (struct timespec[]){status.st_atim, status.st_mtim});
    }
    node->stamp = stamp_of(&status, walk->now);
    if (may_report && visit.to >= 0)
        task_progress(walk->copier->task, "copying %.*s: %zu files, %s", (int)strcspn(path + 2, "/"),
                      path + 2, (size_t)walk->copier->files, size_label(walk->copier->bytes).text);
    return 0;
}

static void add_folder(struct walk *walk, const char *parent, struct stamped *node)
{
    if (node->leaf.mode == GIT_FILEMODE_TREE)
        *ARRAY_PUSH(walk->folders, walk->count) =
            (struct folder){str_format("%s/%s", parent, node->name), node};
}

static void go_deeper(struct walk *walk, bool goes_on)
{
    AUTO_FREE struct folder *done = TAKE(walk->folders);
    size_t count = walk->count;
    walk->count = 0;
    for (const struct folder *each = done; each != done + count; each++) {
        for (size_t i = 0; goes_on && i < each->node->count; i++)
            add_folder(walk, each->path, &each->node->children[i]);
        free(each->path);
    }
}

int copier_bring(struct copier *copier, int from, int to, const char *path, struct stamped *known,
                 struct error *err)
{
    AUTO_FREE char *above = str_copy_n(path, path_base(path) - path);
    struct walk walk = {copier, from, to, above, clock_unix_ms()};
    struct visit top = {&walk, ".", from, -1};
    str_replace(&known->name, path_base(path));
    int result = visit_entry(&top, known, err);
    end_visit(&top);
    if (result == 0)
        add_folder(&walk, ".", known);
    while (walk.count) {
        result = parallel_run(
            &(struct parallel_work){visit_folder, &walk, walk.count, walk.count / FOLDERS_PER_THREAD}, err);
        go_deeper(&walk, result == 0);
    }
    return result;
}
