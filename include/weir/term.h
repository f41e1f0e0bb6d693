/* A session's terminal. The confined helper `weir-term` holds the pty and the screen; clients get pictures.
 *
 * This header has what both ends share: cells, lines, frames and the saved screen. Everything that is decoded
 * here is checked, because the helper has parsed what the agent wrote. None of it needs libvterm. */
#ifndef WEIR_TERM_H
#define WEIR_TERM_H

#include "weir/proto/terminal.h"

enum {
    TERM_MAX_ROWS = 500,
    TERM_MAX_COLS = 1000,
    TERM_MIN_COLS = 2,
    TERM_CELL_POINTS = 7, /* a base and its marks; enough for a family of four */
    TERM_HISTORY_LINES = 10000,
    TERM_HISTORY_BYTES = 8 << 20,
    TERM_CLIPBOARD_MAX_BYTES = 1 << 20, /* of a program's clipboard write, as base64 */
    TERM_COPY_MAX_BYTES = 4 << 20,
    TERM_SEARCH_MAX_POINTS = 256,
    TERM_INPUT_MAX_BYTES = 8 << 20, /* typed or pasted, and not yet read by the program */
    TERM_NOTIFICATION_MAX_BYTES = 200,
    TERM_SAVED_MAX_BYTES = 32 << 20,
    TERM_SAVED_VERSION = 2, /* 1 had no links */
    TERM_LINK_MAX_BYTES = 4000,
    TERM_LINE_LINKS = 8, /* further ones in a line are plain text */
};

/* The terminal's default, an index into its palette, or TERM_RGB + 0xRRGGBB. */
typedef int32_t term_colour;
enum { TERM_DEFAULT = -1, TERM_RGB = 256, TERM_COLOUR_MAX = TERM_RGB + 0xffffff };

enum term_flag {
    TERM_BOLD = 1 << 0,
    TERM_DIM = 1 << 1,
    TERM_ITALIC = 1 << 2,
    TERM_UNDERLINE = 1 << 3,
    TERM_REVERSE = 1 << 4,
    TERM_BLINK = 1 << 5,
    TERM_STRIKE = 1 << 6,
    TERM_HIDDEN = 1 << 7,
};

struct term_style {
    term_colour fg, bg;
    uint8_t flags; /* of enum term_flag */
};

#define TERM_PLAIN ((struct term_style){TERM_DEFAULT, TERM_DEFAULT, 0})

/* The one invisible character that a cell may hold: it joins emoji. */
enum { TERM_JOINER = 0x200d };

/* A wide cell is followed by one of width 0 that holds nothing. A blank is a space. */
struct term_cell {
    uint32_t points[TERM_CELL_POINTS];
    struct term_style style;
    uint8_t count;
    uint8_t width;
    uint8_t link; /* 1 + an index into its line's links; or 0 */
};

/* Zeroed is empty. Past `length`, all is blank. */
struct term_line {
    struct term_cell *cells;
    int length, capacity;
    struct strings links; /* the targets of its hyperlinks, each as term_link_is_plain() has it */
    bool wrapped;         /* the text runs on in the next line */
    uint64_t edition;     /* lines of one terminal or frame that have the same are alike; 0 says nothing */
};

void term_line_release(struct term_line *line);

#define AUTO_LINE AUTO(term_line_release)

/* Whether it is an http or https address, in printable ASCII. */
bool term_link_is_plain(struct bytes target);

bool term_place_before(struct term_place a, struct term_place b);

/* The same span with each number in range, for one that came in a message. */
struct term_span term_span_bounded(struct term_span span);

/* In place of a line number: wherever the output goes. */
enum { TERM_FOLLOW = -1 };

/* What the program has asked of its terminal, as far as a viewer must know. */
struct term_modes {
    bool alternate; /* the alternate screen is showing */
    bool mouse;     /* it wants mouse events */
    bool cursor_visible;
    uint8_t cursor_shape; /* as in DECSCUSR, 0 to 6 */
    uint8_t kitty_keys;   /* 1 while it wants kitty's unambiguous keys */
    uint8_t other_keys;   /* xterm's modifyOtherKeys, 0 to 2 */
};

/* What one viewer sees: `rows` lines from line `top`. Zeroed is empty. */
struct term_frame {
    int rows, cols;
    int64_t top;
    int64_t first;  /* the oldest line that is kept */
    int64_t live;   /* what `top` is while the viewer follows the output */
    int64_t layout; /* changes when lines are numbered anew, as by a resize */
    struct term_place cursor;
    struct term_modes modes;
    uint64_t edition; /* counts the updates; a line has that of the last one which changed it */
    struct term_line *lines;
};

/* Brings `frame` up to date from the payload of a `frame` message. After false it is valid, but partial. */
bool term_frame_apply(struct term_frame *frame, struct bytes update);
void term_frame_release(struct term_frame *frame);

/* In a session's folder. */
#define TERM_SAVED_FILE "screen"

enum term_text { TEXT_STYLED = 1 << 0, TEXT_WITH_HISTORY = 1 << 1 };

/* Appends the last screen of a saved terminal as text, without its blank end. `how` is of enum term_text. */
int term_saved_text(struct bytes saved, unsigned how, struct buffer *out, struct error *err);

/* Appends `text` without what a terminal would act on when it is pasted. */
void term_plain_text(struct bytes text, struct buffer *out);

/* Whether `text` is the start of a UTF-8 character, and no more. */
bool term_utf8_is_cut(struct bytes text);

#endif
