/* The terminal that a session's program talks to. It does no I/O. Character widths are wcwidth()'s, so the
 * process needs a UTF-8 locale. */
#ifndef WEIR_TERM_EMULATOR_H
#define WEIR_TERM_EMULATOR_H

#include "grid.h"

struct emulator;

/* The numbers of the commands that ask for them. */
enum default_colour { DEFAULT_FOREGROUND = 10, DEFAULT_BACKGROUND = 11, DEFAULT_CURSOR = 12 };

struct emulator_handlers {
    void (*write)(void *owner, struct bytes input);      /* for the program to read */
    void (*bell)(void *owner, const char *notification); /* NULL for a plain bell */
    void (*clipboard)(void *owner, struct bytes base64); /* the program would set the clipboard */
    bool (*colour)(void *owner, enum default_colour which, uint32_t *rgb); /* false: not known yet */
    void (*report)(void *owner, const char *fields); /* optional: an OSC 7501, after its number */
};

struct emulator *emulator_new(int rows, int cols, const struct emulator_handlers *handlers, void *owner);
void emulator_free(struct emulator *emulator);

/* Takes the program's output, cut anywhere. After a question about a colour that is not known yet, it stops,
 * and returns the rest: the answers to later questions must not overtake that one. Feeding again, even
 * nothing, asks the handler again. */
struct bytes emulator_feed(struct emulator *emulator, struct bytes output);
bool emulator_awaits_colour(const struct emulator *emulator);

/* Shows a saved screen, with no cursor. */
int emulator_load(struct emulator *emulator, struct bytes saved, struct error *err);

void emulator_resize(struct emulator *emulator, int rows, int cols);

const struct term_grid *emulator_grid(const struct emulator *emulator);
struct term_modes emulator_modes(const struct emulator *emulator);
struct term_place emulator_cursor(const struct emulator *emulator);

const char *emulator_title(const struct emulator *emulator); /* "" until the program has set one */
bool emulator_brackets_pastes(const struct emulator *emulator);

/* Whether the program has asked that its half-drawn screen not be shown. */
bool emulator_is_drawing(const struct emulator *emulator);

/* Input, which goes to `write` in the form that the program has asked for. Keys go as they came, except that
 * CSI A to D, H and F follow the cursor key mode. */
void emulator_key(struct emulator *emulator, struct bytes key);
void emulator_paste(struct emulator *emulator, struct bytes text);
void emulator_focus(struct emulator *emulator, bool focused);
void emulator_mouse(struct emulator *emulator, struct term_pointer event);

#endif
