#include "grid.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static struct term_line *lines_new(int rows)
{
    return mem_zeroed((size_t)rows, sizeof(struct term_line));
}

static void lines_free(struct term_line *lines, int rows)
{
    for (int row = 0; lines && row < rows; row++)
        term_line_release(&lines[row]);
    free(lines);
}

void term_grid_init(struct term_grid *grid, int rows, int cols)
{
    *grid = (struct term_grid){.rows = rows, .cols = cols, .lines = lines_new(rows)};
}

void term_grid_release(struct term_grid *grid)
{
    lines_free(grid->lines, grid->rows);
    lines_free(grid->hidden, grid->rows);
    history_clear(&grid->history);
    buffer_release(&grid->scratch);
    *grid = (struct term_grid){0};
}

void term_grid_show_alternate(struct term_grid *grid, bool alternate)
{
    if (grid->hidden) {
        lines_free(grid->lines, grid->rows);
        grid->lines = TAKE(grid->hidden);
    }
    if (alternate) {
        grid->hidden = grid->lines;
        grid->lines = lines_new(grid->rows);
    }
}

static struct bytes encode(struct buffer *scratch, const struct term_line *line)
{
    buffer_truncate(scratch, 0);
    line_encode(line, scratch);
    return buffer_bytes(scratch);
}

void term_grid_scroll(struct term_grid *grid, int top, int bottom, int count, bool keep,
                      term_colour background)
{
    size_t moved = (size_t)(bottom - top - 1) * sizeof(struct term_line);
    struct term_line *first = &grid->lines[top], *last = &grid->lines[bottom - 1];

    for (int step = MIN(abs(count), bottom - top); step > 0; step--) {
        struct term_line leaving = count > 0 ? *first : *last;
        if (count > 0 && keep && top == 0 && !grid->hidden)
            history_push(&grid->history, encode(&grid->scratch, &leaving));
        leaving.wrapped = false;
        leaving.edition = ++grid->editions;
        line_erase(&leaving, 0, grid->cols, background);
        memmove(count > 0 ? first : first + 1, count > 0 ? first + 1 : first, moved);
        *(count > 0 ? last : first) = leaving;
    }
}

int64_t term_grid_first(const struct term_grid *grid)
{
    return grid->history.first;
}

int64_t term_grid_top(const struct term_grid *grid)
{
    return history_end(&grid->history);
}

int64_t term_grid_end(const struct term_grid *grid)
{
    return term_grid_top(grid) + grid->rows;
}

void term_grid_encode(const struct term_grid *grid, int64_t number, struct buffer *out)
{
    if (number < term_grid_first(grid) || number >= term_grid_end(grid))
        return;
    if (number >= term_grid_top(grid)) {
        line_encode(&grid->lines[number - term_grid_top(grid)], out);
        return;
    }
    struct bytes kept = history_at(&grid->history, number);
    buffer_add(out, kept.data, kept.length);
}

const struct term_line *term_grid_line(const struct term_grid *grid, int64_t number, struct term_line *spare)
{
    if (number >= term_grid_top(grid) && number < term_grid_end(grid))
        return &grid->lines[number - term_grid_top(grid)];
    bool kept = number >= term_grid_first(grid) && number < term_grid_top(grid);
    line_decode(kept ? history_at(&grid->history, number) : bytes_of(""), spare);
    return spare;
}

/* State for wrapping lines again: they go in at the old width, and come out at the new one. */
struct rewrap {
    int cols;
    struct history out;
    struct term_line filling;
    struct term_line spare;
    struct buffer scratch;
};

static void rewrap_break(struct rewrap *rewrap, bool wrapped)
{
    rewrap->filling.wrapped = wrapped;
    history_push(&rewrap->out, encode(&rewrap->scratch, &rewrap->filling));
    rewrap->filling.length = 0;
}

/* Returns where the cell at `followed` went. */
static struct term_place rewrap_line(struct rewrap *rewrap, const struct term_line *line, int followed)
{
    struct term_line *filling = &rewrap->filling;
    struct term_place place = {0};
    int end = line_extent(line);

    for (int col = 0; col < end; col++) {
        struct term_cell cell = line->cells[col];
        if (filling->length + cell.width > rewrap->cols)
            rewrap_break(rewrap, true);
        if (col == followed)
            place = (struct term_place){history_end(&rewrap->out), filling->length};
        cell.link = line_link(filling, line_link_at(line, col));
        if (cell.width)
            line_put(filling, filling->length, &cell);
    }
    if (followed >= end)
        place = (struct term_place){history_end(&rewrap->out), filling->length + followed - end};
    if (!line->wrapped)
        rewrap_break(rewrap, false);
    return place;
}

static void rewrap_history(struct rewrap *rewrap, const struct history *history)
{
    for (int64_t number = history->first; number < history_end(history); number++) {
        struct bytes kept = history_at(history, number);
        if (rewrap->filling.length == 0 && !line_encoded_is_wrapped(kept) &&
            kept.length <= (size_t)rewrap->cols) {
            history_push(&rewrap->out, kept);
            continue;
        }
        line_decode(kept, &rewrap->spare);
        rewrap_line(rewrap, &rewrap->spare, 0);
    }
}

/* Returns the main screen at the new size, and replaces the history. */
static struct term_line *rewrap_main(struct term_grid *grid, struct term_line *lines, int rows, int cols,
                                     struct grid_cursor *cursor)
{
    int used = grid->rows;
    while (used > cursor->row + 1 && line_extent(&lines[used - 1]) == 0)
        used--;
    lines[used - 1].wrapped = false;

    struct rewrap rewrap = {.cols = cols, .out.first = grid->history.first};
    rewrap_history(&rewrap, &grid->history);
    int64_t old_top = history_end(&rewrap.out);
    struct term_place place = {0};
    for (int row = 0; row < used; row++) {
        struct term_place moved = rewrap_line(&rewrap, &lines[row], cursor->col);
        if (row == cursor->row)
            place = moved;
    }

    /* A full screen stays full, and so takes lines back from the history. One that was cleared does not. */
    int64_t end = history_end(&rewrap.out);
    int64_t top = MIN(used == grid->rows ? end - rows : MAX(end - rows, old_top), place.line);
    top = MAX(top, rewrap.out.first);

    struct term_line *fitted = lines_new(rows);
    for (int64_t number = end - 1; number >= top; number--) {
        if (number - top < rows)
            line_decode(history_at(&rewrap.out, number), &fitted[number - top]);
        history_pop(&rewrap.out);
    }
    *cursor = (struct grid_cursor){(int)MAX(place.line - top, 0), MIN(place.col, cols - 1)};

    history_clear(&grid->history);
    grid->history = rewrap.out;
    term_line_release(&rewrap.filling);
    term_line_release(&rewrap.spare);
    buffer_release(&rewrap.scratch);
    lines_free(lines, grid->rows);
    return fitted;
}

/* The alternate screen is only cut: its program draws it again. */
static struct term_line *cut_alternate(const struct term_grid *grid, int rows, int cols)
{
    struct term_line *fitted = lines_new(rows);
    for (int row = 0; row < MIN(rows, grid->rows); row++) {
        fitted[row] = grid->lines[row];
        grid->lines[row] = (struct term_line){0};
        line_cut(&fitted[row], cols);
    }
    lines_free(grid->lines, grid->rows);
    return fitted;
}

void term_grid_resize(struct term_grid *grid, int rows, int cols, struct grid_cursor *cursor)
{
    cursor->row = MIN(cursor->row, grid->rows - 1);
    if (grid->hidden) {
        grid->hidden = rewrap_main(grid, grid->hidden, rows, cols, cursor);
        grid->lines = cut_alternate(grid, rows, cols);
    } else {
        grid->lines = rewrap_main(grid, grid->lines, rows, cols, cursor);
    }
    grid->rows = rows;
    grid->cols = cols;
    grid->layout++;
    for (int row = 0; row < rows; row++)
        term_grid_edit(grid, row);
}
