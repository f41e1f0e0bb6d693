#include "weir/sys/git.h"

#include <errno.h>
#include <unistd.h>

enum { OUTPUT_MAX_BYTES = 1 << 30, HELD_LOCK_FD = 9 };

static void choose_variables(char *const *changes, struct strings *out)
{
    static char *const foreign[] = {"GIT_DIR",
                                    "GIT_WORK_TREE",
                                    "GIT_INDEX_FILE",
                                    "GIT_COMMON_DIR",
                                    "GIT_OBJECT_DIRECTORY",
                                    "GIT_NAMESPACE",
                                    "GIT_PREFIX",
                                    "GIT_ALTERNATE_OBJECT_DIRECTORIES"};
    strings_add_all(out, environ);
    strings_apply_variables(out, foreign, ARRAY_LENGTH(foreign));
    for (; changes && *changes; changes++)
        strings_apply_variables(out, changes, 1);
}

int git_run(const struct git_run *run, struct buffer *output, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0}, variables = {0};
    strings_add(&argv, "git");
    /* By itself git flushes no loose object or ref, and an empty one after a power cut stops fetch and gc. */
    if (!run->as_configured)
        STRINGS_ADD(&argv, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0",
                    "-c", "core.fsync=all", "-c", "core.fsyncMethod=batch");
    for (char *const *setting = run->settings; setting && *setting; setting++)
        STRINGS_ADD(&argv, "-c", *setting);
    strings_add_all(&argv, (char *const *)run->arguments);
    choose_variables(run->variables, &variables);

    struct fd_move moves[2];
    struct spawn spawn = {.argv = argv.items,
                          .environment = variables.items,
                          .directory = run->directory,
                          .fds = moves,
                          .new_session = run->lock,
                          .outlives_parent = run->lock};
    if (run->input_fd)
        moves[spawn.fd_count++] = (struct fd_move){*run->input_fd, STDIN_FILENO};
    if (run->lock)
        moves[spawn.fd_count++] = (struct fd_move){*run->lock, HELD_LOCK_FD};
    AUTO_OUTPUT struct process_output printed = {0};
    if (process_run(&spawn, run->input, OUTPUT_MAX_BYTES, run->timeout_ms ?: -1, &printed, err) < 0)
        return -1;
    if (printed.status != 0)
        return error_coded(err, ECHILD, "git %s failed: %s", run->arguments[0],
                           printed.errors.length ? str_trim(printed.errors.data) : "it gave no reason");
    if (output)
        buffer_add(output, buffer_text(&printed.out), printed.out.length);
    return 0;
}
