/* The files in which agents keep their settings, as JSON values. */
#ifndef WEIR_PARSE_SETTINGS_H
#define WEIR_PARSE_SETTINGS_H

#include "weir/base/doc.h"

enum { SETTINGS_MAX_NESTING = 64 };

enum settings_format { SETTINGS_TEXT, SETTINGS_JSON, SETTINGS_TOML, SETTINGS_YAML };

enum settings_format settings_format_of(const char *path); /* by its ending */

/* JSON may have comments, and an empty file is an empty object. An error names the line, and quotes none of
 * the text, which may be a secret. */
struct doc *settings_parse(enum settings_format format, struct bytes text, struct error *err);
/* Appends text that means the same. A date of TOML's becomes a string. */
void settings_write(enum settings_format format, const struct doc *settings, struct buffer *out);

/* Appends NAME=VALUE for each line of a .env file. */
void dotenv_parse(const char *text, struct strings *out);

/* The member that a JSON Pointer such as "/env/A~1B" names, or NULL; and the pointer to a member. */
const struct doc *pointer_follow(const struct doc *root, const char *pointer);
char *pointer_to(const char *parent, const char *key);

#endif
