/* Any bytes as an MCP message. What the server gets must read as what was judged. */
#include <stdlib.h>

#include "../../src/judge/judge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mcp_message first = {0}, second = {0};
    struct error err;
    AUTO_BUFFER struct buffer sent = {0};
    if (mcp_read((struct bytes){data, size}, &first, &err) == 0) {
        doc_write(first.rebuilt, DOC_ONE_LINE, &sent);
        if (mcp_read(buffer_bytes(&sent), &second, &err) < 0 || !str_equal(first.tool, second.tool) ||
            first.is_routine != second.is_routine)
            abort();
    }
    doc_free(first.rebuilt);
    doc_free(second.rebuilt);
    return 0;
}
