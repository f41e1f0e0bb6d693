/* Text on a canvas: escaping, measuring, cutting and wrapping. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "grid.h"
#include "weir/base.h"

enum { TAB_CELLS = 4, MARKS_MAX = 3 };

/* What is never split: a character with its combining marks, or the ASCII that stands for an unsafe one. */
struct unit {
    uint32_t points[CLUSTER_MAX_POINTS];
    size_t count;
    int width;
    bool spelled; /* each point takes a cell of its own */
};

static struct unit spelled(const char *text)
{
    struct unit unit = {.spelled = true};
    for (; *text && unit.count < CLUSTER_MAX_POINTS; text++)
        unit.points[unit.count++] = (unsigned char)*text;
    unit.width = (int)unit.count;
    return unit;
}

static struct unit escaped(uint32_t point, bool valid)
{
    char text[CLUSTER_MAX_POINTS];
    if (point == '\t')
        snprintf(text, sizeof(text), "%*s", TAB_CELLS, "");
    else if (point == '\n' || point == '\r')
        snprintf(text, sizeof(text), "\\%c", point == '\n' ? 'n' : 'r');
    else if (!valid || point < 0x80)
        snprintf(text, sizeof(text), "\\x%02x", point);
    else
        snprintf(text, sizeof(text), point > 0xffff ? "\\U%08x" : "\\u%04x", point);
    return spelled(text);
}

static int safe_width(const struct grid *grid, uint32_t point)
{
    if (point >= 0x20 && point < 0x7f)
        return 1;
    return grid->utf8 && !text_is_unsafe(point) ? wcwidth((wchar_t)point) : -1;
}

/* Takes one unit off the front of `text`, which is not empty. */
static struct unit next_unit(const struct grid *grid, struct bytes *text)
{
    uint32_t point = 0;
    size_t length = utf8_decode(*text, &point);
    if (length == 0)
        point = text->data[0];
    *text = bytes_from(*text, MAX(length, 1));
    int width = length ? safe_width(grid, point) : -1;
    if (width <= 0)
        return escaped(point, length > 0);

    struct unit unit = {.points = {point}, .count = 1, .width = width};
    while (unit.count <= MARKS_MAX && text->length && (length = utf8_decode(*text, &point)) > 0 &&
           safe_width(grid, point) == 0) {
        unit.points[unit.count++] = point;
        *text = bytes_from(*text, length);
    }
    return unit;
}

/* Stops counting once past `enough`. */
static int measure(const struct grid *grid, struct bytes text, int enough)
{
    int width = 0;
    while (text.length && width <= enough)
        width += next_unit(grid, &text).width;
    return width;
}

static struct style over(const struct pen *pen, enum role role)
{
    struct style style = canvas_style(&pen->canvas, role);
    /* On a reversed row a colour would become a block of background, and on a light bar it would not read. */
    bool own_colours = style.bg != COLOUR_DEFAULT;
    if (!own_colours && (pen->under.flags & STYLE_REVERSE)) {
        style.fg = COLOUR_DEFAULT;
        style.flags &= ~(unsigned)STYLE_DIM;
    }
    if (style.fg == COLOUR_DEFAULT)
        style.fg = pen->under.fg;
    if (!own_colours) {
        style.bg = pen->under.bg;
        style.flags |= pen->under.flags;
    }
    return style;
}

static void put(struct pen *pen, const struct unit *unit, struct style style)
{
    if (!unit->spelled)
        canvas_cell(&pen->canvas, 0, pen->col, unit->points, unit->count, unit->width, style);
    for (int i = 0; unit->spelled && i < unit->width; i++)
        canvas_cell(&pen->canvas, 0, pen->col + i, &unit->points[i], 1, 1, style);
    pen->col += unit->width;
}

struct pen pen_at(const struct canvas *canvas, int row, int col)
{
    return (struct pen){canvas_part(canvas, row, 0, 1, canvas->cols), col, STYLE_PLAIN};
}

struct pen pen_on(const struct canvas *canvas, int row, enum role role)
{
    struct pen pen = pen_at(canvas, row, 0);
    pen.under = canvas_style(canvas, role);
    for (int col = 0; col < canvas->cols; col++)
        canvas_cell(&pen.canvas, 0, col, NULL, 0, 1, pen.under);
    return pen;
}

int pen_room(const struct pen *pen)
{
    return MAX(pen->canvas.cols - pen->col, 0);
}

int pen_width(const struct pen *pen, const char *text)
{
    return measure(pen->canvas.grid, bytes_of(text), INT16_MAX);
}

static void pad(struct pen *pen, enum role role, int cells)
{
    struct style style = over(pen, role);
    for (int i = 0; i < cells && pen_room(pen) > 0; i++)
        canvas_cell(&pen->canvas, 0, pen->col++, NULL, 0, 1, style);
}

void pen_bytes(struct pen *pen, enum role role, const char *text, size_t length)
{
    const struct grid *grid = pen->canvas.grid;
    struct bytes rest = {(const uint8_t *)text, length};
    struct style style = over(pen, role);
    bool cut = measure(grid, rest, pen_room(pen)) > pen_room(pen);

    while (rest.length) {
        struct unit unit = next_unit(grid, &rest);
        if (unit.width > pen_room(pen) - cut)
            break;
        put(pen, &unit, style);
    }
    if (cut && pen_room(pen) > 0) {
        struct bytes mark = bytes_of(canvas_glyph(&pen->canvas, GLYPH_ELLIPSIS));
        struct unit unit = next_unit(grid, &mark);
        put(pen, &unit, style);
        pad(pen, role, pen_room(pen));
    }
}

void pen_text(struct pen *pen, enum role role, const char *text)
{
    pen_bytes(pen, role, text, strlen(text));
}

void pen_printf(struct pen *pen, enum role role, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    pen_text(pen, role, text);
}

void pen_glyph(struct pen *pen, enum role role, enum glyph glyph)
{
    pen_text(pen, role, canvas_glyph(&pen->canvas, glyph));
}

void canvas_rule(const struct canvas *canvas, int row)
{
    for (struct pen pen = pen_at(canvas, row, 0); pen_room(&pen) > 0;)
        pen_glyph(&pen, ROLE_BORDER, GLYPH_RULE);
}

void pen_column(struct pen *pen, enum role role, const char *text, int width, enum fit fit)
{
    width = MIN(width, pen_room(pen));
    if (width <= 0)
        return;
    struct pen column = *pen;
    column.canvas.cols = pen->col + width;
    struct bytes rest = bytes_of(text);
    int needed = measure(pen->canvas.grid, rest, INT32_MAX / 2);

    if (fit == FIT_RIGHT)
        pad(&column, role, width - needed);
    if (fit == FIT_TAIL && needed > width) {
        pen_glyph(&column, role, GLYPH_ELLIPSIS);
        while (needed > pen_room(&column))
            needed -= next_unit(pen->canvas.grid, &rest).width;
    }
    pen_bytes(&column, role, (const char *)rest.data, rest.length);
    pad(&column, ROLE_TEXT, pen_room(&column));
    pen->col += width;
}

void pen_right(struct pen *pen, enum role role, const char *text)
{
    int width = pen_width(pen, text);
    if (width > pen_room(pen))
        return;
    struct pen right = *pen;
    right.col = pen->canvas.cols - width;
    pen->canvas.cols = right.col;
    pen_text(&right, role, text);
}

void pen_sparkline(struct pen *pen, enum role role, const uint64_t *values, size_t count)
{
    static const uint32_t bars[2][9] = {U"_.,:-=*#", U"▁▂▃▄▅▆▇█"};
    uint64_t most = 1;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, values[i]);
    for (size_t i = 0; i < count && pen_room(pen) > 0; i++) {
        size_t level = values[i] ? 1 + (size_t)((double)values[i] / (double)most * 6) : 0;
        canvas_cell(&pen->canvas, 0, pen->col++, &bars[pen->canvas.grid->utf8][level], 1, 1,
                    over(pen, values[i] ? role : ROLE_BORDER));
    }
}

/* Takes off `text` the longest start that fits in `cols`, ending at a space if there is one. */
static struct bytes next_line(const struct grid *grid, struct bytes *text, int cols)
{
    struct bytes line = *text, rest = *text;
    const uint8_t *space = NULL;
    for (int width = 0; rest.length && rest.data[0] != '\n';) {
        struct bytes after = rest;
        if (rest.data[0] == ' ' && rest.data > line.data)
            space = rest.data;
        width += next_unit(grid, &after).width;
        if (width > cols && rest.data > line.data) {
            rest = space ? bytes_from(line, (size_t)(space - line.data)) : rest;
            break;
        }
        rest = after;
    }
    line.length -= rest.length;
    *text = bytes_from(rest, rest.length && (rest.data[0] == '\n' || rest.data[0] == ' '));
    return line;
}

static int wrap(const struct canvas *canvas, int row, enum role role, const char *text, bool centred)
{
    int count = 0;
    for (struct bytes rest = bytes_of(text); rest.length; count++) {
        struct bytes line = next_line(canvas->grid, &rest, canvas->cols);
        int indent = centred ? (canvas->cols - measure(canvas->grid, line, canvas->cols)) / 2 : 0;
        struct pen pen = pen_at(canvas, row + count, MAX(indent, 0));
        if (pen.canvas.rows > 0)
            pen_bytes(&pen, role, (const char *)line.data, line.length);
    }
    return count;
}

int canvas_paragraph(const struct canvas *canvas, int row, enum role role, const char *text)
{
    return wrap(canvas, row, role, text, false);
}

void canvas_notice(const struct canvas *canvas, const char *title, const char *hint)
{
    int cols = MIN(canvas->cols - 2, 56);
    struct canvas column = canvas_part(canvas, 0, (canvas->cols - cols) / 2, canvas->rows, cols);
    hint = hint ? hint : "";
    int rows = wrap(&column, column.rows, ROLE_MUTED, hint, true) + 2;
    int row = MAX((canvas->rows - rows) / 2, 0);
    row += wrap(&column, row, ROLE_STRONG, title, true);
    wrap(&column, row + (rows <= canvas->rows), ROLE_MUTED, hint, true);
}
