#include "weir/agent.h"

#include <ctype.h>
#include <string.h>
#include <wordexp.h>

#include "weir/sys.h"

enum { CONVERSATION_ID_MAX_BYTES = 128 };

static bool is_shell_line(const struct strings *command)
{
    return command->count == 3 && str_ends_with(command->items[0], "sh") &&
           str_equal(command->items[1], "-c");
}

void profile_command_words(const struct strings *command, struct strings *words)
{
    if (!is_shell_line(command)) {
        strings_add_all(words, command->items);
        return;
    }
    /* Nothing of this machine's may be expanded into it, so `$` is first made plain text. */
    AUTO_FREE char *line = str_copy(command->items[2]);
    bool expands = strpbrk(line, "$`");
    for (char *at = line; (at = strpbrk(at, "$`"));)
        *at = '_';
    wordexp_t split;
    if (wordexp(line, &split, WRDE_NOCMD) != 0) {
        strings_add_all(words, command->items);
        return;
    }
    size_t first = 0;
    while (first + 1 < split.we_wordc &&
           (str_equal(split.we_wordv[first], "exec") || strchr(split.we_wordv[first], '=')))
        first++;
    for (size_t i = first; i < split.we_wordc && (i == first || !expands); i++)
        strings_add(words, split.we_wordv[i]);
    wordfree(&split);
}

void profile_add_task(const struct profile *profile, const char *task, struct strings *command)
{
    AUTO_DOC struct doc *values = doc_object();
    doc_set_string(values, "task", task);
    if (is_shell_line(command)) {
        strings_addf(command, "%s \"$@\"", command->items[2]);
        strings_remove(command, 2);
        strings_add(command, command->items[0]);
    }
    if (!profile || !profile->task.count)
        strings_add(command, task);
    for (size_t i = 0; profile && i < profile->task.count; i++)
        strings_take(command, template_expand(profile->task.items[i], values, TEMPLATE_PLAIN));
}

/* The id becomes an argument, so it may not look like a flag. */
static char *id_at(struct bytes text)
{
    size_t length = 0;
    while (length < text.length && length < CONVERSATION_ID_MAX_BYTES &&
           (isalnum(text.data[length]) || text.data[length] == '_' || (length && text.data[length] == '-')))
        length++;
    bool closed = length && length < text.length && text.data[length] == '"';
    return closed ? str_copy_n((const char *)text.data, length) : NULL;
}

char *profile_conversation_id(struct bytes history, const char *key)
{
    AUTO_FREE char *opening = str_format("\"%s\":\"", key);
    size_t length = strlen(opening);
    for (size_t end = history.length; end >= length; end--)
        if (memcmp(history.data + end - length, opening, length) == 0)
            return id_at(bytes_from(history, end));
    return NULL;
}

enum flag_values { FLAG_UNLISTED, FLAG_ALONE, FLAG_ONE, FLAG_MAYBE_ONE, FLAG_SEVERAL };

static enum flag_values listed_as(const struct strings *list, const char *word)
{
    static const char *const marks[] = {
        [FLAG_ALONE] = "", [FLAG_ONE] = "=", [FLAG_MAYBE_ONE] = "?", [FLAG_SEVERAL] = "..."};
    for (enum flag_values kind = FLAG_ALONE; kind <= FLAG_SEVERAL; kind++) {
        AUTO_FREE char *spelling = str_format("%.*s%s", (int)strcspn(word, "="), word, marks[kind]);
        if (strings_contain(list, spelling))
            return kind;
    }
    return FLAG_UNLISTED;
}

/* How many of the words after the flag at `at` are its values. An unlisted flag takes the next word, unless
 * that ends the command and reads like a task. */
static size_t count_values(const struct strings *words, size_t at, enum flag_values kind)
{
    size_t count = 0;
    if (kind == FLAG_ALONE || strchr(words->items[at], '=') || at + 1 == words->count)
        return 0;
    if (kind == FLAG_ONE)
        return 1;
    while (at + count + 1 < words->count && words->items[at + count + 1][0] != '-' &&
           (!count || kind == FLAG_SEVERAL))
        count++;
    const char *next = words->items[at + 1];
    return count - (kind == FLAG_UNLISTED && count && at + 2 == words->count && strchr(next, ' ') &&
                    !strchr("/.~", *next));
}

/* What belongs to no flag is the task, or a subcommand. */
static void keep_flags(const struct profile *profile, const struct strings *words, bool unlisted_too,
                       struct strings *out)
{
    for (size_t i = 1; i < words->count && !str_equal(words->items[i], "--"); i++) {
        if (words->items[i][0] != '-' || !words->items[i][1])
            continue;
        enum flag_values dropped = listed_as(&profile->resume.drop, words->items[i]),
                         kept = listed_as(&profile->resume.keep, words->items[i]);
        size_t last = i + count_values(words, i, dropped ?: kept);
        for (size_t word = i; word <= last && !dropped && (kept || unlisted_too); word++)
            strings_add(out, words->items[word]);
        i = last;
    }
}

bool profile_resume_command(const struct profile *profile, const struct strings *command, const char *id,
                            struct strings *out)
{
    AUTO_STRINGS struct strings words = {0};
    profile_command_words(command, &words);
    if (!profile->resume.arguments.count || (profile->resume.history && !id) || !words.count ||
        !str_equal(path_base(words.items[0]), profile->name))
        return false;

    AUTO_DOC struct doc *values = doc_object();
    doc_set_string(values, "id", id);
    strings_add(out, words.items[0]);
    for (size_t i = 0; i < profile->resume.arguments.count; i++)
        strings_take(out, template_expand(profile->resume.arguments.items[i], values, TEMPLATE_PLAIN));
    keep_flags(profile, &words, true, out);
    return true;
}

void profile_bare_command(const struct profile *profile, const struct strings *command, struct strings *out)
{
    AUTO_STRINGS struct strings words = {0};
    profile_command_words(command, &words);
    if (words.count)
        strings_add(out, words.items[0]);
    keep_flags(profile, &words, false, out);
}

char *conversations_folder(const char *owner, const struct profile *profile, const char *path)
{
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, path, "/");
    AUTO_FREE char *flat = strings_join(&parts, "-");
    return str_format("%s/conversations/%s/%s", owner, profile->name, flat);
}
