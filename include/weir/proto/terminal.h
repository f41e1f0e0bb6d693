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

/* What the helper says of the program. */
enum term_activity {
    TERM_IDLE,
    TERM_WORKING, /* it has been printing, of its own accord */
    TERM_CALLING, /* it rang or sent a notification, and nothing was typed since */
};

struct term_size {
    int rows, cols;
};

struct term_activity_report {
    enum term_activity state;
    const char *text; /* what the program's own notification said, or NULL */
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
    CALL(term_order_finish, "finish", nothing, nothing, "Drains the pty. The reply's payload is the screen.")

#define TERM_REPORTS(TELL, CALL) \
    TELL(term_report_activity, "activity", term_activity_report, "What the program seems to be doing.") \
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
