#include "../shared/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    const struct about about = operand_session(arguments);
    if (call_at_console(-1, MESSAGE_OF(service_check, &about), &reply, err) < 0)
        return -1;
    int status = BODY(&reply, service_check_reply)->status;
    if (status)
        say("the check of '%s' failed with status %d", about.session, status);
    else
        say("the check of '%s' passed", about.session);
    return status;
}

const struct command cmd_check = {
    .name = "check",
    .group = GROUP_WORK,
    .rank = 15,
    .operands = "NAME",
    .summary = "run the project's check, such as its tests, on a session's work",
    .details = "The check is the command that [land] check sets in your configuration. It runs in a "
               "throwaway copy of the session, so the agent can go on meanwhile. Exits with the check's "
               "status. A land does not repeat a check that has passed on the same work.",
    .least_operands = 1,
    .most_operands = 1,
    .exits_like_env = true,
    .run = run,
};
