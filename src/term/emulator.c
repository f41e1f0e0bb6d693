#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "emulator_private.h"

static int clamp(int number, int least, int most)
{
    return MAX(least, MIN(number, most));
}

/* libvterm's positions are not trusted to lie on the screen. */
static VTermRect on_screen(const struct term_grid *grid, VTermRect rect)
{
    return (VTermRect){clamp(rect.start_row, 0, grid->rows), clamp(rect.end_row, 0, grid->rows),
                       clamp(rect.start_col, 0, grid->cols), clamp(rect.end_col, 0, grid->cols)};
}

static int on_glyph(VTermGlyphInfo *info, VTermPos at, void *user)
{
    struct emulator *emulator = user;
    struct term_grid *grid = &emulator->grid;
    struct term_cell cell = {
        .points = {emulator->real_point ? emulator->real_point : info->chars[0]},
        .style = emulator->style,
        .count = 1,
        .width = info->width == 2 ? 2 : 1,
    };
    if (at.row < 0 || at.row >= grid->rows || at.col < 0 || at.col + cell.width > grid->cols ||
        !point_may_lead(cell.points[0]))
        return 1;

    struct term_line *line = term_grid_edit(grid, at.row);
    if (emulator->in_text && at.col == 0 && at.row > 0)
        term_grid_edit(grid, at.row - 1)->wrapped = true;
    if (emulator->inserting)
        line_shift(line, at.col, grid->cols, cell.width, TERM_DEFAULT);
    cell.link = line_link(line, emulator->link);
    line_put(line, at.col, &cell);

    emulator->in_text = true;
    emulator->last = (struct grid_cursor){at.row, at.col};
    emulator->last_point = cell.points[0];
    return 1;
}

static int on_scroll(VTermRect rect, int upward, int leftward, void *user)
{
    struct emulator *emulator = user;
    struct term_grid *grid = &emulator->grid;

    rect = on_screen(grid, rect);
    if (rect.start_row >= rect.end_row || rect.start_col >= rect.end_col)
        return 1;
    if (upward)
        term_grid_scroll(grid, rect.start_row, rect.end_row, upward, !emulator->deleting_lines,
                         emulator->style.bg);
    for (int row = rect.start_row; leftward && row < rect.end_row; row++)
        line_shift(term_grid_edit(grid, row), rect.start_col, rect.end_col, -leftward, emulator->style.bg);
    return 1;
}

static int on_erase(VTermRect rect, UNUSED int selective, void *user)
{
    struct emulator *emulator = user;
    struct term_grid *grid = &emulator->grid;

    rect = on_screen(grid, rect);
    for (int row = rect.start_row; row < rect.end_row && rect.start_col < rect.end_col; row++) {
        line_erase(term_grid_edit(grid, row), rect.start_col, rect.end_col, emulator->style.bg);
        if (rect.end_col == grid->cols)
            grid->lines[row].wrapped = false;
    }
    return 1;
}

static int on_property(VTermProp property, VTermValue *value, void *user)
{
    struct emulator *emulator = user;
    if (property == VTERM_PROP_CURSORVISIBLE)
        emulator->modes.cursor_visible = value->boolean;
    else if (property == VTERM_PROP_MOUSE)
        emulator->modes.mouse = value->number != VTERM_PROP_MOUSE_NONE;
    return 1;
}

static void on_output(const char *bytes, size_t length, void *user)
{
    struct emulator *emulator = user;
    emulator->handlers->write(emulator->owner, (struct bytes){(const uint8_t *)bytes, length});
}

void emulator_reset(struct emulator *emulator)
{
    term_grid_show_alternate(&emulator->grid, false);
    emulator->style = TERM_PLAIN;
    emulator->modes = (struct term_modes){.cursor_visible = true};
    emulator->memory[0] = emulator->memory[1] = (struct screen_memory){.style = TERM_PLAIN};
    emulator->inserting = emulator->drawing = emulator->in_text = emulator->brackets_pastes = false;
    free(TAKE(emulator->link));
    vterm_state_reset(emulator->state, 1);
    emulator_tell_vterm(emulator, "\033[?1000l\033[?1006l\033[?1004l");
}

struct emulator *emulator_new(int rows, int cols, const struct emulator_handlers *handlers, void *owner)
{
    static const VTermStateCallbacks callbacks = {
        .putglyph = on_glyph,
        .scrollrect = on_scroll,
        .erase = on_erase,
        .settermprop = on_property,
    };
    struct emulator *emulator = NEW(struct emulator);
    emulator->handlers = handlers;
    emulator->owner = owner;
    term_grid_init(&emulator->grid, clamp(rows, 1, TERM_MAX_ROWS), clamp(cols, TERM_MIN_COLS, TERM_MAX_COLS));

    emulator->vterm = vterm_new(emulator->grid.rows, emulator->grid.cols);
    vterm_set_utf8(emulator->vterm, 1);
    vterm_output_set_callback(emulator->vterm, on_output, emulator);
    emulator->state = vterm_obtain_state(emulator->vterm);
    vterm_state_set_callbacks(emulator->state, &callbacks, emulator);
    emulator_reset(emulator);
    return emulator;
}

void emulator_free(struct emulator *emulator)
{
    if (!emulator)
        return;
    vterm_free(emulator->vterm);
    scanner_release(&emulator->scanner);
    term_grid_release(&emulator->grid);
    free(emulator->link);
    free(emulator->title);
    free(emulator);
}

void emulator_tell_vterm(struct emulator *emulator, const char *format, ...)
{
    char text[64]; /* a few short sequences, with numbers of five digits at most */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    emulator->in_text = false;
    vterm_input_write(emulator->vterm, text, strlen(text));
}

static int point_width(uint32_t point)
{
    enum { EMOJI_FIRST = 0x1f300, EMOJI_LAST = 0x1faff };
    int width = wcwidth((wchar_t)point);
    if (width >= 0)
        return width;
    return point >= EMOJI_FIRST && point <= EMOJI_LAST ? 2 : 1; /* newer than the C library */
}

/* Marks join the character before them. So do a skin tone, and what follows a joiner, after an emoji. */
static bool joins(const struct term_cell *cell, uint32_t point, int width)
{
    enum { TONE_FIRST = 0x1f3fb, TONE_LAST = 0x1f3ff };
    bool is_tone = point >= TONE_FIRST && point <= TONE_LAST;
    return width == 0 || (cell->width == 2 && (is_tone || cell->points[cell->count - 1] == TERM_JOINER));
}

/* libvterm's table of widths is old, so it is shown a stand-in of the right width. */
void emulator_put_point(struct emulator *emulator, uint32_t point)
{
    int width = point_width(point);
    if (emulator->in_text && point_may_follow(point)) {
        struct term_cell *cell =
            &term_grid_edit(&emulator->grid, emulator->last.row)->cells[emulator->last.col];
        if (joins(cell, point, width)) {
            if (cell->count < TERM_CELL_POINTS)
                cell->points[cell->count++] = point;
            return;
        }
    }
    if (width == 0 || !point_may_lead(point))
        return;

    const char *stand_in = width == 2 ? "\u4e00" : "\u00e9";
    emulator->real_point = point;
    vterm_input_write(emulator->vterm, stand_in, strlen(stand_in));
    emulator->real_point = 0;
}

struct bytes emulator_feed(struct emulator *emulator, struct bytes output)
{
    if (emulator->awaited)
        controls_answer_colour(emulator);

    struct token token;
    while (!emulator->awaited && scanner_next(&emulator->scanner, &output, &token)) {
        if (token.kind == TOKEN_ASCII)
            vterm_input_write(emulator->vterm, (const char *)token.text.data, token.text.length);
        else if (token.kind == TOKEN_POINT)
            emulator_put_point(emulator, token.point);
        else
            controls_run(emulator, &token);
    }
    return output;
}

bool emulator_awaits_colour(const struct emulator *emulator)
{
    return emulator->awaited != 0;
}

struct grid_cursor emulator_position(const struct emulator *emulator)
{
    VTermPos at;
    vterm_state_get_cursorpos(emulator->state, &at);
    return (struct grid_cursor){clamp(at.row, 0, emulator->grid.rows - 1),
                                clamp(at.col, 0, emulator->grid.cols - 1)};
}

void emulator_move(struct emulator *emulator, struct grid_cursor to)
{
    emulator_tell_vterm(emulator, "\033[H"); /* in origin mode, positions count from where this leads */
    int row = MAX(to.row - emulator_position(emulator).row, 0);
    emulator_tell_vterm(emulator, "\033[%d;%dH", row + 1, to.col + 1);
}

static void fit_vterm(struct emulator *emulator, struct grid_cursor cursor)
{
    emulator_tell_vterm(emulator, "\033[r\033[H");
    vterm_set_size(emulator->vterm, emulator->grid.rows, emulator->grid.cols);
    emulator_move(emulator, cursor);
}

void emulator_resize(struct emulator *emulator, int rows, int cols)
{
    struct term_grid *grid = &emulator->grid;
    rows = clamp(rows, 1, TERM_MAX_ROWS);
    cols = clamp(cols, TERM_MIN_COLS, TERM_MAX_COLS);
    if (rows == grid->rows && cols == grid->cols)
        return;

    struct grid_cursor cursor = emulator_position(emulator);
    term_grid_resize(grid, rows, cols, grid->hidden ? &emulator->memory[0].cursor : &cursor);
    fit_vterm(emulator, cursor);
}

int emulator_load(struct emulator *emulator, struct bytes saved, struct error *err)
{
    struct term_grid grid;
    if (term_grid_load(&grid, saved, err) < 0)
        return -1;
    term_grid_release(&emulator->grid);
    emulator->grid = grid;

    int last = grid.rows - 1;
    while (last > 0 && line_extent(&grid.lines[last]) == 0)
        last--;
    fit_vterm(emulator, (struct grid_cursor){last, MIN(line_extent(&grid.lines[last]), grid.cols - 1)});
    emulator->modes.cursor_visible = false;
    return 0;
}

const struct term_grid *emulator_grid(const struct emulator *emulator)
{
    return &emulator->grid;
}

struct term_modes emulator_modes(const struct emulator *emulator)
{
    struct term_modes modes = emulator->modes;
    modes.alternate = emulator->grid.hidden != NULL;
    modes.kitty_keys = emulator->memory[modes.alternate].kitty_keys & 1;
    return modes;
}

struct term_place emulator_cursor(const struct emulator *emulator)
{
    struct grid_cursor at = emulator_position(emulator);
    return (struct term_place){term_grid_top(&emulator->grid) + at.row, at.col};
}

const char *emulator_title(const struct emulator *emulator)
{
    return emulator->title ?: "";
}

bool emulator_brackets_pastes(const struct emulator *emulator)
{
    return emulator->brackets_pastes;
}

bool emulator_is_drawing(const struct emulator *emulator)
{
    return emulator->drawing;
}

void emulator_key(struct emulator *emulator, struct bytes key)
{
    static const struct {
        const char *bytes;
        VTermKey key;
    } cursor_keys[] = {
        {"\033[A", VTERM_KEY_UP},   {"\033[B", VTERM_KEY_DOWN}, {"\033[C", VTERM_KEY_RIGHT},
        {"\033[D", VTERM_KEY_LEFT}, {"\033[H", VTERM_KEY_HOME}, {"\033[F", VTERM_KEY_END},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cursor_keys); i++) {
        if (bytes_equal(key, bytes_of(cursor_keys[i].bytes))) {
            vterm_keyboard_key(emulator->vterm, cursor_keys[i].key, VTERM_MOD_NONE);
            return;
        }
    }
    emulator->handlers->write(emulator->owner, key);
}

void emulator_paste(struct emulator *emulator, struct bytes text)
{
    vterm_keyboard_start_paste(emulator->vterm);
    emulator->handlers->write(emulator->owner, text);
    vterm_keyboard_end_paste(emulator->vterm);
}

void emulator_focus(struct emulator *emulator, bool focused)
{
    if (focused)
        vterm_state_focus_in(emulator->state);
    else
        vterm_state_focus_out(emulator->state);
}

void emulator_mouse(struct emulator *emulator, struct term_pointer event)
{
    if (!emulator->modes.mouse)
        return;
    VTermModifier mods = (VTermModifier)(event.mods & VTERM_ALL_MODS_MASK);
    vterm_mouse_move(emulator->vterm, clamp(event.row, 0, emulator->grid.rows - 1),
                     clamp(event.col, 0, emulator->grid.cols - 1), mods);
    if (event.button >= 1 && event.button <= 5)
        vterm_mouse_button(emulator->vterm, event.button, event.pressed, mods);
}
