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

static void keep_flags(const struct strings *keep, const struct strings *words, struct strings *out)
{
    for (size_t i = 1; i < words->count && !str_equal(words->items[i], "--"); i++) {
        const char *word = words->items[i];
        AUTO_FREE char *with_value = str_format("%.*s=", (int)strcspn(word, "="), word);
        bool has_value = strings_contain(keep, with_value);
        if (has_value && !strchr(word, '=') && i + 1 < words->count)
            STRINGS_ADD(out, word, words->items[++i]);
        else if (has_value || strings_contain(keep, word))
            strings_add(out, word);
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
    keep_flags(&profile->resume.keep, &words, out);
    return true;
}

void profile_bare_command(const struct profile *profile, const struct strings *command, struct strings *out)
{
    AUTO_STRINGS struct strings words = {0};
    profile_command_words(command, &words);
    if (words.count)
        strings_add(out, words.items[0]);
    keep_flags(&profile->resume.keep, &words, out);
}
