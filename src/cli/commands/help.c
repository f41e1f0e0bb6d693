#include "../command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    if (!operand(arguments, 0)) {
        help_print_overview();
        return EXIT_DONE;
    }
    const struct command *command = command_find(operand(arguments, 0), err);
    if (!command)
        return usage_error(arguments, "%s", err->message);
    help_print_command(command);
    return EXIT_DONE;
}

const struct command cmd_help = {
    .name = "help",
    .group = GROUP_SETUP,
    .rank = 90,
    .operands = "[COMMAND]",
    .summary = "list the commands, or describe one",
    .most_operands = 1,
    .run = run,
};
