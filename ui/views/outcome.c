#include "outcome.h"

#include <string.h>
#include <sys/param.h>

void work_name_file(struct buffer *text, const char *path, const char *note)
{
    buffer_add_text(text, "\n  ");
    text_escape_into(text, bytes_of(path));
    AUTO_FREE char *safe = note ? text_escape(note) : NULL;
    if (safe)
        buffer_addf(text, " (%s)", safe);
}

void work_name_files(struct buffer *text, const struct strings *paths, size_t total)
{
    size_t count = MIN(paths->count, OUTCOME_NAMED_FILES);
    for (size_t i = 0; i < count; i++)
        work_name_file(text, paths->items[i], NULL);
    if (total > count)
        buffer_addf(text, "\n  and %zu more", total - count);
}

const char *last_lines(const char *text, size_t count)
{
    for (size_t at = text ? strlen(text) : 0; at > 1; at--)
        if (text[at - 2] == '\n' && !--count)
            return text + at - 1;
    return text ?: "";
}

/* The outcome's advice is left out: it names commands, and here keys do the same. */
char *outcome_describe(const struct work_outcome *outcome)
{
    struct buffer text = {0};
    buffer_addf(&text, "%s\n", outcome->message);
    if (outcome->output)
        buffer_addf(&text, "\n%s", last_lines(outcome->output, OUTCOME_OUTPUT_LINES));
    work_name_files(&text, &outcome->paths, outcome->paths.count);
    for (size_t i = 0; outcome->result == WORK_FLAGGED && i < outcome->flagged.count; i++)
        work_name_file(&text, outcome->flagged.items[i].path, outcome->flagged.items[i].flag);
    return buffer_take(&text);
}
