/* A JSON object as editors' settings have it, with comments and trailing commas. */
#ifndef WEIR_PARSE_JSONC_H
#define WEIR_PARSE_JSONC_H

#include "weir/base/doc.h"

struct doc *jsonc_parse(struct bytes text, struct error *err);

#endif
