/* What the terminal helper says to whoever started it, and to each viewer. Keys and screens pass straight
 * between the helper and a viewer, on a socket that the supervisor only hands over. */
#ifndef WEIR_PROTO_TERMINAL_H
#define WEIR_PROTO_TERMINAL_H

#include "weir/proto/message.h"

/* Lines are numbered from the first that the session ever showed, so that a number outlasts scrolling. */
struct term_place {
    int64_t line;
    int col;
};

/* From `start` up to, and not including, `end`. */
struct term_span {
    struct term_place start, end;
};

/* A mouse event, on the program's screen. */
struct term_pointer {
    int row, col;
    int button; /* 1 to 3, or 4 and 5 for the wheel; 0 only moves */
    bool pressed;
    unsigned mods; /* 1 shift, 2 alt, 4 control */
};

/* What a session is at. The helper reports all but the last. */
enum activity {
    ACTIVITY_STARTING,
    ACTIVITY_WORKING,
    ACTIVITY_IDLE, /* it has had no turn yet */
    ACTIVITY_BLOCKED,
    ACTIVITY_DONE, /* until the next turn */
    ACTIVITY_ENDED,
};

/* What a blocked program says that it needs. */
enum need { NEED_UNSAID, NEED_PERMISSION, NEED_ANSWER, NEED_LOGIN };

enum { TURN_MESSAGE_MAX_BYTES = 500, SEND_MAX_BYTES = 1 << 20 };

/* How a program's turn stands. All of it is the program's own word. */
struct turn {
    enum activity activity;
    enum need need;
    char *message; /* or NULL */
    bool failed;   /* it is done, with an error */
    bool notable;  /* it is done, and the user would want to know */
};

/* From the agent's profile. Each is "title:TEXT" or "screen:TEXT", and holds while that text shows there. */
struct activity_rules {
    struct strings blocked, working;
};

struct term_program {
    struct activity_rules rules;
    bool has_task; /* it was started with one */
};

const char *activity_name(enum activity activity);
const char *need_phrase(enum need need); /* what follows "waits for" */
shape_getter activity_shape, turn_shape;

struct term_size {
    int rows, cols;
};

struct term_switch {
    bool value;
};

struct term_colours {
    int fg, bg;
};

struct term_scroll {
    int64_t top; /* a line, or TERM_FOLLOW */
};

struct term_search {
    const char *text;
    struct term_span from; /* only its start counts */
    bool backward;
};

struct term_selection {
    const struct term_span *span; /* NULL for none */
};

/* clang-format off */
#define TERM_ORDERS(TELL, CALL) \
    TELL(term_order_size, "size", term_size, "The size before any viewer has come.") \
    TELL(term_order_pty, "pty", nothing, "Brings a pty's master, which replaces any before it.") \
    TELL(term_order_replay, "replay", nothing, "The payload is a saved screen, to show in place of a pty.") \
    TELL(term_order_viewer, "viewer", nothing, "Brings a viewer's socket.") \
    TELL(term_order_program, "program", term_program, "What is known of the program that the next pty is for.") \
    CALL(term_order_send, "send", nothing, nothing, \
         "Pastes the payload and presses Enter, unless the program is blocked.") \
    CALL(term_order_screen, "screen", nothing, nothing, "The reply's payload is the screen as it stands.") \
    CALL(term_order_finish, "finish", nothing, nothing, "Drains the pty. The reply's payload is the screen.")

#define TERM_REPORTS(TELL, CALL) \
    TELL(term_report_turn, "turn", turn, "What the program is at.") \
    TELL(term_report_watched, "watched", term_switch, "Whether some viewer has the focus.") \
    TELL(term_report_output, "output", nothing, "The program has just printed.")

#define VIEWER_INPUT(TELL, CALL) \
    TELL(viewer_size, "size", term_size, "The viewer's size.") \
    TELL(viewer_more, "more", nothing, "The viewer is ready for the next frame.") \
    TELL(viewer_keys, "keys", nothing, "The payload is one key.") \
    TELL(viewer_paste, "paste", nothing, "The payload is pasted text.") \
    TELL(viewer_mouse, "mouse", term_pointer, "A mouse event.") \
    TELL(viewer_focus, "focus", term_switch, "The viewer has gained or lost the focus.") \
    TELL(viewer_colours, "colours", term_colours, "The user's own colours, for a program that asks.") \
    TELL(viewer_scroll, "scroll", term_scroll, "Holds the view at a line, or lets it go.") \
    TELL(viewer_search, "search", term_search, "Answered by found.") \
    TELL(viewer_copy, "copy", term_selection, "Answered by text or too_long.")

#define VIEWER_OUTPUT(TELL, CALL) \
    TELL(viewer_frame, "frame", nothing, "The payload is the lines that have changed.") \
    TELL(viewer_found, "found", term_selection, "The match, if there is one.") \
    TELL(viewer_text, "text", nothing, "The payload is what was copied.") \
    TELL(viewer_too_long, "too_long", nothing, "That is too much to copy.") \
    TELL(viewer_unread, "unread", nothing, "The program does not read, so the input was dropped.") \
    TELL(viewer_bell, "bell", nothing, "The program has rung.") \
    TELL(viewer_clipboard, "clipboard", nothing, "The payload is the program's offer, in base64.")
/* clang-format on */

DECLARE_PROTOCOL(term_orders, TERM_ORDERS)
DECLARE_PROTOCOL(term_reports, TERM_REPORTS)
DECLARE_PROTOCOL(viewer_input, VIEWER_INPUT)
DECLARE_PROTOCOL(viewer_output, VIEWER_OUTPUT)

#endif
