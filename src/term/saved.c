/* The saved screen: a mark, the version, rows and columns, then each line of the screen and of the history.
 */
#include "grid.h"

#define SAVED_MARK "weir screen"

void term_grid_save(const struct term_grid *grid, struct buffer *out)
{
    packed_put_bytes(out, bytes_of(SAVED_MARK));
    packed_put_number(out, TERM_SAVED_VERSION);
    packed_put_number(out, (uint64_t)grid->rows);
    packed_put_number(out, (uint64_t)grid->cols);

    AUTO_BUFFER struct buffer line = {0};
    for (int row = 0; row < grid->rows; row++) {
        buffer_truncate(&line, 0);
        line_encode(&grid->lines[row], &line);
        packed_put_bytes(out, buffer_bytes(&line));
    }
    for (int64_t number = term_grid_first(grid); number < term_grid_top(grid); number++)
        packed_put_bytes(out, history_at(&grid->history, number));
}

static bool read_line(struct packed *reader, int cols, struct term_line *line, struct bytes *encoded)
{
    *encoded = packed_bytes(reader);
    return !reader->failed && line_decode(*encoded, line) && line->length <= cols;
}

static int load_screen(struct term_grid *grid, struct packed *reader, struct error *err)
{
    if (!bytes_equal(packed_bytes(reader), bytes_of(SAVED_MARK)))
        return error_set(err, "it is not a saved screen");
    if (packed_number(reader, INT32_MAX) > TERM_SAVED_VERSION)
        return error_set(err, "it was saved by a newer weir; upgrade to read it");

    int rows = (int)packed_number(reader, TERM_MAX_ROWS);
    int cols = (int)packed_number(reader, TERM_MAX_COLS);
    if (rows < 1 || cols < TERM_MIN_COLS)
        return error_set(err, "it is damaged");

    term_grid_init(grid, rows, cols);
    struct bytes encoded;
    for (int row = 0; row < rows; row++) {
        if (!read_line(reader, cols, &grid->lines[row], &encoded)) {
            term_grid_release(grid);
            return error_set(err, "it is damaged");
        }
    }
    return 0;
}

int term_grid_load(struct term_grid *grid, struct bytes saved, struct error *err)
{
    struct packed reader = {saved};
    if (load_screen(grid, &reader, err) < 0)
        return -1;

    /* A kill can cut the file short. What is whole is still worth showing. */
    AUTO_LINE struct term_line line = {0};
    struct bytes encoded;
    while (reader.rest.length && read_line(&reader, grid->cols, &line, &encoded))
        history_push(&grid->history, encoded);
    return 0;
}

/* `base` is 30 for the foreground and 40 for the background. */
static void write_colour(struct buffer *out, int base, term_colour colour)
{
    int rgb = colour - TERM_RGB;
    if (colour >= TERM_RGB)
        buffer_addf(out, ";%d;2;%d;%d;%d", base + 8, rgb >> 16, rgb >> 8 & 0xff, rgb & 0xff);
    else if (colour >= 16)
        buffer_addf(out, ";%d;5;%d", base + 8, colour);
    else if (colour != TERM_DEFAULT)
        buffer_addf(out, ";%d", colour < 8 ? base + colour : base + 60 + colour - 8);
}

static void change_style(struct buffer *out, struct term_style *current, struct term_style wanted)
{
    static const char codes_by_flag[] = "12347598";
    if (style_same(*current, wanted))
        return;

    buffer_add_text(out, "\033[0");
    for (int bit = 0; codes_by_flag[bit]; bit++)
        if (wanted.flags & 1 << bit)
            buffer_addf(out, ";%c", codes_by_flag[bit]);
    write_colour(out, 30, wanted.fg);
    write_colour(out, 40, wanted.bg);
    buffer_add_char(out, 'm');
    *current = wanted;
}

int term_saved_text(struct bytes saved, unsigned how, struct buffer *out, struct error *err)
{
    AUTO(term_grid_release) struct term_grid grid = {0};
    AUTO_LINE struct term_line spare = {0};
    if (term_grid_load(&grid, saved, err) < 0)
        return -1;
    int64_t first = how & TEXT_WITH_HISTORY ? term_grid_first(&grid) : term_grid_top(&grid),
            last = term_grid_end(&grid) - 1;
    while (last >= first && line_extent(term_grid_line(&grid, last, &spare)) == 0)
        last--;
    for (int64_t number = first; number <= last; number++) {
        const struct term_line *line = term_grid_line(&grid, number, &spare);
        struct term_style style = TERM_PLAIN;
        for (int col = 0, end = line_extent(line); col < end; col++) {
            if (how & TEXT_STYLED)
                change_style(out, &style, line->cells[col].style);
            line_text(line, col, col + 1, out);
        }
        change_style(out, &style, TERM_PLAIN);
        if (!line->wrapped || number == last)
            buffer_add_char(out, '\n');
    }
    return 0;
}
