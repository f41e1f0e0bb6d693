/* Help, written from the table of commands. */
#include "../shared/command.h"

#include <stdio.h>
#include <string.h>

enum { LINE_WIDTH = 79, FLAG_COLUMN = 28 };

/* Goes on from `column`, and indents the later lines to it. A line of `text` that starts with a space is
 * an example, and stays as it is. */
static void print_wrapped(const char *text, int column)
{
    int at = column;
    while (*text) {
        bool is_example = at == column && *text == ' ';
        text += is_example ? 0 : strspn(text, " ");
        int length = (int)strcspn(text, is_example ? "\n" : " \n");
        if (at > column && length && at + 1 + length > LINE_WIDTH)
            at = printf("\n%*s", column, "") - 1;
        at += printf("%s%.*s", at > column && length ? " " : "", length, text);
        text += length;
        if (*text == '\n') {
            at = printf("\n%*s", column, "") - 1;
            text++;
        }
    }
    putchar('\n');
}

static void help_print_overview(bool all)
{
    puts("weir runs a coding agent in a container, on its own git worktree, and asks you\n"
         "before each new connection. `weir run -- claude` starts one; `weir` shows all.");
    const struct command *before = NULL;
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)) && command->group != GROUP_HIDDEN; i++) {
        if (all && (!before || before->group != command->group))
            print_toned(TONE_STRONG, "\n%s\n", command_group_title(command->group));
        else if (!before)
            putchar('\n');
        if (all || command->basic)
            print_wrapped(command->summary, printf("  %-12s ", command->name));
        before = command;
    }
    puts(all ? "\n`weir help COMMAND` shows a command's options. `weir --version` shows the release."
             : "\n`weir help --all` lists every command, and `weir help COMMAND` its options.");
}

static void print_flag(const struct flag *flag)
{
    int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
    column += printf("--%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
    if (column + 2 > FLAG_COLUMN)
        printf("\n%*s", FLAG_COLUMN, "");
    else
        printf("%*s", FLAG_COLUMN - column, "");
    print_wrapped(flag->help, FLAG_COLUMN);
}

void help_print_command(const struct command *command)
{
    AUTO_FREE char *usage = command_usage(command);
    print_toned(TONE_STRONG, "%s\n", usage);
    print_wrapped(command->summary, printf("  "));
    if (command->details) {
        putchar('\n');
        print_wrapped(command->details, 0);
    }
    if (command->flags)
        putchar('\n');
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_flag(flag);
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (!operand(arguments, 0)) {
        help_print_overview(flag_given(arguments, "all"));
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
    .flags = (const struct flag[]){{"all", 'a', NULL, "list every command"}, {0}},
    .most_operands = 1,
    .run = run,
};
