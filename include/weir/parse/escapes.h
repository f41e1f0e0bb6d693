/* Passing a program's output to the user's own terminal, without the escape sequences that reach beyond
 * the screen: control strings (clipboard, title, links, file transfer), window operations and printing. */
#ifndef WEIR_PARSE_ESCAPES_H
#define WEIR_PARSE_ESCAPES_H

#include "weir/base.h"

enum { ESCAPE_MAX_BYTES = 128 }; /* a longer sequence is dropped */

/* Zeroed is ready. */
struct escape_filter {
    enum { FILTER_TEXT, FILTER_CHARACTER, FILTER_ESCAPE, FILTER_SEQUENCE, FILTER_STRING } state;
    uint8_t held[ESCAPE_MAX_BYTES];
    size_t held_length;
};

/* The input may be cut anywhere. Only whole sequences and whole UTF-8 characters are appended to `out`. */
void escape_filter_feed(struct escape_filter *filter, struct bytes input, struct buffer *out);

#endif
