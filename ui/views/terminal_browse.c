#include <sys/param.h>

#include "terminal.h"

static const struct term_frame *frame_of(const struct terminal_tab *tab)
{
    return terminal_frame(tab->viewer);
}

static void hold_at(struct terminal_tab *tab, int64_t top)
{
    const struct term_frame *frame = frame_of(tab);
    struct browse *browse = &tab->browse;

    browse->top = MAX(frame->first, MIN(top, frame->live));
    browse->held = browse->active || browse->top < frame->live;
    terminal_scroll(tab->viewer, browse->held ? browse->top : TERM_FOLLOW);
}

static int64_t top_of(const struct terminal_tab *tab)
{
    return tab->browse.held ? tab->browse.top : frame_of(tab)->top;
}

/* Keeps the cursor on the screen, and off the first row, where the bar is. */
static void move_to(struct terminal_tab *tab, int64_t line, int col)
{
    const struct term_frame *frame = frame_of(tab);
    line = MAX(frame->first, MIN(line, frame->live + frame->rows - 1));
    tab->browse.cursor = (struct term_place){line, MAX(0, MIN(col, frame->cols - 1))};
    hold_at(tab, MAX(MIN(top_of(tab), line - 1), line - frame->rows + 1));
}

void browse_scroll(struct terminal_tab *tab, int64_t lines)
{
    struct browse *browse = &tab->browse;
    hold_at(tab, top_of(tab) + lines);
    if (browse->active)
        browse->cursor.line = MAX(browse->top, MIN(browse->cursor.line + lines, browse->top + tab->rows - 1));
}

void browse_enter(struct terminal_tab *tab)
{
    const struct term_frame *frame = frame_of(tab);
    if (tab->browse.active)
        return;
    tab->browse.active = true;
    tab->browse.selecting = SELECT_NOTHING;
    move_to(tab, MIN(frame->cursor.line, top_of(tab) + frame->rows - 1), frame->cursor.col);
}

void browse_leave(struct terminal_tab *tab)
{
    struct browse *browse = &tab->browse;
    if (browse->held)
        terminal_scroll(tab->viewer, TERM_FOLLOW);
    *browse = (struct browse){.layout = browse->layout, .query = browse->query};
}

void browse_frame_changed(struct terminal_tab *tab)
{
    const struct term_frame *frame = frame_of(tab);
    struct browse *browse = &tab->browse;

    if (browse->layout != frame->layout) {
        bool active = browse->active;
        browse->layout = frame->layout;
        browse_leave(tab);
        if (active)
            browse_enter(tab);
    }
    browse->top = MAX(browse->top, frame->first);
    browse->cursor.line = MAX(browse->cursor.line, frame->first);
}

static struct term_span selection(const struct browse *browse)
{
    bool upward = term_place_before(browse->cursor, browse->anchor);
    struct term_span span = {upward ? browse->cursor : browse->anchor,
                             upward ? browse->anchor : browse->cursor};

    span.end.col++;
    if (browse->selecting == SELECT_LINES) {
        span.start.col = 0;
        span.end.col = TERM_MAX_COLS;
    }
    return span;
}

static bool span_holds(struct term_span span, struct term_place place)
{
    return !term_place_before(place, span.start) && term_place_before(place, span.end);
}

enum role browse_mark(const struct browse *browse, struct term_place place)
{
    if (browse->selecting != SELECT_NOTHING && span_holds(selection(browse), place))
        return ROLE_SELECTED;
    return browse->outcome == MATCH_FOUND && span_holds(browse->match, place) ? ROLE_MATCH : ROLE_COUNT;
}

static void select_from_cursor(struct browse *browse, enum selecting how)
{
    if (browse->selecting == SELECT_NOTHING)
        browse->anchor = browse->cursor;
    browse->selecting = browse->selecting == how ? SELECT_NOTHING : how;
}

static void copy_selection(struct terminal_tab *tab)
{
    if (tab->browse.selecting == SELECT_NOTHING)
        select_from_cursor(&tab->browse, SELECT_LINES);
    tab->copying = true;
    terminal_copy(tab->viewer, selection(&tab->browse));
}

void browse_drag(struct terminal_tab *tab, const struct mouse *mouse)
{
    struct browse *browse = &tab->browse;
    if (mouse->action != MOUSE_PRESS && !browse->dragging)
        return;

    browse->cursor = (struct term_place){frame_of(tab)->top + mouse->row, mouse->col};
    browse->dragging = mouse->action != MOUSE_RELEASE;
    if (mouse->action == MOUSE_PRESS) {
        browse->anchor = browse->cursor;
        browse->selecting = SELECT_NOTHING;
    } else if (mouse->action == MOUSE_MOVE) {
        browse->selecting = SELECT_CHARACTERS;
    } else if (browse->selecting != SELECT_NOTHING) {
        copy_selection(tab);
    }
}

void browse_start_search(struct terminal_tab *tab)
{
    struct browse *browse = &tab->browse;
    browse_enter(tab);
    buffer_truncate(&browse->query, 0);
    browse->typing = true;
    browse->origin = browse->cursor;
    browse->outcome = MATCH_UNSOUGHT;
}

static void search(struct terminal_tab *tab, struct term_place from, bool backward)
{
    if (tab->browse.query.length)
        terminal_search(tab->viewer, buffer_text(&tab->browse.query), from, backward);
    else
        tab->browse.outcome = MATCH_UNSOUGHT;
}

void browse_found(struct terminal_tab *tab, const struct term_span *match)
{
    struct browse *browse = &tab->browse;
    if (!browse->active || browse->query.length == 0)
        return;

    browse->outcome = match ? MATCH_FOUND : MATCH_MISSING;
    if (!match)
        return;
    browse->match = *match;
    int64_t row = match->start.line - browse->top;
    if (row < 1 || row >= tab->rows)
        browse->top = match->start.line - tab->rows / 2;
    move_to(tab, match->start.line, match->start.col);
}

static void add_to_query(struct browse *browse, uint32_t point)
{
    if (point < KEYCODE_UNKNOWN && !text_is_unsafe(point) && browse->query.length < TERM_SEARCH_MAX_POINTS)
        buffer_add_utf8(&browse->query, point);
}

void browse_paste(struct terminal_tab *tab, struct bytes text)
{
    if (!tab->browse.typing)
        return;
    uint32_t point;
    for (size_t length; text.length && (length = utf8_decode(text, &point)); text = bytes_from(text, length))
        add_to_query(&tab->browse, point);
    search(tab, tab->browse.origin, true);
}

static bool is_control(struct key key, char letter)
{
    return key.mods == MOD_CTRL && key.code == (uint32_t)letter;
}

static void edit_query(struct terminal_tab *tab, struct key key)
{
    struct browse *browse = &tab->browse;
    size_t length = browse->query.length;

    if (key.code == KEYCODE_ENTER) {
        browse->typing = false;
        return;
    }
    if (key.code == KEYCODE_ESCAPE || is_control(key, 'c')) {
        browse->typing = false;
        buffer_truncate(&browse->query, 0);
        move_to(tab, browse->origin.line, browse->origin.col);
    } else if (key.code == KEYCODE_BACKSPACE || is_control(key, 'h')) {
        while (length > 0 && (browse->query.data[--length] & 0xc0) == 0x80)
            continue;
        buffer_truncate(&browse->query, length);
    } else if (is_control(key, 'u')) {
        buffer_truncate(&browse->query, 0);
    } else if (key.mods == 0) {
        add_to_query(browse, key.code);
    }
    search(tab, browse->origin, true);
}

static int last_col(const struct terminal_tab *tab)
{
    const struct term_frame *frame = frame_of(tab);
    int64_t row = tab->browse.cursor.line - frame->top;
    return row >= 0 && row < frame->rows ? frame->lines[row].length - 1 : frame->cols - 1;
}

static bool move_by_key(struct terminal_tab *tab, struct key key)
{
    struct term_place at = tab->browse.cursor;
    uint32_t code = key.mods ? 0 : key.code;

    if (code == KEYCODE_UP || code == 'k')
        move_to(tab, at.line - 1, at.col);
    else if (code == KEYCODE_DOWN || code == 'j')
        move_to(tab, at.line + 1, at.col);
    else if (code == KEYCODE_LEFT || code == 'h')
        move_to(tab, at.line, at.col - 1);
    else if (code == KEYCODE_RIGHT || code == 'l')
        move_to(tab, at.line, at.col + 1);
    else if (code == KEYCODE_HOME || code == '0')
        move_to(tab, at.line, 0);
    else if (code == KEYCODE_END || code == '$')
        move_to(tab, at.line, last_col(tab));
    else if (code == 'g' || code == 'G')
        move_to(tab, code == 'g' ? 0 : INT64_MAX, 0);
    else if (key.code == KEYCODE_PAGE_UP || is_control(key, 'b'))
        browse_scroll(tab, 1 - tab->rows);
    else if (key.code == KEYCODE_PAGE_DOWN || is_control(key, 'f'))
        browse_scroll(tab, tab->rows - 1);
    else if (is_control(key, 'u') || is_control(key, 'd'))
        browse_scroll(tab, key.code == 'u' ? -tab->rows / 2 : tab->rows / 2);
    else
        return false;
    return true;
}

void browse_key(struct terminal_tab *tab, struct key key)
{
    struct browse *browse = &tab->browse;
    if (browse->typing) {
        edit_query(tab, key);
        return;
    }
    if (move_by_key(tab, key))
        return;

    uint32_t code = is_control(key, 'c') ? 'q' : key.mods ? 0 : key.code;
    if (code == '/' || code == '?') {
        browse_start_search(tab);
    } else if (code == 'n' || code == 'N') {
        search(tab, browse->cursor, code == 'n');
    } else if (code == 'v' || code == ' ' || code == 'V') {
        select_from_cursor(browse, code == 'V' ? SELECT_LINES : SELECT_CHARACTERS);
    } else if (code == 'y' || code == KEYCODE_ENTER) {
        copy_selection(tab);
        browse_leave(tab);
    } else if (code == KEYCODE_ESCAPE && browse->selecting != SELECT_NOTHING) {
        browse->selecting = SELECT_NOTHING;
    } else if (code == KEYCODE_ESCAPE || code == 'q') {
        browse_leave(tab);
    }
}

static const char *hint(const struct terminal_tab *tab)
{
    const struct browse *browse = &tab->browse;
    if (!browse->active)
        return tab->live ? "type, or scroll down, to return" : "";
    if (browse->selecting != SELECT_NOTHING)
        return "y copy  Esc cancel";
    if (browse->outcome != MATCH_UNSOUGHT)
        return "n older  N newer  v select  y copy  q back";
    return "/ search  v select  V lines  y copy  q back";
}

void browse_draw(const struct terminal_tab *tab, const struct canvas *canvas)
{
    const struct term_frame *frame = frame_of(tab);
    const struct browse *browse = &tab->browse;
    if (!browse->held || frame->rows == 0)
        return;

    /* The bar hides a row: the first, unless there is no scrolling up to see that one. */
    int64_t cursor_row = browse->cursor.line - frame->top;
    bool below = browse->active
                     ? cursor_row == 0 || (frame->top == frame->first && cursor_row < canvas->rows - 1)
                     : frame->top == frame->first;
    int bar_row = below ? canvas->rows - 1 : 0;
    struct pen pen = pen_on(canvas, bar_row, ROLE_CURRENT);
    AUTO_FREE char *position =
        str_format(" %s%lld/%lld ", canvas_glyph(canvas, GLYPH_UP), (long long)(frame->live - frame->top),
                   (long long)(frame->live - frame->first));
    pen_right(&pen, ROLE_TEXT, position);
    if (browse->outcome == MATCH_MISSING)
        pen_right(&pen, ROLE_WARNING, browse->typing ? " no match" : " no more matches");

    pen_text(&pen, ROLE_STRONG, browse->typing ? " Search up: " : " Scrollback  ");
    pen_text(&pen, ROLE_TEXT, browse->typing ? buffer_text(&browse->query) : hint(tab));
    if (browse->typing)
        canvas_cursor(canvas, bar_row, pen.col);
    else if (browse->active && cursor_row >= 0 && cursor_row < canvas->rows)
        canvas_cursor(canvas, (int)cursor_row, browse->cursor.col);
}

bool browse_is_plain(const struct terminal_tab *tab)
{
    return !tab->browse.held && tab->browse.selecting == SELECT_NOTHING;
}
