/* Copying ignored files into a session: dependency folders, and what [files] copy names. */
#include "task.h"

#include <errno.h>
#include <glob.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "apply.h"
#include "weir/config/ini.h"

enum { MAX_BROUGHT = 2000, CLOCK_SLACK_SECONDS = 1, COPY_STEP_BYTES = 64 << 20 };

static int load_dependency_folders(struct globs *out, struct error *err)
{
    AUTO_FREE char *path = data_path("config/dependencies.ini");
    AUTO_INI struct ini ini = {0};
    AUTO_STRINGS struct strings patterns = {0};
    if (ini_load(path, &ini, err) < 0)
        return -1;
    for (size_t i = 0; i < ini.count; i++)
        ini_split(ini.entries[i].value, &patterns);
    globs_add_all(out, &patterns);
    return 0;
}

/* An ignored folder is not searched, but a pattern may name a path in it. */
static void choose_within(struct task *task, const char *folder, const struct strings *patterns)
{
    AUTO_BUFFER struct buffer root = {0};
    for (const char *at = task->place.checkout; *at; at++)
        buffer_addf(&root, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i] + (patterns->items[i][0] == '/');
        AUTO_FREE char *full = path_join(buffer_text(&root), pattern);
        glob_t found;
        if (!strchr(pattern, '/') || strstr(pattern, "..") || glob(full, GLOB_PERIOD, NULL, &found) != 0)
            continue;
        for (size_t each = 0; each < found.gl_pathc; each++) {
            char *path = found.gl_pathv[each];
            if (str_ends_with(path, "/"))
                path[strlen(path) - 1] = '\0';
            const char *below = path_below(path, task->place.checkout);
            if (below && str_starts_with(below, folder) && entry_name_is_safe(path_base(below)))
                strings_add_once(&task->state.copied, below);
        }
        globfree(&found);
    }
}

int copy_ignored_choose(struct task *task, const struct strings *left_out, struct error *err)
{
    AUTO_GLOBS struct globs wanted = {0};
    AUTO_STRINGS struct strings patterns = {0};
    strings_add_all(&patterns, task->opening.copy.items);
    if (left_out->count && load_dependency_folders(&wanted, err) < 0)
        return -1;
    globs_add_all(&wanted, &patterns);
    for (size_t i = 0; i < left_out->count; i++) {
        const char *entry = left_out->items[i];
        bool too_large = entry[0] == '/';
        bool is_folder = str_ends_with(entry, "/");
        AUTO_FREE char *path = str_copy_n(entry + too_large, strlen(entry) - too_large - is_folder);
        if (too_large)
            task_note(task, "%s is copied in, but changes to it will not land", path);
        if (too_large || globs_cover(&wanted, path, is_folder))
            strings_add(&task->state.copied, path);
        else if (is_folder)
            choose_within(task, entry, &patterns);
    }
    if (task->state.copied.count > MAX_BROUGHT)
        return error_set(err, "[files] copy names more than %d paths; name their folders instead",
                         MAX_BROUGHT);
    return 0;
}

struct copying {
    struct task *task;
    struct globs hidden;
    size_t files;
    uint64_t bytes;
    time_t trusted_before;
};

static int copy_content(int from, int to)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    ssize_t sent;
    while ((sent = sendfile(to, from, NULL, COPY_STEP_BYTES)) > 0)
        continue;
    return sent < 0 ? -1 : 0;
}

typedef int entry_action(struct copying *copying, int from, int to, const char *path, struct error *err);

static int each_child(struct copying *copying, entry_action *act, int from, int to, const char *path,
                      struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (dir_list(from, ".", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (act(copying, from, to, child, err) < 0)
            return -1;
    }
    return 0;
}

/* `from` and `to` are the folders that hold it. Times are kept, since package managers compare them. */
static int copy_entry(struct copying *copying, int from, int to, const char *path, struct error *err)
{
    const char *name = path_base(path);
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        globs_cover(&copying->hidden, path, S_ISDIR(status.st_mode)))
        return 0;
    if (S_ISLNK(status.st_mode)) {
        AUTO_FREE char *target = path_read_link(from, name);
        return target && symlinkat(target, to, name) < 0 ? error_errno(err, "cannot copy %s", path) : 0;
    }
    bool is_folder = S_ISDIR(status.st_mode);
    AUTO_FD int source =
        is_folder || S_ISREG(status.st_mode) ? file_open_beneath(from, name, O_RDONLY, 0) : -1;
    if (source < 0)
        return 0;
    mode_t permissions = status.st_mode & 0777;
    if (is_folder && mkdirat(to, name, permissions | 0700) < 0)
        return error_errno(err, "cannot copy %s", path);
    AUTO_FD int copy = file_open_beneath(
        to, name, is_folder ? O_RDONLY | O_DIRECTORY : O_WRONLY | O_CREAT | O_EXCL, permissions);
    if (copy < 0 || (!is_folder && copy_content(source, copy) < 0))
        return error_errno(err, "cannot copy %s", path);
    if (is_folder && each_child(copying, copy_entry, source, copy, path, err) < 0)
        return -1;
    futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    copying->files += !is_folder;
    copying->bytes += is_folder ? 0 : status.st_size;
    task_progress(copying->task, "copying %.*s: %zu files, %s", (int)strcspn(path, "/"), path, copying->files,
                  size_label(copying->bytes).text);
    return 0;
}

/* Goes by the original's time of change, which no program can set. */
static int refresh_entry(struct copying *copying, int from, int to, const char *path, struct error *err)
{
    const char *name = path_base(path);
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_ctime >= copying->trusted_before)
        return tree_remove(to, name, err) < 0 ? -1 : copy_entry(copying, from, to, path, err);
    copying->files++;
    AUTO_FD int copy = S_ISDIR(status.st_mode) ? file_open_beneath(to, name, O_RDONLY | O_DIRECTORY, 0) : -1;
    AUTO_FD int source = copy < 0 ? -1 : file_open_beneath(from, name, O_RDONLY | O_DIRECTORY, 0);
    return source < 0 ? 0 : each_child(copying, refresh_entry, source, copy, path, err);
}

int copy_ignored(struct task *task, const char *destination, struct error *err)
{
    return copy_ignored_again(task, destination, 0, err);
}

int copy_ignored_again(struct task *task, const char *destination, int64_t copied_ms, struct error *err)
{
    const struct strings *copied = &task->state.copied;
    AUTO_FD int checkout = dir_open(AT_FDCWD, task->place.checkout, err);
    AUTO_FD int tree = checkout < 0 ? -1 : dir_open(AT_FDCWD, destination, err);
    struct copying copying = {task, .trusted_before = copied_ms / 1000 - CLOCK_SLACK_SECONDS};
    globs_add_all(&copying.hidden, &task->state.hide);
    int result = tree < 0 ? -1 : 0;
    for (size_t i = 0; result == 0 && i < copied->count; i++) {
        const char *path = copied->items[i];
        AUTO_FREE char *parent = path_parent(path);
        AUTO_FD int from = file_open_beneath(checkout, parent, O_RDONLY | O_DIRECTORY, 0);
        struct error in_the_way;
        AUTO_FD int to = from < 0 ? -1 : beneath_make_parent(tree, path, &in_the_way);
        if (to >= 0 && !path_exists(to, path_base(path)))
            result = copy_entry(&copying, from, to, path, err);
        else if (to >= 0 && copied_ms)
            result = refresh_entry(&copying, from, to, path, err);
    }
    task->state.size += (int64_t)copying.files;
    globs_release(&copying.hidden);
    return result;
}
