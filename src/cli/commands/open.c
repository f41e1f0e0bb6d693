#include "../shared/rules.h"

static const struct flag flags[] = {
    {"for", 0, "DURATION", "how long, up to 24h"},
    {"why", 0, "TEXT", "the reason, for the log"},
    {"read", 0, NULL, "allow only requests that fetch; still ask about the others"},
    {"close", 0, NULL, "close it again now"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    int64_t seconds = 0;
    const char *why = flag_value(arguments, "why");
    if (!duration_flag(arguments, &seconds))
        return EXIT_USAGE;
    if (flag_given(arguments, "close") ? seconds || why : !seconds || !why || !*why)
        return usage_error(arguments, "give both --for and --why, or --close alone");

    const char *name = operand(arguments, 0);
    if (client_call(
            MESSAGE(service_open, operand_session(arguments), {seconds, why, flag_given(arguments, "read")}),
            NULL, NULL, err) < 0)
        return -1;
    if (seconds && flag_given(arguments, "read"))
        say("%s can read every public host that no rule denies, for %s. All that it can read can still leave "
            "in a URL; `weir open %s --close` ends it sooner",
            name, duration_label(seconds).text, name);
    else if (seconds)
        say("%s can reach every public host that no rule denies, for %s; `weir open %s --close` ends it "
            "sooner",
            name, duration_label(seconds).text, name);
    else
        say("%s is back to its rules", name);
    return EXIT_DONE;
}

const struct command cmd_open = {
    .name = "open",
    .group = GROUP_NETWORK,
    .rank = 70,
    .operands = "NAME",
    .summary = "let a session reach every public host, for a time",
    .details = "Denies and request rules still hold, weir still asks about private addresses, and every "
               "connection is logged. When the time is up, the connections that no rule allows are closed.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
