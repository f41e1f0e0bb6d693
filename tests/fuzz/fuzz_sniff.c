/* Any bytes as a connection's first. More bytes never change what fewer have settled. */
#include <stdlib.h>

#include "weir/parse/sniff.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes whole = {data, size}, part = {data, size ? data[size - 1] * size / 256 : 0};
    for (int web_port = 0; web_port <= 1 && size < SNIFF_MAX_BYTES; web_port++) {
        enum sniffed early = sniff_classify(part, web_port);
        if (early != SNIFF_SILENT && early != SNIFF_MAYBE_HTTP && early != sniff_classify(whole, web_port))
            abort();
    }

    struct host early_name, name;
    enum parse early = sniff_server_name(part, &early_name), late = sniff_server_name(whole, &name);
    if (early == PARSE_DONE && (late != PARSE_DONE || !str_equal(early_name.text, name.text)))
        abort();
    return 0;
}
