#include "../shared/forward.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return forward_command(arguments, GATEWAY_HOST_PORT, err);
}

static const struct flag flags[] = {
    {"remove", 0, NULL, "take the port away again, and close its connections"},
    {0},
};

const struct command cmd_host_port = {
    .name = "host-port",
    .group = GROUP_NETWORK,
    .rank = 81,
    .operands = "NAME [HOSTPORT:]PORT",
    .summary = "let a session reach a port on this machine's localhost",
    .details =
        "Inside, localhost:PORT then leads to the host's localhost:HOSTPORT, with no question. The agent can "
        "do all that the service there lets a local client do.",
    .flags = flags,
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
