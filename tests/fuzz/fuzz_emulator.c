/* A program's output, with resizes between: whatever it leaves on the screen, a client must accept. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "../../src/term/activity.h"
#include "../../src/term/emulator.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { RESIZE_MARK = 0xfe }; /* no UTF-8 has it; the rows and the columns follow */

static void ignore_bytes(UNUSED void *owner, UNUSED struct bytes bytes)
{
}

static void ignore_bell(UNUSED void *owner, UNUSED const char *notification)
{
}

static bool black(UNUSED void *owner, UNUSED enum default_colour which, uint32_t *rgb)
{
    *rgb = 0;
    return true;
}

static void hear_report(void *tracker, const char *fields)
{
    tracker_hear_report(tracker, fields);
    tracker_update(tracker, 1);
}

static void check(const struct term_grid *grid)
{
    AUTO_BUFFER struct buffer saved = {0}, text = {0};
    AUTO(term_grid_release) struct term_grid loaded = {0};
    struct term_span all = {{0, 0}, {term_grid_end(grid), 0}}, match;
    struct error err;

    term_grid_save(grid, &saved);
    if (term_grid_load(&loaded, buffer_bytes(&saved), &err) < 0 ||
        loaded.history.count != grid->history.count)
        abort();
    term_grid_search(grid, "a日", all.end, true, &match);
    term_grid_copy(grid, all, &text);
}

/* A viewer that is sent only the changes must end up with the same screen. */
static void check_viewer(const struct term_grid *grid, struct sent_frame *sent, struct term_frame *frame)
{
    AUTO_BUFFER struct buffer update = {0};
    int64_t top = term_grid_top(grid);
    term_frame_encode(grid, &(struct term_frame){.rows = grid->rows, .top = top, .live = top}, sent, &update);
    if (!term_frame_apply(frame, buffer_bytes(&update)))
        abort();

    for (int row = 0; row < grid->rows; row++) {
        AUTO_BUFFER struct buffer own = {0}, seen = {0};
        line_encode(&grid->lines[row], &own);
        line_encode(&frame->lines[row], &seen);
        if (!bytes_equal(buffer_bytes(&own), buffer_bytes(&seen)))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct emulator_handlers handlers = {ignore_bytes, ignore_bell, ignore_bytes, black,
                                                      hear_report};
    setlocale(LC_CTYPE, "C.UTF-8");
    AUTO(tracker_release) struct tracker tracker = {0};
    struct emulator *emulator = emulator_new(4, 9, &handlers, &tracker);
    AUTO(sent_frame_release) struct sent_frame sent = {0};
    AUTO(term_frame_release) struct term_frame frame = {0};

    for (struct bytes rest = {data, size}; rest.length;) {
        const uint8_t *mark = memchr(rest.data, RESIZE_MARK, rest.length);
        size_t length = mark ? (size_t)(mark - rest.data) : rest.length;
        emulator_feed(emulator, (struct bytes){rest.data, length});
        check_viewer(emulator_grid(emulator), &sent, &frame);
        if (length + 2 < rest.length)
            emulator_resize(emulator, rest.data[length + 1] % 8, rest.data[length + 2] % 24);
        rest = bytes_from(rest, length + 3);
    }
    check(emulator_grid(emulator));
    emulator_free(emulator);
    return 0;
}
