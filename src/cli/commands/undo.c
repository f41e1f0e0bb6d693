#include "../shared/outcome.h"

static int run(UNUSED const struct arguments *arguments, struct error *err)
{
    return work_command(MESSAGE(service_undo), NULL, err);
}

const struct command cmd_undo = {
    .name = "undo",
    .group = GROUP_WORK,
    .rank = 30,
    .summary = "take back the last land into the checkout",
    .details =
        "Edits that you have made since are kept. The work goes back to its session, or if that has been "
        "removed, onto the branch weir/NAME. It also takes back a land that was interrupted, but not one "
        "with --branch: delete that branch with git.",
    .run = run,
};
