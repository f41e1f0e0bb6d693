/* Editing a line of cells, and the compact form in which lines are kept, sent and saved. */
#ifndef WEIR_TERM_LINE_H
#define WEIR_TERM_LINE_H

#include "weir/term.h"

bool style_same(struct term_style a, struct term_style b);

/* Whether a cell may hold this character: first, or after the first. */
bool point_may_lead(uint32_t point);
bool point_may_follow(uint32_t point);

/* These keep wide cells whole: one that is cut in half becomes blanks. */
void line_put(struct term_line *line, int col, const struct term_cell *cell);
void line_erase(struct term_line *line, int from, int to, term_colour background);
void line_cut(struct term_line *line, int length);

/* Moves the cells between `from` and `to` right by `by`, or left if it is negative, and blanks the gap. */
void line_shift(struct term_line *line, int from, int to, int by, term_colour background);

/* What a cell of this line needs to link to `target`, which may be NULL. */
uint8_t line_link(struct term_line *line, const char *target);
const char *line_link_at(const struct term_line *line, int col); /* or NULL */

/* The length without the plain blanks at the end, which a wrapped line keeps. */
int line_extent(const struct term_line *line);

/* Appends the characters of the cells from `from` up to `to`. */
void line_text(const struct term_line *line, int from, int to, struct buffer *out);

/* An encoded line has at least as many bytes as cells. Decoding replaces the content of `out`. */
void line_encode(const struct term_line *line, struct buffer *out);
bool line_decode(struct bytes encoded, struct term_line *out);
bool line_encoded_is_wrapped(struct bytes encoded);

/* Numbers and counted bytes, for frames and the saved screen. A reader that runs out gives 0 and fails. */
struct packed {
    struct bytes rest;
    bool failed;
};

void packed_put_number(struct buffer *out, uint64_t number);
void packed_put_bytes(struct buffer *out, struct bytes bytes);
int64_t packed_number(struct packed *reader, int64_t most);
struct bytes packed_bytes(struct packed *reader);

#endif
