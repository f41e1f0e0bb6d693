#include "terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "views.h"

enum { OFFER_SHOWN_BYTES = 400 };

_Static_assert((int)STYLE_BOLD == TERM_BOLD && (int)STYLE_DIM == TERM_DIM &&
                   (int)STYLE_ITALIC == TERM_ITALIC && (int)STYLE_UNDERLINE == TERM_UNDERLINE &&
                   (int)STYLE_REVERSE == TERM_REVERSE && (int)STYLE_BLINK == TERM_BLINK &&
                   (int)STYLE_STRIKE == TERM_STRIKE && (int)STYLE_HIDDEN == TERM_HIDDEN &&
                   COLOUR_RGB_BASE == TERM_RGB,
               "a cell's style is drawn as it is");

static struct terminal_tab *tab_of(const struct view *view)
{
    return (struct terminal_tab *)view;
}

static bool has_terminal(const struct session_status *session)
{
    return session->live.output != OUTPUT_NO_TERMINAL;
}

static void touch_up(struct view *view, const struct canvas *canvas, bool focused);

static void on_frame(void *owner)
{
    struct terminal_tab *tab = owner;
    bool was_plain = browse_is_plain(tab);
    browse_frame_changed(tab);

    const struct term_frame *frame = terminal_frame(tab->viewer);
    bool same_shape = frame->rows == tab->drawn_rows;
    /* An address can run over rows that have not changed. */
    for (int row = 0; same_shape && row < frame->rows; row++)
        same_shape = frame->lines[row].edition != frame->edition || !links_may_touch(frame, row);
    if (was_plain && same_shape && ui_touch_up(&tab->view, touch_up))
        terminal_more(tab->viewer);
    else
        ui_redraw(tab->view.ui);
}

static void on_found(void *owner, const struct term_span *match)
{
    struct terminal_tab *tab = owner;
    browse_found(tab, match);
    ui_redraw(tab->view.ui);
}

/* Text that nobody asked for is a clipboard write without consent. */
static void on_copied(void *owner, struct bytes text)
{
    struct terminal_tab *tab = owner;
    if (tab->copying && text.length)
        ui_copy(tab->view.ui, text);
    tab->copying = false;
}

static void on_bell(void *owner)
{
    const struct terminal_tab *tab = owner;
    ui_bell(tab->view.ui);
}

static void on_clipboard(void *owner, struct bytes text)
{
    struct terminal_tab *tab = owner;
    struct ui *ui = tab->view.ui;
    AUTO_FREE char *prefix = str_copy(ui_key_for(ui, "prefix"));

    buffer_truncate(&tab->offer, 0);
    buffer_add(&tab->offer, text.data, text.length);
    ui_say(ui, ROLE_WARNING, "The program wants to copy %s to your clipboard. %s %s shows it.",
           size_label(text.length).text, prefix, ui_key_for(ui, "clipboard"));
}

static void on_refused(void *owner, const char *why)
{
    const struct terminal_tab *tab = owner;
    ui_say(tab->view.ui, ROLE_WARNING, "%s", why);
}

static void disconnect(struct terminal_tab *tab, const char *problem)
{
    terminal_close(TAKE(tab->viewer));
    str_replace(&tab->problem, problem);
    buffer_release(&tab->browse.query);
    tab->browse = (struct browse){0};
    tab->rows = tab->cols = tab->drawn_rows = 0;
    tab->lost = tab->copying = false;
    keys_mirror_modes(tab);
}

/* When a session ends, its screen stays up until the saved one takes its place. */
static void on_lost(void *owner, const struct error *why)
{
    struct terminal_tab *tab = owner;
    tab->lost = true;
    if (tab->is_shell) {
        if (why)
            ui_fail(tab->view.ui, "The shell did not start", why->message);
        ui_shell_ended(tab->view.ui);
        return;
    }
    /* It has left no screen, or has none: draw_absence() says which. */
    bool absent = why ? why->code == ENOENT || why->code == ESRCH || why->code == ENOTTY
                      : tab->live && terminal_frame(tab->viewer)->rows == 0;
    if (absent)
        disconnect(tab, NULL);
    else if (why || !tab->live)
        disconnect(tab, why ? why->message : "The terminal helper ended.");
    ui_redraw(tab->view.ui);
}

/* Connects before the status says whether there is a terminal, so that the first keys are not lost. */
static void connect_tab(struct view *view)
{
    static const struct terminal_handlers handlers = {on_frame,     on_found,   on_copied, on_bell,
                                                      on_clipboard, on_refused, on_lost};
    struct terminal_tab *tab = tab_of(view);
    struct error err;

    disconnect(tab, NULL);
    tab->live = view->running;
    tab->cut_off = view->session->machine && view->session->unreachable;
    const struct terminal_extent extent = ui_pane_extent(view->ui);
    tab->viewer = terminal_open(ui_events(view->ui), view->session, tab->is_shell ? &extent : NULL, &handlers,
                                tab, &err);
    if (!tab->viewer)
        str_replace(&tab->problem, err.message);
    keys_tell_colours(tab);
    keys_tell_focus(tab);
}

static void close_tab(struct view *view)
{
    struct terminal_tab *tab = tab_of(view);
    disconnect(tab, NULL);
    buffer_release(&tab->offer);
    buffer_release(&tab->consented);
    files_release(tab);
    free(tab->link);
}

static void open_shell(struct view *view)
{
    tab_of(view)->is_shell = true;
    connect_tab(view);
}

static void changed(struct view *view, UNUSED const struct message *event)
{
    struct terminal_tab *tab = tab_of(view);
    bool cut_off = view->session->machine && view->session->unreachable, is_back = tab->cut_off && !cut_off;
    tab->cut_off = cut_off;
    bool has_come = view->running && !tab->viewer && !tab->problem && has_terminal(view->session);
    if (view->running != tab->live || has_come || (is_back && !tab->is_shell))
        connect_tab(view);
}

static void shown(struct view *view, bool visible, bool focused)
{
    struct terminal_tab *tab = tab_of(view);
    tab->focused = visible && focused;
    keys_tell_focus(tab);
    keys_mirror_modes(tab);
}

static void draw_line(const struct terminal_tab *tab, const struct canvas *canvas, int row)
{
    static const struct term_cell blank = {.style = {TERM_DEFAULT, TERM_DEFAULT, 0}, .width = 1};
    const struct term_frame *frame = terminal_frame(tab->viewer);
    const struct term_line *line = &frame->lines[row];
    bool marks = tab->browse.selecting != SELECT_NOTHING || tab->browse.outcome == MATCH_FOUND;

    for (int col = 0; col < MIN(canvas->cols, marks ? MAX(line->length, 1) : line->length); col++) {
        const struct term_cell *cell = col < line->length ? &line->cells[col] : &blank;
        struct style style = {cell->style.fg, cell->style.bg, cell->style.flags};
        enum role mark =
            marks ? browse_mark(&tab->browse, (struct term_place){frame->top + row, col}) : ROLE_COUNT;
        if (cell->width)
            canvas_cell(canvas, row, col, cell->points, cell->count, cell->width,
                        mark == ROLE_COUNT ? style : canvas_style(canvas, mark));
    }
}

static void draw_absence(const struct terminal_tab *tab, const struct canvas *canvas)
{
    AUTO_FREE char *hint =
        str_format("It left no screen. Press %s to resume it.", ui_key_for(tab->view.ui, "resume"));

    if (tab->problem)
        canvas_notice(canvas, "The terminal cannot be shown", tab->problem);
    else if (!tab->view.running)
        canvas_notice(canvas, "This session has stopped", hint);
    else if (!tab->view.session->starting && !has_terminal(tab->view.session))
        canvas_notice(canvas, "This session has no terminal",
                      "It runs on pipes: its output goes to the weir run that started it.");
}

static void finish_drawing(struct terminal_tab *tab, const struct canvas *canvas, bool focused)
{
    const struct term_frame *frame = terminal_frame(tab->viewer);
    int64_t cursor_row = frame->cursor.line - frame->top;
    bool visible =
        !tab->browse.active && frame->modes.cursor_visible && cursor_row >= 0 && cursor_row < canvas->rows;

    if (focused)
        canvas_cursor(canvas, visible ? (int)cursor_row : -1, frame->cursor.col);
    browse_draw(tab, canvas);
    keys_mirror_modes(tab);
}

/* The echo of a key redraws one row, not the whole dashboard. */
static void touch_up(struct view *view, const struct canvas *canvas, bool focused)
{
    struct terminal_tab *tab = tab_of(view);
    const struct term_frame *frame = terminal_frame(tab->viewer);

    for (int row = 0; row < MIN(frame->rows, canvas->rows); row++) {
        if (frame->lines[row].edition != frame->edition)
            continue;
        draw_line(tab, canvas, row);
        for (int col = frame->lines[row].length; col < canvas->cols; col++)
            canvas_cell(canvas, row, col, NULL, 0, 1, STYLE_PLAIN);
    }
    finish_drawing(tab, canvas, focused);
}

static void draw(struct view *view, const struct canvas *canvas, bool focused)
{
    struct terminal_tab *tab = tab_of(view);
    if (!tab->viewer) {
        draw_absence(tab, canvas);
        return;
    }
    if (canvas->rows != tab->rows || canvas->cols != tab->cols)
        terminal_resize(tab->viewer, tab->rows = canvas->rows, tab->cols = canvas->cols);

    const struct term_frame *frame = terminal_frame(tab->viewer);
    for (int row = 0; row < MIN(frame->rows, canvas->rows); row++)
        draw_line(tab, canvas, row);
    tab->has_links = links_draw(tab, canvas);
    finish_drawing(tab, canvas, focused);
    tab->drawn_rows = frame->rows;
    terminal_more(tab->viewer);
}

static bool captures(const struct view *view)
{
    const struct terminal_tab *tab = tab_of(view);
    return tab->browse.active || (tab->viewer && tab->live);
}

static void move(struct view *view, enum motion motion)
{
    struct terminal_tab *tab = tab_of(view);
    const int64_t lines[] = {
        [MOTION_UP] = -1,
        [MOTION_DOWN] = 1,
        [MOTION_PAGE_UP] = 1 - tab->rows,
        [MOTION_PAGE_DOWN] = tab->rows - 1,
        [MOTION_FIRST] = INT32_MIN,
        [MOTION_LAST] = INT32_MAX,
    };
    if (tab->viewer)
        browse_scroll(tab, lines[motion]);
}

static bool has_screen(const struct view *view)
{
    const struct terminal_tab *tab = tab_of(view);
    return tab->viewer && terminal_frame(tab->viewer)->rows > 0;
}

static void open_scrollback(struct view *view)
{
    browse_enter(tab_of(view));
}

static void open_search(struct view *view)
{
    browse_start_search(tab_of(view));
}

static bool has_offer(const struct view *view)
{
    return tab_of(view)->offer.length > 0;
}

static void accept_offer(struct view *view)
{
    ui_copy(view->ui, buffer_bytes(&tab_of(view)->consented));
}

/* The program may offer something else while the question is up. What is copied is what was shown. */
static void show_offer(struct view *view)
{
    struct terminal_tab *tab = tab_of(view);
    buffer_release(&tab->consented);
    tab->consented = tab->offer;
    tab->offer = (struct buffer){0};

    struct bytes content = buffer_bytes(&tab->consented);
    AUTO_FREE char *title = str_format("Copy %s to your clipboard?", size_label(content.length).text);
    AUTO_BUFFER struct buffer text = {0};
    text_escape_into(&text, (struct bytes){content.data, MIN(content.length, OFFER_SHOWN_BYTES)});
    if (content.length > OFFER_SHOWN_BYTES)
        buffer_addf(&text, "\n\n...and %s more.", size_label(content.length - OFFER_SHOWN_BYTES).text);
    view_confirm(view, title, buffer_text(&text), accept_offer);
}

static bool has_links(const struct view *view)
{
    return has_screen(view) && tab_of(view)->has_links;
}

static void offer_link(struct view *view)
{
    links_offer(tab_of(view), -1, 0);
}

static bool is_live(const struct view *view)
{
    return keys_reach_program(tab_of(view));
}

static void paste_image(struct view *view)
{
    files_paste_image(tab_of(view));
}

static const struct action actions[] = {
    {"link", "c", "link", "show the last address on the screen, to copy or open", .run_in = offer_link,
     has_links},
    {"paste_image", "v", "image", "paste the image that is on your clipboard", .run_in = paste_image,
     is_live},
    {"scrollback", "[", "scrollback", "scroll back, select and copy", .run_in = open_scrollback, has_screen},
    {"search", "ctrl-f", NULL, "search the screen and the scrollback", .run_in = open_search, has_screen},
    {"clipboard", "y", "clipboard", "see what the program wants to copy", .run_in = show_offer, has_offer},
    {0},
};

const struct view_class terminal_view = {
    .title = "Terminal",
    .size = sizeof(struct terminal_tab),
    .actions = actions,
    .open = connect_tab,
    .close = close_tab,
    .draw = draw,
    .changed = changed,
    .shown = shown,
    .move = move,
    .input = keys_take,
    .captures = captures,
};

const struct view_class shell_view = {
    .title = "Shell",
    .size = sizeof(struct terminal_tab),
    .actions = actions,
    .open = open_shell,
    .close = close_tab,
    .draw = draw,
    .shown = shown,
    .move = move,
    .input = keys_take,
    .captures = captures,
};
