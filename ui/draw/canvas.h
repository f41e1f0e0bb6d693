/* Drawing. A canvas is a rectangle of the screen, and nothing drawn on it leaves it.
 * All text passes through here, and is shown with control and bidirectional characters and invalid UTF-8
 * escaped, so a caller may hand over what an agent wrote as it is. */
#ifndef WEIR_UI_DRAW_CANVAS_H
#define WEIR_UI_DRAW_CANVAS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "theme.h"

struct grid;

struct canvas {
    struct grid *grid;
    int top, left; /* on the screen */
    int rows, cols;
};

/* A part of `canvas`, clipped to it. It may be empty, and drawing on it then does nothing. */
struct canvas canvas_part(const struct canvas *canvas, int row, int col, int rows, int cols);

/* Whether the screen position is on the canvas. */
bool canvas_holds(const struct canvas *canvas, int screen_row, int screen_col);

/* One cell of a program's screen: `count` code points, a base and its combining marks, `width` cells wide.
 * No code points give a blank. What the user's locale or terminal cannot show becomes the nearest it can. */
void canvas_cell(const struct canvas *canvas, int row, int col, const uint32_t *points, size_t count,
                 int width, struct style style);

/* Makes `cols` cells that have been drawn part of a hyperlink. `target` must be printable ASCII. */
void canvas_link(const struct canvas *canvas, int row, int col, int cols, const char *target);

/* Whether the frame has been drawn over so often that it must be begun anew. */
bool canvas_is_worn(const struct canvas *canvas);

/* Shows the terminal's cursor here in this frame. It is hidden in a frame that does not ask. */
void canvas_cursor(const struct canvas *canvas, int row, int col);

/* The look of a role in the user's theme. */
struct style canvas_style(const struct canvas *canvas, enum role role);

/* What an empty view shows: a title and a hint on what to do next, centred and wrapped. */
void canvas_notice(const struct canvas *canvas, const char *title, const char *hint);

/* Draws `text` broken at spaces, from `row` down, and returns how many rows it takes, drawn or not. */
int canvas_paragraph(const struct canvas *canvas, int row, enum role role, const char *text);

/* Draws a frame along the edge and returns what is inside. A focused frame differs in more than colour. */
struct canvas canvas_frame(const struct canvas *canvas, enum role role, bool focused);

/* A horizontal line across the canvas. */
void canvas_rule(const struct canvas *canvas, int row);

/* Makes all that is on the canvas recede, as behind a dialog. */
void canvas_fade(const struct canvas *canvas);

/* Marks that have a plain stand-in where the locale is not UTF-8. */
enum glyph {
    GLYPH_RUNNING,
    GLYPH_STOPPED,
    GLYPH_WAITING,
    GLYPH_FROZEN,
    GLYPH_YES,
    GLYPH_NO,
    GLYPH_WARNING,
    GLYPH_DOT,
    GLYPH_CHAIN,
    GLYPH_TIMES,
    GLYPH_MINUS,
    GLYPH_ELLIPSIS,
    GLYPH_UP,
    GLYPH_DOWN,
    GLYPH_POINTER,
    GLYPH_RULE,
    GLYPH_BAR,
    GLYPH_COUNT,
};

const char *canvas_glyph(const struct canvas *canvas, enum glyph glyph);

/* A pen writes along one row, left to right. Text that does not fit ends in an ellipsis. */
struct pen {
    struct canvas canvas; /* the one row; lower `canvas.cols` to stop earlier */
    int col;
    struct style under; /* shows through wherever a role sets no colour of its own */
};

struct pen pen_at(const struct canvas *canvas, int row, int col);

/* A pen at the start of a row that is first filled with `role`, which then lies under all that it writes. */
struct pen pen_on(const struct canvas *canvas, int row, enum role role);

void pen_text(struct pen *pen, enum role role, const char *text);
void pen_bytes(struct pen *pen, enum role role, const char *text, size_t length); /* a tab becomes spaces */
void pen_printf(struct pen *pen, enum role role, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void pen_glyph(struct pen *pen, enum role role, enum glyph glyph);

/* Writes in a column of exactly `width` cells. */
enum fit {
    FIT_LEFT,  /* loses its end */
    FIT_RIGHT, /* right-aligned; loses its end */
    FIT_TAIL,  /* left-aligned; loses its start, as a path or a host should */
};
void pen_column(struct pen *pen, enum role role, const char *text, int width, enum fit fit);

/* Writes at the right end of the row, if there is room, and ends the row before it for what follows. */
void pen_right(struct pen *pen, enum role role, const char *text);

/* One bar for each value, scaled to the largest. */
void pen_sparkline(struct pen *pen, enum role role, const uint64_t *values, size_t count);

/* The cells that are left on the row, and the cells that `text` would take. */
int pen_room(const struct pen *pen);
int pen_width(const struct pen *pen, const char *text);

#endif
