/* A frame on the wire: the numbers of `struct term_frame`, then a row number and a line for each changed row.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "grid.h"

/* Far above any real line number, and low enough to add to. */
#define LINE_NUMBER_MAX (INT64_MAX / 4)

static void encode_head(const struct term_frame *view, struct buffer *out)
{
    const struct term_modes *modes = &view->modes;
    const int64_t numbers[] = {
        view->rows,
        view->cols,
        view->top,
        view->first,
        view->live,
        view->layout,
        view->cursor.line,
        view->cursor.col,
        modes->alternate,
        modes->mouse,
        modes->cursor_visible,
        modes->cursor_shape,
        modes->kitty_keys,
        modes->other_keys,
    };
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        packed_put_number(out, (uint64_t)numbers[i]);
}

static struct term_frame decode_head(struct packed *reader)
{
    struct term_frame head = {0};
    head.rows = (int)packed_number(reader, TERM_MAX_ROWS);
    head.cols = (int)packed_number(reader, TERM_MAX_COLS);
    head.top = packed_number(reader, LINE_NUMBER_MAX);
    head.first = packed_number(reader, head.top);
    head.live = packed_number(reader, LINE_NUMBER_MAX);
    head.layout = packed_number(reader, INT64_MAX);
    head.cursor.line = packed_number(reader, LINE_NUMBER_MAX);
    head.cursor.col = (int)packed_number(reader, TERM_MAX_COLS);
    head.modes.alternate = packed_number(reader, 1);
    head.modes.mouse = packed_number(reader, 1);
    head.modes.cursor_visible = packed_number(reader, 1);
    head.modes.cursor_shape = (uint8_t)packed_number(reader, 6);
    head.modes.kitty_keys = (uint8_t)packed_number(reader, 1);
    head.modes.other_keys = (uint8_t)packed_number(reader, 2);
    return head;
}

void sent_frame_release(struct sent_frame *sent)
{
    for (int row = 0; row < sent->rows; row++)
        buffer_release(&sent->lines[row].encoded);
    free(sent->lines);
    buffer_release(&sent->head);
    *sent = (struct sent_frame){0};
}

/* Makes `sent` equal to `now`, and says whether it differed. Leaves `now` empty. */
static bool update(struct buffer *sent, struct buffer *now)
{
    bool changed = !bytes_equal(buffer_bytes(sent), buffer_bytes(now));
    if (changed) {
        buffer_truncate(sent, 0);
        buffer_add(sent, buffer_text(now), now->length);
    }
    buffer_truncate(now, 0);
    return changed;
}

bool term_frame_encode(const struct term_grid *grid, const struct term_frame *view, struct sent_frame *sent,
                       struct buffer *out)
{
    if (sent->rows != view->rows) {
        sent_frame_release(sent);
        sent->rows = view->rows;
        sent->lines = mem_zeroed((size_t)view->rows, sizeof(*sent->lines));
    }

    AUTO_BUFFER struct buffer now = {0};
    encode_head(view, &now);
    buffer_add(out, now.data, now.length);
    bool changed = update(&sent->head, &now);

    for (int row = 0; row < view->rows; row++) {
        struct sent_line *line = &sent->lines[row];
        int64_t on_screen = view->top + row - term_grid_top(grid);
        uint64_t edition = on_screen >= 0 && on_screen < grid->rows ? grid->lines[on_screen].edition : 0;
        if (edition && edition == line->edition)
            continue;

        line->edition = edition;
        term_grid_encode(grid, view->top + row, &now);
        if (update(&line->encoded, &now)) {
            packed_put_number(out, (uint64_t)row);
            packed_put_bytes(out, buffer_bytes(&line->encoded));
            changed = true;
        }
    }
    return changed;
}

void term_frame_release(struct term_frame *frame)
{
    for (int row = 0; row < frame->rows; row++)
        term_line_release(&frame->lines[row]);
    free(frame->lines);
    *frame = (struct term_frame){0};
}

bool term_frame_apply(struct term_frame *frame, struct bytes update)
{
    struct packed reader = {update};
    struct term_frame head = decode_head(&reader);
    if (reader.failed || head.rows == 0 || head.live < head.top)
        return false;

    head.edition = frame->edition + 1;
    head.lines = frame->lines;
    if (head.rows != frame->rows) {
        term_frame_release(frame);
        head.lines = mem_zeroed((size_t)head.rows, sizeof(*head.lines));
    }
    *frame = head;

    while (reader.rest.length) {
        int64_t row = packed_number(&reader, frame->rows - 1);
        struct bytes line = packed_bytes(&reader);
        if (reader.failed || !line_decode(line, &frame->lines[row]))
            return false;
        frame->lines[row].edition = frame->edition;
    }
    return true;
}

static struct term_place bounded(struct term_place place)
{
    return (struct term_place){MAX(0, MIN(place.line, LINE_NUMBER_MAX)),
                               MAX(0, MIN(place.col, TERM_MAX_COLS))};
}

struct term_span term_span_bounded(struct term_span span)
{
    return (struct term_span){bounded(span.start), bounded(span.end)};
}
