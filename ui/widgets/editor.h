/* A text that the user edits, with the usual keys of a shell. */
#ifndef WEIR_UI_WIDGETS_EDITOR_H
#define WEIR_UI_WIDGETS_EDITOR_H

#include "../draw/canvas.h"
#include "../tty/input.h"
#include "weir/base.h"

enum { EDITOR_MAX_BYTES = 16384 };

struct editor {
    struct buffer text;
    size_t cursor;  /* in bytes */
    bool has_lines; /* it takes newlines, from a paste, Ctrl-J or Enter with a modifier */
};

void editor_set(struct editor *editor, const char *text);
void editor_release(struct editor *editor);

/* Takes a key or a paste. Returns false, and changes nothing, when the line would pass its limit. */
bool editor_input(struct editor *editor, const struct input *input);

/* Fills the canvas, wrapped, and scrolled so that the cursor is in view. */
void editor_draw_lines(const struct editor *editor, const struct canvas *canvas, bool focused);

/* Fills the rest of the pen's row, scrolled so that the cursor is in view. */
void editor_draw(const struct editor *editor, struct pen *pen, bool focused);

#endif
