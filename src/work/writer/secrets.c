/* Keeping gates' secrets out of a session's files. What is committed is not searched: it is in the history,
 * which the agent can read in any case. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "../globs.h"
#include "task.h"
#include "weir/parse/mask.h"
#include "weir/setup.h"

enum { SEARCHED_MAX_BYTES = 1 << 20, LOCAL_MAX_FILES = 2000 };

static int read_checkout_file(const struct task *task, const char *path, struct buffer *out,
                              struct error *err)
{
    AUTO_FD int checkout = dir_open(AT_FDCWD, task->place.checkout, err);
    AUTO_FD int file = checkout < 0 ? -1 : file_open_beneath(checkout, path, O_RDONLY, 0);
    return file < 0 ? error_errno(err, "cannot open it") : fd_read_all(file, SEARCHED_MAX_BYTES, out, err);
}

static bool hide_if_secret(struct task *task, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    bool found = false;
    read_checkout_file(task, path, &text, &(struct error){0});
    for (size_t i = 0; i < task->rules.secrets.count; i++) {
        const char *secret = task->rules.secrets.items[i];
        found |= strlen(secret) >= MASK_SECRET_MIN_BYTES &&
                 memmem(buffer_text(&text), text.length, secret, strlen(secret));
    }
    AUTO_FREE char *pattern = found ? glob_of_path(path) : NULL;
    if (!found || strings_contain(&task->state.guarded, pattern))
        return false;
    strings_add(&task->state.guarded, pattern);
    strings_add(&task->state.hide, pattern);
    task_note(task, "%s holds a gate's secret, so it stays outside", path);
    return true;
}

bool secrets_hide_files(struct task *task, git_oid snapshot, const struct leavings *leavings)
{
    struct error ignored;
    AUTO_DELTAS struct deltas uncommitted = {0};
    AUTO_GLOBS struct globs copied = {0};
    git_oid committed = NO_OID;
    bool found = false;
    if (!task->rules.secrets.count)
        return false;
    commit_tree_id(task->repo, user_repo_head(task->repo), &committed, &ignored);
    deltas_between(task->repo, committed, snapshot, &uncommitted, &ignored);
    for (size_t i = 0; i < uncommitted.count; i++)
        found |= leaf_is_file(uncommitted.items[i].to) && hide_if_secret(task, uncommitted.items[i].path);
    globs_add_all(&copied, &task->rules.copy);
    for (size_t i = 0; i < leavings->ignored.count; i++) {
        const char *path = leavings->ignored.items[i];
        found |= !str_ends_with(path, "/") && globs_cover(&copied, path, false) && hide_if_secret(task, path);
    }
    return found;
}

static bool is_ignored(const struct leavings *leavings, const char *path)
{
    for (size_t i = 0; i < leavings->ignored.count; i++) {
        const char *entry = leavings->ignored.items[i];
        if (str_ends_with(entry, "/") ? str_starts_with(path, entry) : str_equal(path, entry))
            return true;
    }
    return false;
}

static int bring_local_file(struct task *task, const char *path, const struct stand_ins *stand_ins,
                            struct error *err)
{
    AUTO_BUFFER struct buffer text = {0}, clean = {0};
    AUTO_STRINGS struct strings taken = {0};
    AUTO_FREE char *original = path_join(task->place.checkout, path);
    AUTO_FD int files = task_open_files(task, err);
    if (files < 0 || read_checkout_file(task, path, &text, err) < 0 ||
        setup_clean_file(path, buffer_bytes(&text), stand_ins, &clean, &taken, err) < 0 ||
        setup_write_file(files, path, buffer_bytes(&clean), access(original, X_OK) == 0 ? 0700 : 0600, err) <
            0)
        return -1;
    AUTO_FREE char *list = strings_join(&taken, ", ");
    if (taken.count)
        task_note(task, "%s comes in without its secrets: %.300s", path, list);
    return 0;
}

/* Of a folder, each file that git ignores. */
static void list_local_files(const struct task *task, const char *path, struct strings *out)
{
    AUTO_FD int checkout = dir_open(AT_FDCWD, task->place.checkout, &(struct error){0});
    AUTO_FD int folder = file_open_beneath(checkout, path, O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRINGS struct strings names = {0};
    if (folder < 0 || dir_list(folder, ".", &names, &(struct error){0}) < 0)
        strings_add(out, path);
    for (size_t i = 0; i < names.count && out->count < LOCAL_MAX_FILES; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!str_equal(names.items[i], "node_modules") && names.items[i][0] != '.')
            list_local_files(task, child, out);
    }
}

void secrets_bring_local_files(struct task *task, const struct leavings *leavings)
{
    AUTO(stand_ins_release) struct stand_ins stand_ins = {0};
    AUTO_GLOBS struct globs hidden = {0};
    struct error err;
    globs_add_all(&hidden, &task->rules.hide);
    for (size_t i = 0; i < task->rules.secrets.count; i++)
        stand_ins_add(&stand_ins, task->rules.secrets.items[i], "");
    AUTO_STRINGS struct strings files = {0};
    for (size_t i = 0; i < task->rules.local.count && leavings->ignored.count; i++)
        list_local_files(task, task->rules.local.items[i], &files);
    if (files.count >= LOCAL_MAX_FILES)
        task_note(task, "only %d of the agent's ignored files come in; [files] copy takes more",
                  LOCAL_MAX_FILES);
    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i];
        if (is_ignored(leavings, path) && !globs_cover(&hidden, path, false) &&
            bring_local_file(task, path, &stand_ins, &err) < 0 && err.code != ENOENT && err.code != EEXIST)
            task_note(task, "%s stays outside: %s", path, err.message);
    }
}
