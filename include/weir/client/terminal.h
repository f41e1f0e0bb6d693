/* Viewing a session's terminal and typing in it, in an event loop. Nothing here waits for the session. */
#ifndef WEIR_CLIENT_TERMINAL_H
#define WEIR_CLIENT_TERMINAL_H

#include "weir/client.h"
#include "weir/term.h"

struct viewer;

/* All are required, and only `lost` may close the viewer. */
struct terminal_handlers {
    void (*frame)(void *owner); /* terminal_frame() has changed; no other follows until terminal_more() */
    void (*found)(void *owner, const struct term_span *match); /* NULL for none */
    void (*copied)(void *owner, struct bytes text);            /* free of control characters but newlines */
    void (*bell)(void *owner);
    void (*clipboard)(void *owner, struct bytes text); /* the program would put this on the clipboard */
    void (*refused)(void *owner, const char *why);
    void (*lost)(void *owner, const struct error *why); /* NULL when the session has just ended */
};

/* A running session's terminal, or what a stopped one showed. If it left no screen, the viewer is
 * lost with ENOENT. */
/* With `shell`, it views a shell inside, which starts at that size unless it runs. */
struct viewer *terminal_open(struct event_base *loop, const struct session_status *session,
                             const struct terminal_extent *shell, const struct terminal_handlers *handlers,
                             void *owner, struct error *err);
void terminal_close(struct viewer *viewer);

/* Empty until the first frame, which follows the first terminal_resize(). */
const struct term_frame *terminal_frame(const struct viewer *viewer);
void terminal_more(struct viewer *viewer);

/* Among several viewers, the one that was last typed in or focused sets the program's size. */
void terminal_resize(struct viewer *viewer, int rows, int cols);
void terminal_focus(struct viewer *viewer, bool focused);

/* The user's own colours, as 0xRRGGBB, for a program that asks. */
void terminal_colours(struct viewer *viewer, uint32_t foreground, uint32_t background);

/* One key, as a terminal sends it; cursor keys in their CSI form. Either brings the view back to the output.
 */
void terminal_key(struct viewer *viewer, struct bytes key);
void terminal_paste(struct viewer *viewer, struct bytes text);
void terminal_mouse(struct viewer *viewer, struct term_pointer pointer);

/* Holds the view at a line, or with TERM_FOLLOW lets it go. */
void terminal_scroll(struct viewer *viewer, int64_t top);

/* Answered by `found`, and by `copied` or `refused`. Case counts in a search that has a capital. */
void terminal_search(struct viewer *viewer, const char *text, struct term_place from, bool backward);
void terminal_copy(struct viewer *viewer, struct term_span span);

#endif
