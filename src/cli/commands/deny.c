#include "../shared/rules.h"

static const struct flag flags[] = {
    {"for", 0, "once|session|project|always", "how long it lasts (default: session)"},
    {"session", 's', "NAME", "the session that a RULE is for"},
    {"wildcard", 0, NULL, "with an ID: the host's whole domain, such as *.example.com"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    return rule_command_run(arguments, VERDICT_DENY, err);
}

const struct command cmd_deny = {
    .name = "deny",
    .group = GROUP_NETWORK,
    .rank = 30,
    .basic = true,
    .operands = "ID|RULE",
    .summary = "answer a question with no, or deny a host",
    .details = "An ID is the number of a question in `weir pending`. A RULE is written as for `weir allow`. "
               "A deny beats every allow, and without a port it covers every port. Connections that it "
               "forbids are closed at once.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
