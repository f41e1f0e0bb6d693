/* Any text as a GraphQL document. */
#include "weir/parse/graphql.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO(graphql_release) struct graphql_node document = {0};
    graphql_parse(text, &document, &(struct error){0});
    return 0;
}
