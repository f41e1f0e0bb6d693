#include "../outcome.h"

static int run(UNUSED const struct arguments *arguments, struct error *err)
{
    AUTO_PROJECT struct project project = {0};
    if (project_find(NULL, &project, err) < 0)
        return -1;
    struct console console;
    struct work_listener listener = console_for_work(&console);
    AUTO_WORK_OUTCOME struct work_outcome outcome = {0};
    return outcome_report(&console, work_undo(project.root, &listener, &outcome, err), &outcome);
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
