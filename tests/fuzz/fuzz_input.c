/* What the user's terminal sends. The first byte gives the size of the reads. */
#include <stdlib.h>

#include "../../ui/tty/input.h"
#include "weir/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct input *input, UNUSED void *context)
{
    uint32_t rgb = 0;
    if (input_reply_colour(input, 11, &rgb) && rgb > 0xffffff)
        abort();
    if (input->kind != INPUT_PASTE && (input->length == 0 || input->length > INPUT_SEQUENCE_MAX_BYTES + 2))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input_decoder *decoder = input_decoder_new(check, NULL);
    size_t step = size ? data[0] / 2 + 1U : 1;

    for (size_t at = 1; at < size; at += step) {
        input_feed(decoder, (const char *)data + at, size - at < step ? size - at : step);
        if (data[0] % 2)
            input_flush(decoder);
    }
    input_decoder_free(decoder);
    return 0;
}
