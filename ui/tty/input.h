/* Turns the bytes that the user's terminal sends into keys, pastes, mouse events and reports.
 * It does no I/O, and the bytes may be cut anywhere. */
#ifndef WEIR_UI_TTY_INPUT_H
#define WEIR_UI_TTY_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For the user's terminal, on entry: asks for its colours. The answers come as INPUT_REPLY. */
#define INPUT_MODES_ON "\033]10;?\033\\\033]11;?\033\\"

/* On every way out: undoes the key reports and the cursor shape that a session's program had asked for. */
#define INPUT_MODES_OFF "\033[=0u\033[>4m\033[0 q"

#define INPUT_PASTE_MAX_BYTES (4u << 20)
#define INPUT_SEQUENCE_MAX_BYTES 128

/* How long to wait, while input_pending(), before input_flush(). Esc alone never waits. */
#define INPUT_FLUSH_MS 50

/* A key is a Unicode code point, or one of these. */
enum keycode {
    KEYCODE_TAB = '\t',
    KEYCODE_ENTER = '\r',
    KEYCODE_ESCAPE = 0x1b,
    KEYCODE_BACKSPACE = 0x7f,
    KEYCODE_UNKNOWN = 0x110000, /* only its bytes say what it is */
    KEYCODE_UP,
    KEYCODE_DOWN,
    KEYCODE_RIGHT,
    KEYCODE_LEFT,
    KEYCODE_HOME,
    KEYCODE_END,
    KEYCODE_INSERT,
    KEYCODE_DELETE,
    KEYCODE_PAGE_UP,
    KEYCODE_PAGE_DOWN,
    KEYCODE_F1,
    KEYCODE_F12 = KEYCODE_F1 + 11,
};

enum modifier { MOD_SHIFT = 1 << 0, MOD_ALT = 1 << 1, MOD_CTRL = 1 << 2, MOD_SUPER = 1 << 3 };

/* The same whichever way the terminal spelled it: Ctrl-] is {']', MOD_CTRL}, Ctrl-C is {'c', MOD_CTRL},
 * Shift-A is {'A', 0}, and Shift-Tab is {KEYCODE_TAB, MOD_SHIFT}. */
struct key {
    uint32_t code;
    unsigned mods; /* of enum modifier */
};

enum mouse_button {
    MOUSE_NONE,
    MOUSE_LEFT,
    MOUSE_MIDDLE,
    MOUSE_RIGHT,
    MOUSE_WHEEL_UP,
    MOUSE_WHEEL_DOWN,
};

enum mouse_action { MOUSE_PRESS, MOUSE_RELEASE, MOUSE_MOVE };

struct mouse {
    enum mouse_button button; /* for MOUSE_MOVE, the one that is held */
    enum mouse_action action; /* a step of the wheel is a press */
    unsigned mods;
    int row, col; /* from 0 */
};

enum input_kind { INPUT_KEY, INPUT_PASTE, INPUT_MOUSE, INPUT_FOCUS, INPUT_REPLY };

struct input {
    enum input_kind kind;
    struct key key;     /* INPUT_KEY */
    struct mouse mouse; /* INPUT_MOUSE */
    bool focused;       /* INPUT_FOCUS */
    bool too_long;      /* INPUT_PASTE: it was past INPUT_PASTE_MAX_BYTES, and none of it is here */
    const char *bytes;  /* as received; for a paste, its text. Not terminated; valid during the call. */
    size_t length;
};

struct input_decoder;

typedef void input_handler(const struct input *input, void *context);

struct input_decoder *input_decoder_new(input_handler *handler, void *context);
void input_decoder_free(struct input_decoder *decoder);

/* Calls the handler for each whole event. Feed all that one read gave: an Esc at its end is the Esc key.
 * Should that Esc prove to be the start of a paste or a report, the rest is still not taken for keys. */
void input_feed(struct input_decoder *decoder, const char *bytes, size_t length);

/* Whether the last bytes could be an Alt-key or the start of a sequence; input_flush() settles on the key. */
bool input_pending(const struct input_decoder *decoder);
void input_flush(struct input_decoder *decoder);

/* Reads the terminal's answer about its foreground (`which` 10) or background (11) as 0xRRGGBB. */
bool input_reply_colour(const struct input *reply, int which, uint32_t *rgb);

#endif
