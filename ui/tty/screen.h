/* The user's terminal, through ncurses. */
#ifndef WEIR_UI_TTY_SCREEN_H
#define WEIR_UI_TTY_SCREEN_H

#include "../draw/canvas.h"
#include "input.h"

/* A larger terminal is used up to this size. */
enum { SCREEN_MAX_ROWS = 500, SCREEN_MAX_COLS = 1000 };

/* Undoes all that the screen switches on beside ncurses: reports, key modes and the title. */
#define SCREEN_MODES_OFF "\033[?1006l\033[?1002l\033[?1004l\033[?2004l" INPUT_MODES_OFF "\033[23;2t"

struct screen;

/* Takes over the terminal on standard input and output. */
struct screen *screen_open(bool mouse, struct error *err);
void screen_close(struct screen *screen);

/* Call before the first frame. On failure the screen has the default theme. */
int screen_use_theme(struct screen *screen, const char *name, struct error *err);

/* Hands the terminal back as it was found, and takes it again. */
void screen_leave(struct screen *screen);
void screen_enter(struct screen *screen);

/* Reads the terminal's size again. The next frame is sent whole. */
void screen_reset(struct screen *screen);

/* A frame: begin, draw, show. */
struct canvas screen_begin(struct screen *screen);
void screen_show(struct screen *screen);

void screen_emit(const char *bytes, size_t length);
void screen_set_title(struct screen *screen, const char *title);
void screen_report(struct screen *screen, const char *fields); /* as OSC 7501, if they are new */

/* For TERMINFO: the entry of `term`, with 24-bit colour after its palette, in the numbering of `colour`, and
 * with strike-through as the "protect" attribute. NULL when `term` is unknown or has no 256 colours. */
char *terminfo_with_rgb(const char *term);

#endif
