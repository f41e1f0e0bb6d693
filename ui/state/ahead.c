/* Keys that are typed between asking for a new session and its first frame. */
#include <stdlib.h>

#include "ui.h"

enum { AHEAD_MAX = 16384 };

void ahead_begin(struct ui *ui)
{
    ui_focus(ui, FOCUS_SESSIONS);
    ui->ahead.collecting = ui->typing = true;
}

void ahead_add(struct ui *ui, const struct input *input)
{
    if (ui->ahead.count == AHEAD_MAX) {
        ui_say(ui, ROLE_WARNING, "the session is still starting, and takes no more keys");
        return;
    }
    struct input *kept = ARRAY_PUSH(ui->ahead.inputs, ui->ahead.count);
    struct buffer bytes = {0};
    buffer_add(&bytes, input->bytes, input->length);
    *kept = *input;
    kept->bytes = buffer_take(&bytes);
}

void ahead_end(struct ui *ui, struct view *view)
{
    for (size_t i = 0; i < ui->ahead.count; i++) {
        if (view)
            view->class->input(view, &ui->ahead.inputs[i]);
        free((char *)ui->ahead.inputs[i].bytes);
    }
    /* With nothing typed, the user has not taken the keys for an agent's. */
    ui->typing &= !ui->ahead.collecting || ui->ahead.count;
    free(ui->ahead.inputs);
    ui->ahead = (struct typed_ahead){0};
}
