/* A command line, read by getopt_long() according to a command's table of flags. */
#include "command.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPERAND = 1, FIRST_LONG_CODE = 256, SUGGESTION_MAX_EDITS = 3 };

struct grammar {
    struct option *options;
    size_t count;
    struct buffer letters;
};

static void grammar_build(const struct command *command, struct grammar *out)
{
    buffer_add_text(&out->letters, "-:h");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        int code = FIRST_LONG_CODE + (int)out->count;
        *ARRAY_PUSH(out->options, out->count) = (struct option){flag->name, flag->value != NULL, NULL, code};
        if (flag->letter)
            buffer_addf(&out->letters, "%c%s", flag->letter, flag->value ? ":" : "");
    }
    *ARRAY_PUSH(out->options, out->count) = (struct option){"help", no_argument, NULL, 'h'};
    *ARRAY_PUSH(out->options, out->count) = (struct option){0};
}

static void grammar_release(struct grammar *grammar)
{
    free(grammar->options);
    buffer_release(&grammar->letters);
}

static const struct flag *flag_for_code(const struct command *command, int code)
{
    for (int i = 0; command->flags && command->flags[i].name; i++)
        if (code == FIRST_LONG_CODE + i || (code && code == command->flags[i].letter))
            return &command->flags[i];
    return NULL;
}

static int unknown_flag(const struct command *command, const char *word, struct error *err)
{
    AUTO_FREE char *typed = str_copy_n(word, strcspn(word, "="));
    const char *name = typed + strspn(typed, "-");
    for (size_t edits = 0; edits <= SUGGESTION_MAX_EDITS && strlen(name) > edits; edits++)
        for (const struct flag *flag = command->flags; flag && flag->name; flag++)
            if (str_distance(name, flag->name) == edits || str_starts_with(flag->name, name))
                return error_set(err, "there is no option %s; did you mean --%s?", typed, flag->name);
    return error_set(err, "there is no option %s", typed);
}

static int add_flag(struct arguments *out, int code, const char *word, struct error *err)
{
    bool is_problem = code == '?' || code == ':';
    const struct flag *flag = flag_for_code(out->command, is_problem ? optopt : code);
    /* An abbreviation is refused: it would break when a later release adds a similar option. */
    const char *spelled = str_after(word, "--");
    if (!flag || (spelled && strcspn(spelled, "=") != strlen(flag->name)))
        return unknown_flag(out->command, word, err);
    if (is_problem)
        return flag->value ? error_set(err, "--%s needs a value: %s", flag->name, flag->value)
                           : error_set(err, "--%s takes no value", flag->name);

    AUTO_STRINGS struct strings choices = {0};
    if (flag->value && strchr(flag->value, '|'))
        strings_split(&choices, flag->value, "|");
    if (choices.count && !strings_contain(&choices, optarg))
        return error_set(err, "--%s takes %s, not '%s'", flag->name, flag->value, optarg);
    *ARRAY_PUSH(out->flags, out->flag_count) = (struct given_flag){flag, flag->value ? optarg : NULL};
    return 0;
}

static int check_operands(const struct arguments *arguments, struct error *err)
{
    const struct command *command = arguments->command;
    if (arguments->operands.count < command->least_operands)
        return error_set(err, "`weir %s` needs %s", command->name, command->operands);
    if (arguments->operands.count > command->most_operands)
        return error_set(err, "'%s' is one argument too many", operand(arguments, command->most_operands));
    return 0;
}

int arguments_parse(const struct command *command, int argc, char **argv, struct arguments *out,
                    struct error *err)
{
    *out = (struct arguments){.command = command};
    AUTO(grammar_release) struct grammar grammar = {0};
    grammar_build(command, &grammar);
    optind = 0;
    for (;;) {
        const char *word = argv[optind ? optind : 1];
        int code = getopt_long(argc, argv, grammar.letters.data, grammar.options, NULL);
        if (code == -1)
            break;
        if (code == 'h')
            return 1;
        if (code == OPERAND && command->tail == TAIL_COMMAND &&
            out->operands.count == command->most_operands) {
            optind--;
            break;
        }
        if (code == OPERAND)
            strings_add(&out->operands, optarg);
        else if (add_flag(out, code, word, err) < 0)
            return -1;
    }
    strings_add_all(command->tail == TAIL_NONE ? &out->operands : &out->tail, argv + optind);
    return check_operands(out, err);
}

void arguments_release(struct arguments *arguments)
{
    strings_release(&arguments->operands);
    strings_release(&arguments->tail);
    free(arguments->flags);
}

static const struct given_flag *last_given(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->flag_count; i-- > 0;)
        if (str_equal(arguments->flags[i].flag->name, name))
            return &arguments->flags[i];
    return NULL;
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    return last_given(arguments, name) != NULL;
}

const char *flag_value(const struct arguments *arguments, const char *name)
{
    const struct given_flag *given = last_given(arguments, name);
    return given ? given->value : NULL;
}

void flag_values(const struct arguments *arguments, const char *name, struct strings *out)
{
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (str_equal(arguments->flags[i].flag->name, name))
            strings_add(out, arguments->flags[i].value);
}

const char *operand(const struct arguments *arguments, size_t index)
{
    return index < arguments->operands.count ? arguments->operands.items[index] : NULL;
}

char *command_usage(const struct command *command)
{
    return str_format("weir %s%s%s%s", command->name, command->flags ? " [OPTIONS]" : "",
                      command->operands && *command->operands ? " " : "",
                      command->operands ? command->operands : "");
}

int usage_error(const struct arguments *arguments, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    AUTO_FREE char *problem = str_vformat(format, list);
    va_end(list);
    AUTO_FREE char *usage = command_usage(arguments->command);
    say("%s", problem);
    say("usage: %s (see `weir help %s`)", usage, arguments->command->name);
    return arguments->command->exits_like_env ? EXIT_WEIR_FAILED : EXIT_USAGE;
}

char *text_argument(const struct arguments *arguments, size_t first, size_t limit, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    bool piped = arguments->operands.count == first + 1 && str_equal(operand(arguments, first), "-");
    if (piped && fd_read_all(STDIN_FILENO, limit, &text, err) < 0) {
        error_format_wrap(err, "reading a text of at most %s", size_label(limit).text);
        return NULL;
    }
    for (size_t i = first; !piped && i < arguments->operands.count; i++)
        buffer_addf(&text, "%s%s", i > first ? " " : "", operand(arguments, i));
    if (strlen(buffer_text(&text)) != text.length || !text.length || !*str_trim(text.data)) {
        error_format_set(err, "the text is empty, or is no text");
        return NULL;
    }
    return str_copy(str_trim(text.data));
}
