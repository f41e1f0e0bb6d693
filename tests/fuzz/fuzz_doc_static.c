/* The JSON of the static programs, against jansson: both accept the same texts, and read them alike. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "../../src/base/doc_private.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static json_t *as_jansson_reads(struct bytes text)
{
    return json_loadb(text.length ? (const char *)text.data : "", text.length,
                      JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct bytes input = {data, size};
    AUTO_DOC struct doc *doc = doc_load(input, false, &(struct error){0});
    /* jansson overlooks a NUL that follows a number or a word. */
    json_auto_t *expected = size && memchr(data, '\0', size) ? NULL : as_jansson_reads(input);
    if (!doc != !expected)
        abort();
    if (!doc)
        return 0;
    AUTO_DOC struct doc *copy = doc_copy(doc);
    AUTO_BUFFER struct buffer text = {0};
    if (!doc_equal(doc, copy) || !doc_dump(copy, size % 2 ? DOC_INDENTED : DOC_ONE_LINE, &text))
        abort();
    json_auto_t *found = as_jansson_reads(buffer_bytes(&text));
    if (!json_equal(expected, found))
        abort();
    return 0;
}
