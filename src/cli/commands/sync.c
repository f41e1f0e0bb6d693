#include "../outcome.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    struct console console;
    struct work_listener listener = console_for_work(&console);
    AUTO_WORK_OUTCOME struct work_outcome outcome = {0};
    int result = work_sync(&record, flag_given(arguments, "markers"), &listener, &outcome, err);
    return outcome_report(&console, result, &outcome);
}

const struct command cmd_sync = {
    .name = "sync",
    .group = GROUP_WORK,
    .rank = 40,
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
