/* Any bytes as a push, whole and in two pieces. */
#include <stdlib.h>

#include "weir/parse/git_push.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(git_push_release) struct git_push whole = {0}, cut = {0};
    struct error err;
    enum parse expected = git_push_parse((struct bytes){data, size}, &whole, &err);
    enum parse found = git_push_parse((struct bytes){data, size / 2}, &cut, &err);
    if (found == PARSE_MORE)
        found = git_push_parse((struct bytes){data, size}, &cut, &err);
    if (found != expected || cut.refs.count != whole.refs.count || cut.has_options != whole.has_options)
        abort();
    return 0;
}
