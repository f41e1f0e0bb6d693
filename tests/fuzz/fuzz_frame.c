/* weir's own protocol: whatever is accepted must read the same after being written again. */
#include <stdlib.h>

#include "weir/proto/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct doc *read_frame(struct bytes received)
{
    struct error err;
    struct frame_header header;
    if (frame_parse_header(received, &header, &err) != PARSE_DONE)
        return NULL;
    return frame_parse_body(bytes_from(received, FRAME_HEADER_BYTES), &err);
}

static void check_round_trip(const struct doc *body)
{
    struct error err;
    AUTO_BUFFER struct buffer frame = {0};
    if (frame_write(body, 0, 0, &frame, &err) < 0)
        abort();
    AUTO_DOC struct doc *again = read_frame(buffer_bytes(&frame));
    if (!again || !doc_equal(body, again))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_DOC struct doc *parsed = read_frame((struct bytes){data, size});
    if (parsed)
        check_round_trip(parsed);

    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO_DOC struct doc *built = doc_object();
    doc_set_string(built, "type", text);
    check_round_trip(built);
    return 0;
}
