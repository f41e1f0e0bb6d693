#include "weir/base.h"

#include <stdlib.h>
#include <string.h>

void strings_take(struct strings *list, char *text)
{
    /* The array holds one more than the count: the final NULL. */
    list->items = mem_grow(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void strings_add(struct strings *list, const char *text)
{
    strings_take(list, str_copy(text));
}

void strings_addf(struct strings *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strings_take(list, str_vformat(format, arguments));
    va_end(arguments);
}

void strings_add_once(struct strings *list, const char *text)
{
    if (!strings_contain(list, text))
        strings_add(list, text);
}

void strings_add_all(struct strings *list, char *const *vector)
{
    for (; vector && *vector; vector++)
        strings_add(list, *vector);
}

void strings_add_until_null(struct strings *list, ...)
{
    va_list arguments;
    va_start(arguments, list);
    for (const char *text; (text = va_arg(arguments, const char *));)
        strings_add(list, text);
    va_end(arguments);
}

void strings_split(struct strings *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        strings_take(list, str_copy_n(text, length));
        text += length;
    }
}

void strings_remove(struct strings *list, size_t index)
{
    free(list->items[index]);
    memmove(&list->items[index], &list->items[index + 1], (list->count - index) * sizeof *list->items);
    list->count--;
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare);
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (str_equal(list->items[i], text))
            return true;
    return false;
}

char *strings_join(const struct strings *list, const char *separator)
{
    struct buffer joined = {0};
    for (size_t i = 0; i < list->count; i++)
        buffer_addf(&joined, "%s%s", i ? separator : "", list->items[i]);
    return buffer_take(&joined);
}

void strings_release(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

static const char *value_of(const char *assignment, const char *name)
{
    const char *rest = str_after(assignment, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

void strings_set_variable(struct strings *list, const char *name, const char *value)
{
    /* Made first, because `name` and `value` may point into the entry that goes. */
    char *assignment = str_format("%s=%s", name, value ? value : "");
    size_t prefix_length = strlen(name) + 1;
    for (size_t i = list->count; i-- > 0;)
        if (strncmp(list->items[i], assignment, prefix_length) == 0)
            strings_remove(list, i);
    if (value)
        strings_take(list, assignment);
    else
        free(assignment);
}

const char *strings_variable(const struct strings *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (value_of(list->items[i], name))
            return value_of(list->items[i], name);
    return NULL;
}

static void add_quoted(struct buffer *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    if (*word && word[strspn(word, plain)] == '\0') {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_char(out, *word);
    }
    buffer_add_char(out, '\'');
}

char *strings_quoted(const struct strings *words)
{
    struct buffer line = {0};
    for (size_t i = 0; i < words->count; i++) {
        if (i)
            buffer_add_char(&line, ' ');
        add_quoted(&line, words->items[i]);
    }
    return buffer_take(&line);
}

void strings_copy(struct strings *list, const struct strings *from)
{
    strings_release(list);
    strings_add_all(list, from->items);
}

size_t strings_place(const struct strings *sorted, const char *text)
{
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(sorted->items[middle], text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool strings_search(const struct strings *sorted, const char *text)
{
    size_t place = strings_place(sorted, text);
    return place < sorted->count && str_equal(sorted->items[place], text);
}

void strings_intersect(const struct strings *a, const struct strings *b, struct strings *out)
{
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        int order = strcmp(a->items[i], b->items[j]);
        if (order == 0)
            strings_add(out, a->items[i]);
        i += order <= 0;
        j += order >= 0;
    }
}

bool command_line_is_plain(const char *line)
{
    bool assigns = memchr(line, '=', strcspn(line, " \t")) != NULL;
    return !assigns && !strpbrk(line, "|&;<>()$`\\\"'*?[]#~{}!\n");
}

void strings_from_command_line(struct strings *words, const char *line)
{
    if (command_line_is_plain(line))
        strings_split(words, line, " \t");
    else
        STRINGS_ADD(words, "sh", "-c", line);
}

void strings_apply_variables(struct strings *variables, char *const *changes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = strcspn(changes[i], "=");
        AUTO_FREE char *name = str_copy_n(changes[i], length);
        strings_set_variable(variables, name, changes[i][length] ? changes[i] + length + 1 : NULL);
    }
}
