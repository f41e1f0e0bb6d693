/* The Terminal and Shell tabs. terminal.c shows the program; terminal_keys.c passes input on;
 * terminal_browse.c has the scrollback, search and selection; terminal_links.c the addresses on the screen;
 * and terminal_files.c what is brought in. */
#ifndef WEIR_UI_VIEWS_TERMINAL_H
#define WEIR_UI_VIEWS_TERMINAL_H

#include "../state/view.h"
#include "../tty/input.h"
#include "weir/client/terminal.h"

enum selecting { SELECT_NOTHING, SELECT_CHARACTERS, SELECT_LINES };

/* Zeroed, the view follows the output and nothing is marked. */
struct browse {
    bool held; /* the view stays at `top` */
    int64_t top;
    int64_t layout; /* the numbering that the places here are in */

    bool active; /* the keys move `cursor`, and do not reach the program */
    struct term_place cursor;
    enum selecting selecting;
    struct term_place anchor;
    bool dragging;

    bool typing; /* the keys edit `query` */
    struct buffer query;
    struct term_place origin; /* where the cursor was when the typing began */
    enum { MATCH_UNSOUGHT, MATCH_FOUND, MATCH_MISSING } outcome;
    struct term_span match;
};

struct terminal_tab {
    struct view view;
    struct viewer *viewer; /* NULL when there is nothing to show */
    bool cut_off;          /* its machine cannot be reached */
    bool live;             /* `viewer` is to a running session, or was */
    bool lost;

    char *problem;
    int rows, cols; /* that the helper has been told */
    int drawn_rows; /* of the frame that was last drawn whole */

    bool focused, window_unfocused;
    bool colours_known[2];
    uint32_t colours[2];
    struct term_modes mirrored; /* the key modes and cursor shape that the user's terminal has been given */
    struct buffer offer;        /* for the clipboard, from the program; it waits for consent */
    struct buffer consented;    /* the offer as it was when the user was shown it */
    bool copying;               /* the user has asked for a copy, which has not yet come */
    struct browse browse;
    bool is_shell;
    bool has_links;             /* in the frame that was last drawn whole */
    char *link;                 /* that the user is being shown */
    char *pasted, *pasted_path; /* while the user is asked about that file */
    struct clipboard_read *clipboard;
};

bool keys_reach_program(const struct terminal_tab *tab);
bool keys_take(struct view *view, const struct input *input); /* as `input` of struct view_class */
void keys_mirror_modes(struct terminal_tab *tab);
void keys_tell_colours(const struct terminal_tab *tab);
void keys_tell_focus(const struct terminal_tab *tab);

/* All of these need a viewer. */

/* Gives the addresses on the screen to the user's terminal as hyperlinks, and returns whether there are any.
 */
bool links_draw(const struct terminal_tab *tab, const struct canvas *canvas);
bool links_may_touch(const struct term_frame *frame, int row);
/* Offers the address at that cell, or for a `row` of -1 the last on the screen. */
void links_offer(struct terminal_tab *tab, int row, int col);

/* Returns whether the text is the path of a file of this machine's, which the user is now asked about. */
bool files_offer(struct terminal_tab *tab, struct bytes pasted);
void files_paste_image(struct terminal_tab *tab);
void files_release(struct terminal_tab *tab);

bool browse_is_plain(const struct terminal_tab *tab); /* the program's screen is all that shows */
void browse_enter(struct terminal_tab *tab);
void browse_start_search(struct terminal_tab *tab);
void browse_leave(struct terminal_tab *tab);
void browse_scroll(struct terminal_tab *tab, int64_t lines);
void browse_key(struct terminal_tab *tab, struct key key);
void browse_paste(struct terminal_tab *tab, struct bytes text);
void browse_drag(struct terminal_tab *tab, const struct mouse *mouse);
void browse_found(struct terminal_tab *tab, const struct term_span *match);
void browse_frame_changed(struct terminal_tab *tab);

/* The role that marks a cell, or ROLE_COUNT. */
enum role browse_mark(const struct browse *browse, struct term_place place);

/* Draws the bar that says where the view is, and the cursor. */
void browse_draw(const struct terminal_tab *tab, const struct canvas *canvas);

#endif
