#include "../command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    return client_rename(&record, operand(arguments, 1), err);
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
