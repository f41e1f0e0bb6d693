/* Documents have two back ends, and a program is linked with one of them:
 *
 *     doc_jansson.c   for all programs but the static ones
 *     doc_static.c    for weir-init and weir-probe, since few distributions have jansson as a static library
 *
 * Each defines `struct doc`, the two functions below, and those of doc.h that doc.c and doc_text.c do not. */
#ifndef WEIR_BASE_DOC_PRIVATE_H
#define WEIR_BASE_DOC_PRIVATE_H

#include "weir/base/doc.h"

/* These know nothing of stand-ins. doc_dump() fails, part of the way, on a string that is not UTF-8. */
struct doc *doc_load(struct bytes text, bool loosely, struct error *err);
bool doc_dump(const struct doc *doc, enum doc_layout layout, struct buffer *out);

#endif
