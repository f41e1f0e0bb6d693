#include "../shared/launch.h"
#include "../shared/run_options.h"

static const struct flag flags[] = {
    {"name", 'n', "NAME", "name the session, and its branch weir/NAME"},
    {"detach", 'd', NULL, "run in the background, and print the session's name"},
    {"rm", 0, NULL, "discard its work at exit"},
    RUN_FLAGS,
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    strings_copy(&options.command, &arguments->tail);
    options.remove = flag_given(arguments, "rm");
    if (run_options_read(arguments, &options, err) < 0)
        return -1;
    return launch((struct launch_request){.options = &options, flag_value(arguments, "name")},
                  flag_given(arguments, "detach"), err);
}

const struct command cmd_run = {
    .name = "run",
    .group = GROUP_SESSIONS,
    .rank = 10,
    .basic = true,
    .operands = "[--] [COMMAND...]",
    .summary = "start a session",
    .details = "Runs COMMAND (default: [session] command, else $SHELL) in a container, on its own worktree "
               "of this project. On a terminal it opens the dashboard, zoomed on the session, which goes on "
               "when you leave. If its input or output is a pipe or a file, it passes the bytes through, and "
               "the session ends when `weir run` does.\n\n"
               "Exits with the command's status; 125 when weir fails, 126 when the command cannot be run, "
               "127 when it is not found.",
    .flags = flags,
    .tail = TAIL_COMMAND,
    .exits_like_env = true,
    .run = run,
};
