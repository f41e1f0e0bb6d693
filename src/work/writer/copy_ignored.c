/* Copying ignored files into a session: dependency folders, and what [files] copy names. */
#include "task.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "apply.h"
#include "copier.h"
#include "weir/config/ini.h"

enum { MAX_COPIED = 2000, MAX_ADVISED = 8 };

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

int copy_ignored_choose(struct task *task, const struct leavings *leavings, struct error *err)
{
    AUTO_GLOBS struct globs wanted = {0};
    AUTO_STRINGS struct strings all = {0};
    const struct strings *patterns = &all;
    if (task->rules.bare)
        return 0;
    strings_add_all(&all, task->rules.copy.items);
    /* Build output that came with a later sync could seem newer than the agent's own edits. */
    if (!task->state.ready && !task->place.machine)
        strings_add_all(&all, task->rules.caches.items);
    if (leavings->ignored.count && !task->place.machine && load_dependency_folders(&wanted, err) < 0)
        return -1;
    globs_add_all(&wanted, patterns);
    for (size_t i = 0; i < leavings->too_large.count; i++) {
        task_note(task,
                  task->place.machine ? "%s is too large to send"
                                      : "%s is copied in, but changes to it will not land",
                  leavings->too_large.items[i]);
        strings_add(&task->state.copied, leavings->too_large.items[i]);
    }
    for (size_t i = 0; i < leavings->ignored.count; i++) {
        const char *entry = leavings->ignored.items[i];
        bool is_folder = str_ends_with(entry, "/");
        AUTO_FREE char *path = str_copy_n(entry, strlen(entry) - is_folder);
        if (globs_cover(&wanted, path, is_folder))
            strings_add_once(&task->state.copied, path);
        else if (is_folder)
            choose_within(task, entry, patterns);
    }
    if (task->state.copied.count > MAX_COPIED)
        return error_set(err, "[files] copy names more than %d paths; name their folders instead",
                         MAX_COPIED);
    return 0;
}

void copy_ignored_advise(const struct task *task, const struct leavings *leavings)
{
    AUTO_FREE char *marker = path_join(task->place.project_dir, "advised");
    AUTO_GLOBS struct globs likely = {0};
    AUTO_STRINGS struct strings missed = {0};
    globs_add(&likely, bytes_of(".env\n.env.*\n*.env\n.envrc\n.dev.vars\n*.local\n*.local.*\nlocal."
                                "properties\nlocal_settings.py\n"));
    for (size_t i = 0; i < leavings->ignored.count && missed.count < MAX_ADVISED; i++) {
        const char *path = leavings->ignored.items[i];
        if (!str_ends_with(path, "/") && globs_judge(&likely, path, false) == GLOB_MATCHED &&
            !strings_contain(&task->state.copied, path) && !strings_contain(&task->rules.local, path))
            strings_add(&missed, path);
    }
    AUTO_FD int first_time = missed.count ? open(marker, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    AUTO_FREE char *list = strings_join(&missed, ", ");
    if (first_time >= 0)
        task_note(task,
                  "git ignores %s, so sessions start without; `weir run --copy %s`, or [files] copy, brings "
                  "a file in for the agent to read",
                  list, missed.items[0]);
}

struct copying {
    struct copier copier;
    git_oid snapshot; /* for a fork: of its source */
};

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

static int copy_entry(struct copying *copying, int from, int to, const char *path, struct error *err)
{
    AUTO_STAMPED struct stamped nothing = {0};
    return copier_bring(&copying->copier, from, to, path, &nothing, err);
}

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* For a sync. The newer of the two files stays, and nothing that the agent has added goes. */
static int update_entry(struct copying *copying, int from, int to, const char *path, struct error *err)
{
    const char *name = path_base(path);
    struct stat status, present;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (globs_cover(&copying->copier.hidden, path, S_ISDIR(status.st_mode)))
        return tree_remove(to, name, err);
    if (fstatat(to, name, &present, AT_SYMLINK_NOFOLLOW) < 0)
        return copy_entry(copying, from, to, path, err);
    if (S_ISDIR(status.st_mode) || S_ISDIR(present.st_mode)) {
        AUTO_FD int copy = file_open_beneath(to, name, O_RDONLY | O_DIRECTORY, 0);
        AUTO_FD int source = copy < 0 ? -1 : file_open_beneath(from, name, O_RDONLY | O_DIRECTORY, 0);
        return source < 0 ? 0 : each_child(copying, update_entry, source, copy, path, err);
    }
    if (!S_ISREG(status.st_mode) ||
        (nanoseconds(status.st_mtim) == nanoseconds(present.st_mtim) && status.st_size == present.st_size))
        return 0;
    if (nanoseconds(status.st_ctim) < nanoseconds(present.st_ctim)) {
        task_note(copying->copier.task, "%s stays as it is inside, where it has been changed more recently",
                  path);
        return 0;
    }
    return tree_remove(to, name, err) < 0 ? -1 : copy_entry(copying, from, to, path, err);
}

/* The source's agent may be running, which is why everything here goes by descriptors. */
static int fork_entry(struct copying *copying, int from, int to, const char *path, struct error *err)
{
    path = str_after(path, "./") ?: path;
    const char *name = path_base(path);
    AUTO_FD int source = file_open_beneath(from, name, O_RDONLY | O_DIRECTORY, 0);
    AUTO_FD int copy = file_open_beneath(to, name, O_RDONLY | O_DIRECTORY, 0);
    if (str_equal(name, ".git"))
        return 0;
    if (source >= 0 && copy >= 0)
        return each_child(copying, fork_entry, source, copy, path, err);
    return !path_exists(to, name) && !tree_has(copying->copier.task->repo, copying->snapshot, path)
               ? copy_entry(copying, from, to, path, err)
               : 0;
}

int copy_ignored_from(struct task *task, const char *files, git_oid tree, struct error *err)
{
    AUTO_FD int from = dir_open(AT_FDCWD, files, err);
    AUTO_FD int to = from < 0 ? -1 : task_open_files(task, err);
    return to < 0 ? -1
                  : each_child(&(struct copying){{task}, .snapshot = tree}, fork_entry, from, to, ".", err);
}

int copy_ignored(struct task *task, const char *destination, struct error *err)
{
    AUTO_STAMPED struct stamped nothing = {0};
    return copy_ignored_again(task, destination, &nothing, err) < 0 ? -1 : 0;
}

/* `known` is named by its whole path. */
static int copy_again(struct copier *copier, int checkout, int tree, struct stamped *known, struct error *err)
{
    AUTO_FREE char *path = str_copy(known->name), *parent = path_parent(path);
    AUTO_FD int from = file_open_beneath(checkout, parent, O_RDONLY | O_DIRECTORY, 0);
    AUTO_FD int to = from < 0 ? -1 : beneath_make_parent(tree, path, &(struct error){0});
    if (to < 0)
        return 0;
    if (!path_exists(to, path_base(path)))
        stamped_release(known);
    else if (!known->leaf.mode)
        return 0;
    int result = copier_bring(copier, from, to, path, known, err);
    str_replace(&known->name, path);
    return result;
}

int copy_ignored_again(struct task *task, const char *destination, struct stamped *copies, struct error *err)
{
    AUTO_FD int checkout = dir_open(AT_FDCWD, task->place.checkout, err);
    AUTO_FD int tree = checkout < 0 ? -1 : dir_open(AT_FDCWD, destination, err);
    AUTO_STRINGS struct strings paths = {0};
    struct copier copier = {task};
    globs_add_all(&copier.hidden, &task->state.hide);
    strings_copy(&paths, &task->state.copied);
    strings_sort(&paths);
    stamped_match(copies, &paths);
    int result = tree < 0 ? -1 : 0;
    for (size_t i = 0; result == 0 && i < copies->count; i++)
        result = copy_again(&copier, checkout, tree, &copies->children[i], err);
    task->state.size += (int64_t)copier.files;
    globs_release(&copier.hidden);
    return result < 0 ? -1 : copier.has_written;
}

int copy_ignored_refresh(struct task *task, const struct leavings *leavings, struct error *err)
{
    const struct strings *copied = &task->state.copied;
    AUTO_GLOBS struct globs named = {0};
    AUTO_FD int checkout = dir_open(AT_FDCWD, task->place.checkout, err);
    AUTO_FD int tree = checkout < 0 ? -1 : task_open_files(task, err);
    size_t known = copied->count;
    if (tree < 0 || copy_ignored_choose(task, leavings, err) < 0)
        return -1;
    struct copying copying = {{task}};
    globs_add_all(&named, &task->rules.copy);
    globs_add_all(&copying.copier.hidden, &task->state.hide);
    int result = 0;
    for (size_t i = 0; result == 0 && i < copied->count; i++) {
        const char *path = copied->items[i];
        AUTO_FREE char *parent = path_parent(path);
        AUTO_FD int from = file_open_beneath(checkout, parent, O_RDONLY | O_DIRECTORY, 0);
        AUTO_FD int to = from < 0 ? -1 : beneath_make_parent(tree, path, &(struct error){0});
        bool is_folder = to >= 0 && path_is_dir(from, path_base(path));
        /* Dependencies that are there already are the agent's to keep up. */
        if (to >= 0 &&
            (globs_cover(&named, path, is_folder) || globs_cover(&copying.copier.hidden, path, is_folder) ||
             (i >= known && !path_exists(to, path_base(path)))))
            result = update_entry(&copying, from, to, path, err);
    }
    globs_release(&copying.copier.hidden);
    return result < 0 ? -1 : (int)copying.copier.files;
}
