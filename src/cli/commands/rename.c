#include "../shared/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    return client_call(MESSAGE(service_rename, operand_session(arguments), operand(arguments, 1)), NULL, NULL,
                       err);
}

const struct command cmd_rename = {
    .name = "rename",
    .group = GROUP_SESSIONS,
    .rank = 70,
    .operands = "NAME NEW_NAME",
    .summary = "give a session, and its branch, another name",
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
