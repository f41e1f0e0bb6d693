#include "../shared/rules.h"

static const struct flag flags[] = {
    {"for", 0, "once|session|project|always", "how long it lasts (default: session)"},
    {"session", 's', "NAME", "the session that a RULE is for"},
    {"read", 0, NULL, "allow only requests that fetch; still ask about the others"},
    {"wildcard", 0, NULL, "with an ID: the host's whole domain, such as *.example.com"},
    {"preset", 0, NULL, "with an ID: the whole preset that the host belongs to"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    return rule_command_run(arguments, VERDICT_ALLOW, err);
}

const struct command cmd_allow = {
    .name = "allow",
    .group = GROUP_NETWORK,
    .rank = 20,
    .basic = true,
    .operands = "ID|RULE",
    .summary = "answer a question with yes, or allow a host",
    .details = "An ID is the number of a question in `weir pending`. A RULE is example.com (ports 80 and "
               "443), example.com:5432, example.com:*, *.example.com, an address or a network. --for project "
               "writes a line to .weir.ini, and --for always to your own config.ini.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
