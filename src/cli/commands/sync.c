#include "../shared/outcome.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return work_command(
        MESSAGE(service_sync, operand_session(arguments), {.markers = flag_given(arguments, "markers")}),
        NULL, err);
}

const struct command cmd_sync = {
    .name = "sync",
    .group = GROUP_WORK,
    .rank = 40,
    .basic = true,
    .operands = "NAME",
    .summary = "bring your newer commits and edits into a session",
    .details =
        "The agent's commits move on top of yours. The session is paused meanwhile, and a checkpoint is "
        "taken first. A conflict changes nothing.",
    .flags =
        (const struct flag[]){{"markers", 0, NULL, "leave conflicts as markers, for the agent to resolve"},
                              {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
