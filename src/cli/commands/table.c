/* The table of subcommands. The build lists them in commands.inc, one for each other file here. */
#include "../shared/command.h"

#include <string.h>

#define COMMAND(name) extern const struct command cmd_##name;
#include "commands.inc"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &cmd_##name,
#include "commands.inc" /* NOLINT(readability-duplicate-include): read again, with another meaning */
#undef COMMAND
};

enum { SUGGESTION_MAX_EDITS = 2 };

static bool comes_before(const struct command *a, const struct command *b)
{
    if (a->group != b->group)
        return a->group < b->group;
    return a->rank != b->rank ? a->rank < b->rank : strcmp(a->name, b->name) < 0;
}

const struct command *command_at(size_t index)
{
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        size_t place = 0;
        for (size_t j = 0; j < ARRAY_LENGTH(commands); j++)
            place += comes_before(commands[j], commands[i]);
        if (place == index)
            return commands[i];
    }
    return NULL;
}

const struct command *command_find(const char *name, struct error *err)
{
    const char *names[ARRAY_LENGTH(commands)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        if (str_equal(commands[i]->name, name))
            return commands[i];
        if (commands[i]->group != GROUP_HIDDEN)
            names[count++] = commands[i]->name;
    }
    const char *nearest = str_nearest(name, names, count);
    if (nearest && str_distance(name, nearest) <= SUGGESTION_MAX_EDITS)
        error_format_set(err, "there is no command '%s'; did you mean `weir %s`?", name, nearest);
    else
        error_format_set(
            err,
            "there is no command '%s'; `weir help` lists them, and `weir run -- PROGRAM` starts a program",
            name);
    return NULL;
}

const char *command_group_title(enum command_group group)
{
    static const char *const titles[] = {
        [GROUP_SESSIONS] = "Sessions", [GROUP_NETWORK] = "Network",   [GROUP_WORK] = "The agent's work",
        [GROUP_PROJECT] = "Project",   [GROUP_EVIDENCE] = "Evidence", [GROUP_SETUP] = "Set-up",
        [GROUP_HIDDEN] = "Internal",
    };
    return titles[group];
}
