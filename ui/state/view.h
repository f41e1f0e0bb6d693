/* A view is one tab of the main pane, showing one session. It is a small table of functions.
 *
 * A view is opened when its tab first shows a session, and closed when another session is selected, when the
 * session is resumed or removed, or at exit. Embed `struct view` as the first member of the view's own state.
 */
#ifndef WEIR_UI_STATE_VIEW_H
#define WEIR_UI_STATE_VIEW_H

#include <stdbool.h>
#include <stddef.h>

#include "../draw/canvas.h"
#include "../draw/list.h"
#include "session_list.h"

struct input;
struct ui;
struct view;

/* Dispatch, the key bar, the help screen and rebinding all read this. */
struct action {
    const char *name;  /* in [keys]; unique in the dashboard */
    const char *keys;  /* the defaults, apart by spaces: "x", "X", "space", "enter", "ctrl-r", "pgup" */
    const char *label; /* a word for the key bar; NULL keeps it to the help screen */
    const char *help;
    /* The dashboard's own actions have the first two, and a view's the next two. Without a test it always
     * applies. */
    void (*run)(struct ui *ui);
    bool (*applies)(const struct ui *ui);
    void (*run_in)(struct view *view);
    bool (*applies_in)(const struct view *view);
    bool yields; /* while it does not apply, its key does what it does outside the view */
};

struct view_class {
    const char *title;
    size_t size;                  /* of the view's state, which starts zeroed */
    const struct action *actions; /* ends with a NULL name; tried first while the view has the focus */
    bool filters;                 /* whether `/` edits view->filter */

    /* Only `draw` is required. The screen is drawn again after each of the others. */
    void (*open)(struct view *view);
    void (*close)(struct view *view);

    /* Draws the whole view on a blank canvas, whose size may differ from the last. Must not block. */
    void (*draw)(struct view *view, const struct canvas *canvas, bool focused);

    /* The session's status changed or it ended (`event` is NULL), or it logged `event`. */
    void (*changed)(struct view *view, const struct message *event);

    /* The tab came on screen or left it, or gained or lost the focus. */
    void (*shown)(struct view *view, bool visible, bool focused);

    void (*move)(struct view *view, enum motion motion);

    /* Esc: returns true if it went back a step inside the view, false to leave the view. */
    bool (*back)(struct view *view);

    /* Offered input before any action: keys and pastes while focused, and the mouse over the view, with its
     * position counted from the canvas's corner. Returns true if it took it. */
    bool (*input)(struct view *view, const struct input *input);

    /* While true and focused, `input` gets everything but the prefix key, and itself asks for any frame that
     * a key needs. The key after the prefix goes to the actions; the prefix pressed twice goes to `input`,
     * once. */
    bool (*captures)(const struct view *view);
};

struct view {
    const struct view_class *class;
    struct ui *ui;
    const struct session_status *session; /* current, and valid until `close` */
    bool running;
    const char *filter; /* never NULL */
};

/* What the dashboard does for a view */

struct event_base *ui_events(struct ui *ui);

/* Asks for a frame. Cheap: frames are merged, and at most one is drawn in a few milliseconds. */
void ui_redraw(struct ui *ui);

/* Lets `draw` change a part of the view on the frame that is showing, and shows that at once. False, with
 * nothing done, when a whole frame is needed or is coming anyway. */
bool ui_touch_up(struct view *view,
                 void (*draw)(struct view *view, const struct canvas *canvas, bool focused));

/* A line at the foot of the screen, until the next key or for a few seconds. */
void ui_say(struct ui *ui, enum role role, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* A failure, in full, in a dialog. It never takes keys away from an agent's terminal. */
void ui_fail(struct ui *ui, const char *title, const char *message);

/* Sends a control sequence (clipboard, cursor shape) to the user's terminal, as it is. */
void ui_emit(struct ui *ui, const char *bytes, size_t length);

/* Puts text on the user's clipboard, and says so. */
void ui_copy(struct ui *ui, struct bytes content);

/* The session rang its bell. */
void ui_bell(struct ui *ui);

/* The name of the key that runs the action `name`, for hints. "prefix" names the prefix key. */
const char *ui_key_for(const struct ui *ui, const char *name);

/* Dialogs. The callback is not called if the user declines, or if the view has closed since.
 * A confirmation takes only a typed `y`, and not in its first 500 ms. */
void view_confirm(struct view *view, const char *title, const char *text, void (*yes)(struct view *view));

/* The same with two choices; `labels` are those of the two `keys`. */
void view_choose(struct view *view, const char *title, const char *text, const char keys[2],
                 const char *const labels[2], void (*chosen)(struct view *view, char key));

/* The shell's tab has nothing left to show. */
void ui_shell_ended(struct ui *ui);

/* The size of the main pane, for a terminal that is about to be shown there. */
struct terminal_extent ui_pane_extent(const struct ui *ui);

/* A call to the service, during which the screen goes on. */
struct view_call {
    const char *doing; /* such as "landing": shown with the progress once it is slow; NULL for a mere read */
    /* Gets one of `reply` and `failure`. When the view has closed since, the failure of a call that has a
     * `doing` is shown in a dialog. */
    void (*done)(struct view *view, struct message *reply, const struct error *failure);
};

void view_call(struct view *view, const struct view_call *call,
               struct outgoing request); /* `call` is static */
const struct row *view_row(const struct view *view);

/* While drawing: asks for another frame in `ms`, for what changes with time. Nothing is periodic otherwise.
 */
void ui_redraw_in(struct ui *ui, int64_t ms);

#endif
