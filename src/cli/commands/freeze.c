#include "../shared/freezing.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return freezing_run(arguments, &service_freeze, err);
}

const struct command cmd_freeze = {
    .name = "freeze",
    .group = GROUP_SESSIONS,
    .rank = 52,
    .operands = "NAME|--all",
    .summary = "cut a session's network and pause its processes",
    .details = "Nothing is lost: `weir thaw` lets it go on, and `weir stop` ends it without letting it run "
               "again. In a trusted session, weir pauses the processes but cannot cut the network.",
    .flags = freezing_flags,
    .most_operands = 1,
    .run = run,
};
