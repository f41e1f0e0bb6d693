/* [session] hooks: giving the agent's git the hooks that the user's has in this project. They run only
 * inside. */
#include "task.h"

#include <stdlib.h>
#include <unistd.h>

#include "private_config.h"
#include "weir/setup.h"

enum { HOOK_MAX_BYTES = 16 << 20 };

/* The project has the same path inside, so a link to one of its files goes on leading to the agent's copy. */
static int bring_hook(const struct task *task, const char *source, int git_dir, const char *target,
                      struct error *err)
{
    AUTO_FREE char *real = realpath(source, NULL);
    const char *below = real ? path_below(real, task->place.checkout) : NULL;
    AUTO_BUFFER struct buffer text = {0}, clean = {0};
    AUTO_STRINGS struct strings taken = {0};
    AUTO(stand_ins_release) struct stand_ins stand_ins = {0};
    if (!real || path_is_dir(AT_FDCWD, real))
        return 0;
    if (below && !path_below(below, ".git"))
        return symlinkat(real, git_dir, target) < 0 ? error_errno(err, "cannot link it") : 0;
    for (size_t i = 0; i < task->rules.secrets.count; i++)
        stand_ins_add(&stand_ins, task->rules.secrets.items[i], "");
    if (file_read(AT_FDCWD, real, HOOK_MAX_BYTES, &text, err) < 0 ||
        setup_clean_file("hook", buffer_bytes(&text), &stand_ins, &clean, &taken, err) < 0)
        return -1;
    return file_replace(git_dir, target, buffer_bytes(&clean), access(real, X_OK) == 0 ? 0755 : 0644,
                        DURABLE_ACROSS_KILL, err);
}

void hooks_bring(struct task *task, int git_dir, struct buffer *config)
{
    const char *in_project = task->state.hooks_path;
    struct error err;
    if (in_project && !path_below(in_project, ".git")) {
        setting_write(config, "core.hooksPath", in_project);
        /* husky makes such a folder, and has git ignore it. */
        AUTO_FREE char *joined = path_join(task->place.checkout, in_project), *whole = path_tidy(joined);
        const char *below = path_below(whole, task->place.checkout);
        if (below && *below && !tree_has(task->repo, task->state.tree, below))
            strings_add_once(&task->state.copied, below);
        return;
    }
    AUTO_FREE char *folder = user_repo_hooks_folder(task->repo);
    AUTO_STRINGS struct strings names = {0};
    dir_make(git_dir, "hooks", 0777, &err);
    dir_list(AT_FDCWD, folder, &names, &err);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *source = path_join(folder, names.items[i]),
                       *target = path_join("hooks", names.items[i]);
        if (!str_ends_with(source, ".sample") && bring_hook(task, source, git_dir, target, &err) < 0)
            task_note(task, "the hook %s will not run inside: %s", names.items[i], err.message);
    }
}
