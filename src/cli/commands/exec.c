#include <stdlib.h>

#include "../shared/launch.h"
#include "../shared/relay.h"

static const struct flag flags[] = {
    {"detach", 'd', NULL, "start it and return; its output is dropped"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments->tail.count == 0)
        return usage_error(arguments, "name a command to run, as in `weir exec %s -- bash`",
                           operand(arguments, 0));
    struct session_exec request = {operand_session(arguments),
                                   {arguments->tail, .detached = flag_given(arguments, "detach")}};
    if (!request.exec.detached)
        return launch_inside(&request, err);
    return client_call(MESSAGE_OF(service_exec, &request), NULL, NULL, err) < 0 ? relay_failure_status(err)
                                                                                : EXIT_DONE;
}

const struct command cmd_exec = {
    .name = "exec",
    .group = GROUP_SESSIONS,
    .rank = 40,
    .operands = "NAME -- COMMAND...",
    .summary = "run another command in a running session",
    .details =
        "The command has the session's files, network and restrictions. Exits with the command's status.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .tail = TAIL_COMMAND,
    .run = run,
};
