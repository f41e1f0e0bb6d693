/* A `struct doc` is a jansson value under another name, so that jansson stays in this module. */
#ifndef WEIR_BASE_DOC_PRIVATE_H
#define WEIR_BASE_DOC_PRIVATE_H

#include "weir/base/doc.h"

#include <jansson.h>
#include <stdlib.h>

static inline json_t *json_of(const struct doc *doc)
{
    return (json_t *)doc;
}

/* For a value that was just made: jansson gives NULL only when memory has run out. */
static inline struct doc *doc_made(json_t *json)
{
    if (!json)
        abort();
    return (struct doc *)json;
}

#endif
