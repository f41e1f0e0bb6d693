/* What settings.c uses for each format but JSON. */
#ifndef WEIR_PARSE_FORMATS_H
#define WEIR_PARSE_FORMATS_H

#include "weir/parse/settings.h"

struct doc *toml_read(const char *text, struct error *err);
void toml_write(const struct doc *table, struct buffer *out);
struct doc *yaml_read(const char *text, struct error *err);

#endif
