#include <stdlib.h>

#include "../shared/launch.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const char *checkpoint = flag_value(arguments, "checkpoint");
    char *end = NULL;
    struct fork_request request = {operand_session(arguments), flag_value(arguments, "name"),
                                   checkpoint ? strtoll(checkpoint, &end, 10) : 0, arguments->tail};
    if (end && (*end || request.checkpoint < 1))
        return usage_error(arguments, "'%s' is not a checkpoint's number", checkpoint);
    return launch_session(MESSAGE_OF(service_start_fork, &request), &request.extent,
                          flag_given(arguments, "detach"), err);
}

const struct command cmd_fork = {
    .name = "fork",
    .group = GROUP_SESSIONS,
    .rank = 35,
    .operands = "NAME [-- COMMAND...]",
    .summary = "start a copy of a session, to try another way",
    .details =
        "The copy has the session's files, commits, options, network answers and conversation, but not its "
        "published ports. `weir diff NAME OTHER` compares the two. It runs and exits as `weir run` does.",
    .flags =
        (const struct flag[]){{"checkpoint", 0, "N", "start from the files as they were at checkpoint N"},
                              {"name", 'n', "NEW", "name the copy (default: NAME-fork, with a number)"},
                              {"detach", 'd', NULL, "run in the background, and print the session's name"},
                              {0}},
    .least_operands = 1,
    .most_operands = 1,
    .tail = TAIL_AFTER_DASHES,
    .exits_like_env = true,
    .run = run,
};
