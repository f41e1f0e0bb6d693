/* The pass before iniparser. It numbers the lines, refuses what would lose text, and notes each entry's
 * comment and extent, which an edit of the file needs. */
#ifndef WEIR_CONFIG_SCAN_H
#define WEIR_CONFIG_SCAN_H

#include "weir/config/ini.h"

enum encoding { ENCODING_UTF8, ENCODING_UTF8_BOM, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

/* Gives UTF-8 with no byte order mark, no NUL, and the line endings that it had. */
int scan_decode(const char *path, struct bytes file, struct buffer *out, enum encoding *encoding,
                struct error *err);
int scan_encode(const char *text, enum encoding encoding, struct buffer *out, struct error *err);
/* Reads and decodes. Returns 1, or 0 when there is no such file. */
int scan_read(const char *path, struct buffer *out, enum encoding *encoding, struct error *err);

/* Where the line after the one at `text` starts. */
const char *scan_next_line(const char *text);

/* Reads every header and entry, and leaves repeated keys unchecked. Clear `out` whatever the result. */
int scan_text(const char *path, const char *text, struct ini *out, struct error *err);
int ini_check_repeats(const struct ini *ini, struct error *err);

/* The quote that closes the one at `at`, if that one opens a word of `value`; else NULL. */
const char *scan_closing_quote(const char *value, const char *at);

#endif
