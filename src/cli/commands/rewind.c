#include "../outcome.h"

static int run(const struct arguments *arguments, struct error *err)
{
    int64_t n = 0;
    if (!number_parse(operand(arguments, 1), 0, INT64_MAX, &n))
        return usage_error(arguments, "'%s' is not a checkpoint's number", operand(arguments, 1));
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    struct console console;
    struct work_listener listener = console_for_work(&console);
    AUTO_WORK_OUTCOME struct work_outcome outcome = {0};
    return outcome_report(&console, work_rewind(&record, n, &listener, &outcome, err), &outcome);
}

const struct command cmd_rewind = {
    .name = "rewind",
    .group = GROUP_WORK,
    .rank = 60,
    .operands = "NAME N",
    .summary = "put a session's files and commits back as at checkpoint N",
    .details =
        "A checkpoint is taken first, so a rewind can be rewound. For a trusted session it changes the "
        "files of the checkout, your own edits included, and leaves HEAD alone.",
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
