#include "work_job.h"

#include <string.h>
#include <sys/param.h>

static void relay_progress(void *owner, const char *text)
{
    listener_tell(*(const struct listener **)owner, NEWS_PROGRESS, text);
}

static void relay_note(void *owner, const char *text)
{
    listener_tell(*(const struct listener **)owner, NEWS_NOTICE, text);
}

struct work_listener work_relay(const struct listener **listener)
{
    return (struct work_listener){.progress = relay_progress, .note = relay_note, .owner = listener};
}

void work_name_file(struct buffer *text, const char *path, const char *note)
{
    buffer_add_text(text, "\n  ");
    text_escape_into(text, bytes_of(path));
    if (note)
        buffer_addf(text, " (%s)", note);
}

void work_name_files(struct buffer *text, const struct strings *paths, size_t total)
{
    size_t count = MIN(paths->count, WORK_JOB_NAMED_FILES);
    for (size_t i = 0; i < count; i++)
        work_name_file(text, paths->items[i], NULL);
    if (total > count)
        buffer_addf(text, "\n  and %zu more", total - count);
}

int work_describe(const struct work_outcome *outcome, struct doc *result)
{
    AUTO_BUFFER struct buffer text = {0};
    /* The command line's advice is of no use where keys do the same. */
    const char *advice = outcome->result == WORK_CONFLICT ? strstr(outcome->message, "; `weir ") : NULL;
    buffer_add(&text, outcome->message,
               advice ? (size_t)(advice - outcome->message) : strlen(outcome->message));
    buffer_add_char(&text, '\n');
    work_name_files(&text, &outcome->paths, outcome->paths.count);
    for (size_t i = 0; outcome->result == WORK_FLAGGED && i < outcome->flagged.count; i++)
        work_name_file(&text, outcome->flagged.items[i].path, outcome->flagged.items[i].flag);

    doc_set_int(result, "verdict", outcome->result);
    doc_set_string(result, "text", text.data);
    doc_set_string(result, "confirmation", outcome->confirmation.hex);
    if (outcome->result == WORK_DONE || outcome->result == WORK_NOTHING)
        doc_set_string(result, "said", outcome->message);
    return 0;
}
