/* libvterm's state machine moves the cursor, keeps margins, tabs and character sets, and encodes input.
 * emulator.c joins it to the grid; controls.c decides what of the program's output reaches it. */
#ifndef WEIR_TERM_EMULATOR_PRIVATE_H
#define WEIR_TERM_EMULATOR_PRIVATE_H

#include <vterm.h>

#include "emulator.h"
#include "scanner.h"

enum { KEY_MODE_DEPTH = 16 };

/* What each of the two screens remembers for itself. */
struct screen_memory {
    struct grid_cursor cursor;
    struct term_style style;
    uint16_t kitty_keys; /* a stack of KEY_MODE_DEPTH bits; the lowest is in force */
};

struct emulator {
    const struct emulator_handlers *handlers;
    void *owner;
    VTerm *vterm;
    VTermState *state;
    struct scanner scanner;
    struct term_grid grid;

    struct term_style style;
    struct term_modes modes;
    struct screen_memory memory[2]; /* main, alternate */
    char *link;                     /* the target of the hyperlink that is open, or NULL */
    char *title;                    /* or NULL */
    bool brackets_pastes;
    bool inserting;
    bool drawing;
    bool deleting_lines;         /* they do not go to the history, as scrolled ones do */
    enum default_colour awaited; /* or 0 */

    uint32_t real_point; /* while libvterm places a stand-in for it */
    uint32_t last_point;
    bool in_text; /* the cursor has not been moved since a character was put at `last` */
    struct grid_cursor last;
};

void emulator_tell_vterm(struct emulator *emulator, const char *format, ...) PRINTF_LIKE(2, 3);
void emulator_put_point(struct emulator *emulator, uint32_t point);
struct grid_cursor emulator_position(const struct emulator *emulator);
void emulator_move(struct emulator *emulator, struct grid_cursor to);
void emulator_reset(struct emulator *emulator);

void controls_run(struct emulator *emulator, const struct token *token);
void controls_answer_colour(struct emulator *emulator);

#endif
