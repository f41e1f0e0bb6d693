/* The COMMANDS section of weir(1), from the table of commands. */
#include <stdio.h>

#include "../shared/command.h"

static void print_roff(const char *text)
{
    for (bool at_start = true; *text; at_start = *text++ == '\n') {
        if (at_start && *text == '\n')
            fputs(".IP", stdout);
        else if (at_start)
            fputs(*text == ' ' ? ".br\n\\&" : "\\&", stdout);
        if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_item(const char *term, const char *description)
{
    fputs(".TP\n.ft B\n", stdout);
    print_roff(term);
    fputs(".ft R\n", stdout);
    print_roff(description);
}

static void print_command(const struct command *command)
{
    AUTO_FREE char *usage = command_usage(command);
    print_item(usage, command->summary);
    if (command->details) {
        puts(".IP");
        print_roff(command->details);
    }
    puts(".RS");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        AUTO_FREE char *letter = flag->letter ? str_format("-%c, ", flag->letter) : str_copy("");
        AUTO_FREE char *term = str_format("%s--%s %s", letter, flag->name, flag->value ? flag->value : "");
        print_item(str_trim(term), flag->help);
    }
    puts(".RE");
}

static int run(const struct arguments *arguments UNUSED, struct error *err UNUSED)
{
    const struct command *before = NULL;
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)) && command->group != GROUP_HIDDEN; i++) {
        if (!before || before->group != command->group)
            printf(".SS %s\n", command_group_title(command->group));
        print_command(command);
        before = command;
    }
    return EXIT_DONE;
}

const struct command cmd_manual = {
    .name = "manual",
    .group = GROUP_HIDDEN,
    .summary = "print every command's description as roff, for the manual page",
    .run = run,
};
