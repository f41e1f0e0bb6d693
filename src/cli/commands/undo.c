#include "../shared/outcome.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return work_command(MESSAGE(service_undo, .branch = flag_value(arguments, "branch")), NULL, err);
}

const struct command cmd_undo = {
    .name = "undo",
    .group = GROUP_WORK,
    .rank = 30,
    .summary = "take back the last `weir land`",
    .details =
        "Edits that you have made since are kept. The work goes back to its session, or if that has been "
        "removed, onto the branch weir/NAME. It also takes back a land that was interrupted.",
    .flags =
        (const struct flag[]){{"branch", 0, "BRANCH",
                               "take back the last land on this branch instead, unless it has been pushed"},
                              {0}},
    .run = run,
};
