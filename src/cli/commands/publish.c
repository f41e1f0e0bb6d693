#include "../shared/forward.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return forward_command(arguments, GATEWAY_PUBLISHED, err);
}

static const struct flag flags[] = {
    {"remove", 0, NULL, "stop publishing the port, and close its connections"},
    {0},
};

const struct command cmd_publish = {
    .name = "publish",
    .group = GROUP_NETWORK,
    .rank = 80,
    .operands = "NAME [HOSTPORT:]PORT",
    .summary = "make a session's port reachable on this machine's localhost",
    .details =
        "Prints where the port can be reached. When HOSTPORT is taken, a free one is used. The port stays "
        "published when the session is resumed.",
    .flags = flags,
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
