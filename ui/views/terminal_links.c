/* The addresses on a program's screen: its hyperlinks, and those that it has written out, over however many
 * rows. */
#include "terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* One row's part of an address. */
struct piece {
    int row, col, cols;
    const char *target;
};

struct pieces {
    struct piece *items; /* from the top */
    size_t count;
    struct strings owned;
};

static void pieces_release(struct pieces *pieces)
{
    free(pieces->items);
    strings_release(&pieces->owned);
}

/* A byte for each cell: a blank for one that no address can hold, or that is a hyperlink already. */
static void add_row_text(const struct term_line *line, struct buffer *out)
{
    for (int col = 0; col < line->length; col++) {
        const struct term_cell *cell = &line->cells[col];
        bool fits = cell->count == 1 && cell->points[0] <= '~' && !cell->link &&
                    !(cell->style.flags & TERM_HIDDEN) && !strchr("<>\"`", (int)cell->points[0]);
        buffer_add_char(out, (char)(fits ? cell->points[0] : ' '));
    }
}

/* Without the punctuation of the sentence around it. */
static size_t address_length(const char *text)
{
    size_t length = strcspn(text, " ");
    while (strchr(".,:;!?'", text[length - 1]) || (text[length - 1] == ')' && !memchr(text, '(', length)) ||
           (text[length - 1] == ']' && !memchr(text, '[', length)))
        length--;
    return length;
}

/* `text` is that of the rows from `row` on, as far as they wrap. */
static void find_written(const struct term_frame *frame, int row, const char *text, struct pieces *out)
{
    int passed = 0;
    for (const char *at = text; (at = strstr(at, "http")); at++) {
        int length = (int)address_length(at), start = (int)(at - text);
        if (!term_link_is_plain((struct bytes){(const uint8_t *)at, (size_t)length}))
            continue;
        char *target = str_copy_n(at, (size_t)length);
        strings_take(&out->owned, target);
        for (int end = start + length; start < end;) {
            while (start >= passed + frame->lines[row].length)
                passed += frame->lines[row++].length;
            int cols = MIN(end, passed + frame->lines[row].length) - start;
            *ARRAY_PUSH(out->items, out->count) = (struct piece){row, start - passed, cols, target};
            start += cols;
        }
        at += length - 1;
    }
}

static void find_hyperlinks(const struct term_line *line, int row, struct pieces *out)
{
    for (int col = 0, end; line->links.count && col < line->length; col = end) {
        uint8_t link = line->cells[col].link;
        for (end = col + 1; end < line->length && (line->cells[end].link == link || !line->cells[end].width);)
            end++;
        if (link)
            *ARRAY_PUSH(out->items, out->count) =
                (struct piece){row, col, end - col, line->links.items[link - 1]};
    }
}

static void find_all(const struct term_frame *frame, struct pieces *out)
{
    AUTO_BUFFER struct buffer text = {0};
    for (int row = 0, first = 0; row < frame->rows; row++) {
        find_hyperlinks(&frame->lines[row], row, out);
        add_row_text(&frame->lines[row], &text);
        if (frame->lines[row].wrapped)
            continue;
        find_written(frame, first, buffer_text(&text), out);
        buffer_truncate(&text, 0);
        first = row + 1;
    }
}

bool links_may_touch(const struct term_frame *frame, int row)
{
    AUTO_BUFFER struct buffer text = {0};
    const struct term_line *line = &frame->lines[row];
    add_row_text(line, &text);
    return line->links.count || line->wrapped || (row > 0 && line[-1].wrapped) ||
           strstr(buffer_text(&text), "://");
}

bool links_draw(const struct terminal_tab *tab, const struct canvas *canvas)
{
    AUTO(pieces_release) struct pieces pieces = {0};
    find_all(terminal_frame(tab->viewer), &pieces);
    for (size_t i = 0; i < pieces.count; i++)
        canvas_link(canvas, pieces.items[i].row, pieces.items[i].col, pieces.items[i].cols,
                    pieces.items[i].target);
    return pieces.count > 0;
}

static void use_link(struct view *view, char key)
{
    char *link = ((struct terminal_tab *)view)->link;
    struct process opener;
    struct error err;
    /* The shell ends at once, so the browser is nobody's child. */
    char *const argv[] = {
        "sh", "-c", "command -v xdg-open >/dev/null && { xdg-open \"$0\" >/dev/null 2>&1 & }", link, NULL};
    if (key == 'y')
        ui_copy(view->ui, bytes_of(link));
    else if (process_spawn(&(struct spawn){.argv = argv, .new_session = true, .outlives_parent = true},
                           &opener, &err) < 0 ||
             process_finish(&opener, 1000) != 0)
        ui_fail(view->ui, "The address was not opened", "That needs xdg-open, from the package xdg-utils.");
}

void links_offer(struct terminal_tab *tab, int row, int col)
{
    AUTO(pieces_release) struct pieces pieces = {0};
    find_all(terminal_frame(tab->viewer), &pieces);
    for (size_t i = pieces.count; i-- > 0;) {
        const struct piece *piece = &pieces.items[i];
        if (row >= 0 && (piece->row != row || col < piece->col || col >= piece->col + piece->cols))
            continue;
        str_replace(&tab->link, piece->target);
        view_choose(&tab->view, "The program's link leads to", tab->link, "yo",
                    (const char *const[]){"copy it", "open it in your browser"}, use_link);
        return;
    }
}
