/* The logic of all three shells' completions. */
#include <string.h>

#include "../shared/command.h"

static void offer(const char *typed, const char *word, const char *description)
{
    if (str_starts_with(word, typed))
        print_toned(TONE_PLAIN, "%s\t%s\n", word, description);
}

static void offer_commands(const char *typed)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)) && command->group != GROUP_HIDDEN; i++)
        offer(typed, command->name, command->summary);
}

static void ignore(UNUSED void *owner, UNUSED const struct message *report)
{
}

static void offer_sessions(const char *typed)
{
    static const struct interim silence = {&service_reports, ignore};
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_list, .quick = true), &silence, &reply, &(struct error){0}) < 0)
        return;
    const struct session_list *list = reply.content;
    for (size_t i = 0; i < list->count; i++)
        offer(typed, list->items[i].name, session_state_name(list->items[i].state));
}

enum name_kind { PROFILES, GATES, MACHINES };

static void offer_names(const char *typed, enum name_kind kind)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_names), NULL, &reply, &(struct error){0}) < 0)
        return;
    const struct known_names *known = reply.content;
    const struct strings *names = kind == GATES      ? &known->gates
                                  : kind == MACHINES ? &known->machines
                                                     : &known->profiles;
    for (size_t i = 0; i < names->count; i++)
        offer(typed, names->items[i], "");
}

/* The fixed words in a synopsis such as "[pull REF | prune]": placeholders are in upper case. */
static void offer_fixed_words(const char *typed, const char *synopsis)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, synopsis, "[]| ");
    for (size_t i = 0; i < words.count; i++)
        if (*words.items[i] >= 'a' && *words.items[i] <= 'z')
            offer(typed, words.items[i], "");
}

static void offer_flags(const char *typed, const struct command *command)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        AUTO_FREE char *word = str_format("--%s", flag->name);
        offer(typed, word, flag->help);
    }
}

static const struct flag *flag_awaiting_value(const struct command *command, const char *word)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->value && (str_equal(str_after(word, "--"), flag->name) ||
                            (flag->letter && word[0] == '-' && word[1] == flag->letter && !word[2])))
            return flag;
    return NULL;
}

static void offer_operands(const char *typed, const struct command *command, size_t position)
{
    const char *synopsis = command->operands ? command->operands : "";
    bool has_verb = *synopsis >= 'a' && *synopsis <= 'z';
    if (str_equal(command->name, "help"))
        offer_commands(typed);
    else if (str_equal(synopsis, "AGENT"))
        offer_names(typed, PROFILES);
    else if (position == has_verb && strstr(synopsis, "NAME"))
        offer_sessions(typed);
    else if (position == 0)
        offer_fixed_words(typed, synopsis);
}

static void offer_values(const char *typed, const struct flag *flag)
{
    if (str_equal(flag->name, "session"))
        offer_sessions(typed);
    else if (str_equal(flag->name, "agent"))
        offer_names(typed, PROFILES);
    else if (str_equal(flag->name, "gate"))
        offer_names(typed, GATES);
    else if (str_equal(flag->name, "on"))
        offer_names(typed, MACHINES);
    else
        offer_fixed_words(typed, flag->value);
}

static void offer_arguments(const struct command *command, const struct strings *words)
{
    const char *typed = words->items[words->count - 1];
    const struct flag *awaiting = NULL;
    size_t position = 0;
    for (size_t i = 1; i + 1 < words->count; i++) {
        const char *word = words->items[i];
        /* bash makes three words of --flag=value. */
        if (awaiting && str_equal(word, "="))
            continue;
        position += !awaiting && *word != '-';
        if (str_equal(word, "--") || position > command->most_operands)
            return;
        awaiting = awaiting ? NULL : flag_awaiting_value(command, word);
    }
    if (awaiting)
        offer_values(str_equal(typed, "=") ? "" : typed, awaiting);
    else if (*typed == '-')
        offer_flags(typed, command);
    else if (position < command->most_operands)
        offer_operands(typed, command, position);
}

static int run(const struct arguments *arguments, struct error *err)
{
    const struct strings *words = &arguments->tail;
    if (words->count < 2) {
        offer_commands(words->count ? words->items[0] : "");
        return EXIT_DONE;
    }
    const struct command *command = command_find(words->items[0], err);
    if (command)
        offer_arguments(command, words);
    return EXIT_DONE;
}

const struct command cmd_complete = {
    .name = "complete",
    .group = GROUP_HIDDEN,
    .operands = "-- WORD...",
    .summary = "print what the last word could become: a word, a tab and a description on each line",
    .tail = TAIL_AFTER_DASHES,
    .run = run,
};
