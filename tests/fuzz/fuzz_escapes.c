/* What leaves the filter must hold nothing that the filter would drop, and start no control string. */
#include <stdlib.h>
#include <string.h>

#include "weir/parse/escapes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer once = {0};
    AUTO_BUFFER struct buffer twice = {0};
    escape_filter_feed(&(struct escape_filter){0}, (struct bytes){data, size}, &once);
    escape_filter_feed(&(struct escape_filter){0}, buffer_bytes(&once), &twice);
    if (!bytes_equal(buffer_bytes(&once), buffer_bytes(&twice)) ||
        memmem(buffer_text(&once), once.length, "\033]", 2))
        abort();
    return 0;
}
