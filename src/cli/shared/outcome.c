#include "outcome.h"

enum { MAX_NAMED_PATHS = 50 };

int work_command(struct outgoing request, struct work_id *confirmation, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (call_at_console(-1, request, &reply, err) < 0)
        return -1;
    const struct work_outcome *outcome = reply.content;
    if (confirmation)
        *confirmation = outcome->result == WORK_FLAGGED ? outcome->confirmation : (struct work_id){0};

    AUTO_BUFFER struct buffer text = {0};
    text_escape_into(&text, bytes_of(outcome->message));
    if (outcome->advice) {
        buffer_add_text(&text, "; ");
        text_escape_into(&text, bytes_of(outcome->advice));
    }
    for (size_t i = 0; i < outcome->paths.count && i < MAX_NAMED_PATHS; i++) {
        buffer_add_text(&text, "\n    ");
        text_escape_into(&text, bytes_of(outcome->paths.items[i]));
    }
    if (outcome->paths.count > MAX_NAMED_PATHS)
        buffer_addf(&text, "\n    and %zu more", outcome->paths.count - MAX_NAMED_PATHS);
    for (size_t i = 0; i < outcome->flagged.count; i++) {
        buffer_add_text(&text, "\n    ");
        text_escape_into(&text, bytes_of(outcome->flagged.items[i].path));
        buffer_add_text(&text, ": ");
        text_escape_into(&text, bytes_of(outcome->flagged.items[i].flag));
    }
    say("%s", buffer_text(&text));
    return outcome->result == WORK_DONE || outcome->result == WORK_NOTHING ? EXIT_DONE : EXIT_REFUSED;
}
