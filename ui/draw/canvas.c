#include "canvas.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "grid.h"
#include "weir/base.h"

static const struct grid_cell blank = {.point = ' ', .fg = COLOUR_DEFAULT, .bg = COLOUR_DEFAULT, .width = 1};

struct canvas grid_begin(struct grid *grid, int rows, int cols)
{
    if (!grid->cells || rows != grid->rows || cols != grid->cols)
        grid->cells = mem_resize(grid->cells, (size_t)rows * (size_t)cols + 1, sizeof(*grid->cells));
    grid->rows = rows;
    grid->cols = cols;
    grid->cursor_row = grid->cursor_col = -1;
    grid->cluster_count = 0;
    strings_release(&grid->links);
    for (int i = 0; i < rows * cols; i++)
        grid->cells[i] = blank;
    return (struct canvas){.grid = grid, .rows = rows, .cols = cols};
}

void grid_release(struct grid *grid)
{
    free(TAKE(grid->cells));
    free(TAKE(grid->clusters));
    strings_release(&grid->links);
}

struct canvas canvas_part(const struct canvas *canvas, int row, int col, int rows, int cols)
{
    int bottom = MIN(row + rows, canvas->rows), right = MIN(col + cols, canvas->cols);
    row = MAX(row, 0);
    col = MAX(col, 0);
    return (struct canvas){canvas->grid, canvas->top + row, canvas->left + col, MAX(bottom - row, 0),
                           MAX(right - col, 0)};
}

static bool inside(const struct canvas *canvas, int row, int col)
{
    return row >= 0 && row < canvas->rows && col >= 0 && col < canvas->cols;
}

bool canvas_holds(const struct canvas *canvas, int screen_row, int screen_col)
{
    return inside(canvas, screen_row - canvas->top, screen_col - canvas->left);
}

/* Half a wide character cannot be shown, so covering one half blanks the other. */
static void make_room(struct grid_cell *cell)
{
    if (cell->width == 1)
        return;
    struct grid_cell *left = cell->width == 0 ? cell - 1 : cell;
    left[0] = left[1] = (struct grid_cell){.point = ' ', .fg = left->fg, .bg = left->bg, .width = 1};
}

static uint32_t ascii_for(uint32_t point)
{
    if (point == 0x2500 || point == 0x2501 || point == 0x2550 || (point >= 0x2010 && point <= 0x2015))
        return '-';
    if (point == 0x2502 || point == 0x2503 || point == 0x2551)
        return '|';
    if (point >= 0x2500 && point <= 0x257f)
        return '+';
    if (point >= 0x2580 && point <= 0x259f)
        return '#';
    return point == 0xa0 ? ' ' : '?';
}

static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || point > 0x10ffff ||
           (point >= 0xd800 && point <= 0xdfff);
}

/* A terminal that honours these would reorder the whole line, beyond the pane that holds them. */
static bool reorders(uint32_t point)
{
    return point == 0x061c || point == 0x200e || point == 0x200f || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

static void attach_cluster(struct grid *grid, struct grid_cell *cell, const uint32_t *points, size_t count)
{
    struct grid_cluster cluster = {.points = {cell->point}, .count = 1};
    for (size_t i = 1; i < count && cluster.count < CLUSTER_MAX_POINTS; i++)
        if (!is_control(points[i]) && !reorders(points[i]))
            cluster.points[cluster.count++] = points[i];
    if (cluster.count == 1 || grid->cluster_count == UINT16_MAX)
        return;
    *ARRAY_PUSH(grid->clusters, grid->cluster_count) = cluster;
    cell->cluster = (uint16_t)grid->cluster_count;
    cell->cluster_hash =
        (uint32_t)bytes_hash((struct bytes){(uint8_t *)cluster.points, sizeof(cluster.points)});
}

void canvas_cell(const struct canvas *canvas, int row, int col, const uint32_t *points, size_t count,
                 int width, struct style style)
{
    if (!inside(canvas, row, col))
        return;
    struct grid *grid = canvas->grid;
    bool wide = width > 1 && col + 1 < canvas->cols;
    bool shown = count > 0 && !is_control(points[0]) && !reorders(points[0]) && (wide || width <= 1);
    struct grid_cell *cell = grid_at(grid, canvas->top + row, canvas->left + col);
    struct grid_cell plain = {' ', 0, 0, style.fg, style.bg, 0, (uint8_t)style.flags, 1};

    for (int i = 0; i <= wide; i++) {
        make_room(&cell[i]);
        cell[i] = plain;
    }
    if (!shown)
        return;
    if (!grid->utf8) {
        cell->point = points[0] < 0x80 ? points[0] : ascii_for(points[0]);
        return;
    }
    cell->point = points[0];
    if (wide) {
        cell[0].width = 2;
        cell[1].width = 0;
    }
    if (count > 1)
        attach_cluster(grid, cell, points, count);
}

enum { LINKS_MAX = 256 };

static uint32_t link_hash(const char *target)
{
    return (uint32_t)bytes_hash(bytes_of(target)) | 1;
}

const char *grid_link(const struct grid *grid, uint32_t hash)
{
    for (size_t i = 0; hash && i < grid->links.count; i++)
        if (strtoul(grid->links.items[i], NULL, 16) == hash)
            return strchr(grid->links.items[i], ';') + 1;
    return NULL;
}

void canvas_link(const struct canvas *canvas, int row, int col, int cols, const char *target)
{
    struct grid *grid = canvas->grid;
    uint32_t hash = link_hash(target);
    const char *known = grid_link(grid, hash);
    if (known ? !str_equal(known, target) : grid->links.count == LINKS_MAX)
        return;
    if (!known)
        strings_addf(&grid->links, "%x;%s", hash, target);
    for (int at = col; at < col + cols && inside(canvas, row, at); at++)
        grid_at(grid, canvas->top + row, canvas->left + at)->link = hash;
}

bool canvas_is_worn(const struct canvas *canvas)
{
    return canvas->grid->cluster_count > UINT16_MAX / 4 || canvas->grid->links.count > LINKS_MAX / 2;
}

void canvas_cursor(const struct canvas *canvas, int row, int col)
{
    bool shown = inside(canvas, row, col);
    canvas->grid->cursor_row = shown ? canvas->top + row : -1;
    canvas->grid->cursor_col = shown ? canvas->left + col : -1;
}

struct style canvas_style(const struct canvas *canvas, enum role role)
{
    return canvas->grid->theme.styles[role];
}

void canvas_fade(const struct canvas *canvas)
{
    struct style faint = canvas_style(canvas, ROLE_BORDER);
    for (int row = 0; row < canvas->rows; row++) {
        for (int col = 0; col < canvas->cols; col++) {
            struct grid_cell *cell = grid_at(canvas->grid, canvas->top + row, canvas->left + col);
            cell->link = 0;
            cell->fg = faint.fg;
            cell->bg = faint.bg;
            cell->flags = (uint8_t)(faint.flags | (cell->flags & STYLE_HIDDEN));
        }
    }
}

const char *canvas_glyph(const struct canvas *canvas, enum glyph glyph)
{
    static const struct {
        const char *ascii, *utf8;
    } glyphs[GLYPH_COUNT] = {
        [GLYPH_RUNNING] = {"*", "●"}, [GLYPH_STOPPED] = {"o", "○"}, [GLYPH_WAITING] = {"?", "◆"},
        [GLYPH_FROZEN] = {"#", "■"},  [GLYPH_YES] = {"+", "✓"},     [GLYPH_NO] = {"x", "✗"},
        [GLYPH_WARNING] = {"!", "▲"}, [GLYPH_DOT] = {"-", "·"},     [GLYPH_CHAIN] = {">", "›"},
        [GLYPH_TIMES] = {"x", "×"},   [GLYPH_MINUS] = {"-", "−"},   [GLYPH_ELLIPSIS] = {"~", "…"},
        [GLYPH_UP] = {"^", "↑"},      [GLYPH_DOWN] = {"v", "↓"},    [GLYPH_POINTER] = {">", "▸"},
        [GLYPH_RULE] = {"-", "─"},    [GLYPH_BAR] = {"|", "│"},
    };
    return canvas->grid->utf8 ? glyphs[glyph].utf8 : glyphs[glyph].ascii;
}

struct canvas canvas_frame(const struct canvas *canvas, enum role role, bool focused)
{
    /* For the top, the middle and the bottom: the left edge, the filling and the right edge. */
    static const uint32_t strokes[2][2][3][4] = {
        {{U"+-+", U"| |", U"+-+"}, {U"#=#", U"| |", U"#=#"}},
        {{U"╭─╮", U"│ │", U"╰─╯"}, {U"┏━┓", U"┃ ┃", U"┗━┛"}},
    };
    struct style style = canvas_style(canvas, role);
    for (int row = 0; row < canvas->rows; row++) {
        int band = row == 0 ? 0 : 1 + (row == canvas->rows - 1);
        const uint32_t *line = strokes[canvas->grid->utf8][focused][band];
        canvas_cell(canvas, row, 0, &line[0], 1, 1, style);
        for (int col = 1; col < canvas->cols - 1; col++)
            canvas_cell(canvas, row, col, &line[1], 1, 1, band == 1 ? STYLE_PLAIN : style);
        canvas_cell(canvas, row, canvas->cols - 1, &line[2], 1, 1, style);
    }
    return canvas_part(canvas, 1, 1, canvas->rows - 2, canvas->cols - 2);
}
