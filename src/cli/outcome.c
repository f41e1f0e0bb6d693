#include "outcome.h"

enum { MAX_NAMED_PATHS = 50 };

static void show_progress(void *listener, const char *text)
{
    listener_tell(listener, NEWS_PROGRESS, text);
}

static void show_note(void *listener, const char *text)
{
    listener_tell(listener, NEWS_NOTICE, text);
}

struct work_listener console_for_work(struct console *console)
{
    console_open(console);
    return (struct work_listener){show_progress, show_note, NULL, &console->listener};
}

int outcome_report(struct console *console, int result, const struct work_outcome *outcome)
{
    console_clear(console);
    if (result < 0)
        return -1;
    AUTO_BUFFER struct buffer text = {0};
    text_escape_into(&text, bytes_of(outcome->message));
    for (size_t i = 0; i < outcome->paths.count && i < MAX_NAMED_PATHS; i++) {
        buffer_add_text(&text, "\n    ");
        text_escape_into(&text, bytes_of(outcome->paths.items[i]));
    }
    if (outcome->paths.count > MAX_NAMED_PATHS)
        buffer_addf(&text, "\n    and %zu more", outcome->paths.count - MAX_NAMED_PATHS);
    for (size_t i = 0; i < outcome->flagged.count; i++) {
        buffer_add_text(&text, "\n    ");
        text_escape_into(&text, bytes_of(outcome->flagged.items[i].path));
        buffer_addf(&text, ": %s", outcome->flagged.items[i].flag);
    }
    say("%s", buffer_text(&text));
    return outcome->result == WORK_DONE || outcome->result == WORK_NOTHING ? EXIT_DONE : EXIT_REFUSED;
}
