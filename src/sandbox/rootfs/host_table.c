#include "host_table.h"

#include <stdlib.h>
#include <string.h>

#include "plan.h"

static const char *const kind_words[] = {[HOST_SYSTEM] = "system",
                                         [HOST_TOOL] = "tool",
                                         [HOST_FILE] = "file",
                                         [HOST_VARIABLE] = "variable",
                                         [HOST_SEED] = "seed"};

void host_table_release(struct host_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        free(table->entries[i].path);
        free(table->entries[i].variable);
        strings_release(&table->entries[i].patterns);
    }
    free(table->entries);
    *table = (struct host_table){0};
}

/* In $NAME:DEFAULT/REST, the default runs to the end of the tool's own name: past ~/ and ~/.local/share/. */
static const char *after_default(const char *path)
{
    const char *name = str_after(path, "~/.local/share/");
    if (!name)
        name = path + strspn(path, "~/");
    return name + strcspn(name, "/");
}

static void expand(const char *text, const char *home, const struct strings *environment,
                   struct host_entry *entry)
{
    const char *colon = text[0] == '$' ? strchr(text, ':') : NULL;
    if (colon) {
        AUTO_FREE char *name = str_copy_n(text + 1, (size_t)(colon - text) - 1);
        const char *value = strings_variable(environment, name);
        text = colon + 1;
        if (value && plan_path_is_plain(value) && !strchr(value, ':')) {
            entry->variable = TAKE(name);
            entry->path = str_format("%s%s", value, after_default(text));
            return;
        }
    }
    entry->path = str_starts_with(text, "~/") ? str_format("%s%s", home, text + 1) : str_copy(text);
}

static int parse_line(char *line, const char *home, const struct strings *environment,
                      struct host_table *table, struct error *err)
{
    char *word = strsep(&line, " \t");
    char *rest = line ? str_trim(line) : NULL;
    const char *argument = !rest ? "" : str_equal(word, "seed") ? strsep(&rest, " \t") : rest;
    size_t kind = 0;
    while (kind < ARRAY_LENGTH(kind_words) && !str_equal(word, kind_words[kind]))
        kind++;
    if (kind == ARRAY_LENGTH(kind_words))
        return error_set(err, "'%s' is not system, tool, file, seed or variable", word);

    struct host_entry *entry = ARRAY_PUSH(table->entries, table->count);
    entry->kind = (enum host_kind)kind;
    if (kind == HOST_VARIABLE) {
        entry->variable = str_copy(argument);
        return !*argument || strpbrk(argument, "= \t") ? error_set(err, "expected one variable's name") : 0;
    }
    if (kind == HOST_SEED && rest)
        strings_split(&entry->patterns, rest, " \t");
    expand(argument, home, environment, entry);
    if (!plan_path_is_plain(entry->path))
        return error_set(err, "expected a path below / or ~/, with no '..' and no final '/'");
    return 0;
}

int host_table_parse(const char *text, const char *home, const struct strings *environment,
                     struct host_table *table, struct error *err)
{
    AUTO_FREE char *copy = str_copy(text);
    char *rest = copy;
    for (size_t number = 1; rest; number++) {
        char *line = str_trim(strsep(&rest, "\n"));
        if (*line && *line != '#' && parse_line(line, home, environment, table, err) < 0)
            return error_wrap(err, "line %zu", number);
    }
    return 0;
}
