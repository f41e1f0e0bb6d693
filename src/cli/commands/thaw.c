#include "../shared/freezing.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return freezing_run(arguments, &service_thaw, err);
}

const struct command cmd_thaw = {
    .name = "thaw",
    .group = GROUP_SESSIONS,
    .rank = 54,
    .operands = "NAME|--all",
    .summary = "let a frozen session go on",
    .flags = freezing_flags,
    .most_operands = 1,
    .run = run,
};
