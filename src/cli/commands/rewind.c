#include "../shared/outcome.h"

static int run(const struct arguments *arguments, struct error *err)
{
    int64_t n = 0;
    if (!number_parse(operand(arguments, 1), 0, INT64_MAX, &n))
        return usage_error(arguments, "'%s' is not a checkpoint's number", operand(arguments, 1));
    return work_command(MESSAGE(service_rewind, operand_session(arguments), {.checkpoint = n}), NULL, err);
}

const struct command cmd_rewind = {
    .name = "rewind",
    .group = GROUP_WORK,
    .rank = 60,
    .operands = "NAME N",
    .summary = "put a session's files and commits back to checkpoint N",
    .details = "`weir checkpoints NAME` lists the numbers. A new checkpoint is taken first, so you can undo "
               "a rewind. For a trusted session it changes the files of the checkout, your own edits "
               "included, and leaves HEAD alone.",
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
