/* Looks, names of keys, and foreign text on a canvas. The first byte gives the canvas's width. */
#include <locale.h>
#include <stdlib.h>

#include "../../ui/draw/grid.h"
#include "../../ui/tty/keys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { ROWS = 6, COLS = 40 };

static void check_drawing(const char *text, int cols, bool utf8)
{
    AUTO(grid_release) struct grid grid = {.utf8 = utf8};
    struct canvas whole = grid_begin(&grid, ROWS, COLS), pane = canvas_part(&whole, 1, 1, ROWS - 2, cols);
    canvas_notice(&pane, text, text);
    for (enum fit fit = FIT_LEFT; fit <= FIT_TAIL; fit++) {
        struct pen pen = pen_at(&pane, (int)fit, 0);
        pen_column(&pen, ROLE_TEXT, text, cols, fit);
    }
    for (int row = 0; row < ROWS; row++) {
        for (int col = 0; col < COLS; col++) {
            uint32_t point = grid_at(&grid, row, col)->point;
            if (text_is_unsafe(point) || (!canvas_holds(&pane, row, col) && point != ' ') ||
                (!utf8 && point > 0x7e))
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    setlocale(LC_CTYPE, "C.UTF-8");
    AUTO_FREE char *text = str_copy_n((const char *)data + 1, size - 1);
    struct error err;
    struct style style;
    struct key key, again;
    if (style_parse(text, 256, &style, &err) == 0 && colour_reduce(style.fg, 8) >= 8)
        abort();
    if (key_parse(text, &key, &err) == 0 &&
        (key_parse(key_name(key).text, &again, &err) < 0 || !key_equal(key, again)))
        abort();
    check_drawing(text, data[0] % (COLS - 1), data[0] < 0x80);
    return 0;
}
