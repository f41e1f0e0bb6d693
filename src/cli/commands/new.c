#include "../shared/launch.h"
#include "../shared/run_options.h"

static const struct flag flags[] = {
    {"name", 'n', "NAME", "name the session (default: from the task)"},
    {"command", 0, "LINE", "the agent with its flags, such as 'claude --model opus'"},
    RUN_FLAGS,
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    const char *command = flag_value(arguments, "command");
    if (!(options.task = text_argument(arguments, 0, TASK_MAX_BYTES, err)) ||
        run_options_read(arguments, &options, err) < 0)
        return -1;
    if (command)
        strings_from_command_line(&options.command, command);
    int status =
        launch((struct launch_request){.options = &options, flag_value(arguments, "name")}, true, err);
    return status > 0 ? EXIT_REFUSED : status;
}

const struct command cmd_new = {
    .name = "new",
    .group = GROUP_SESSIONS,
    .rank = 15,
    .basic = true,
    .operands = "TASK...|-",
    .summary = "start an agent on a task, in the background",
    .details = "Prints the session's name. The agent comes from --agent, else from [session] agent or "
               "[session] command in your configuration, else it is the one that you used last. A task of - "
               "is read from standard input. The session stays listed until you have seen how it ended.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
