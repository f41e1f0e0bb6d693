/* What a terminal helper sends or saves: none of it may put a control character on the user's terminal. */
#include <stdlib.h>

#include "weir/base/base64.h"
#include "weir/term.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(uint32_t point)
{
    if (point != TERM_JOINER && text_is_unsafe(point))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    AUTO(term_frame_release) struct term_frame frame = {0};
    AUTO_BUFFER struct buffer text = {0}, clipboard = {0};
    struct error err;

    term_frame_apply(&frame, input);
    for (int row = 0; row < frame.rows; row++)
        for (int col = 0; col < frame.lines[row].length; col++)
            for (int i = 0; i < frame.lines[row].cells[col].count; i++)
                check(frame.lines[row].cells[col].points[i]);

    term_saved_text(input, TEXT_WITH_HISTORY, &text, &err);
    for (struct bytes rest = buffer_bytes(&text); rest.length;) {
        uint32_t point = 0;
        rest = bytes_from(rest, utf8_decode(rest, &point));
        check(point == '\n' ? ' ' : point);
    }
    base64_decode(input, &clipboard);
    return 0;
}
