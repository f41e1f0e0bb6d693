/* Hides secrets in what a server sends back, without changing its length. */
#ifndef WEIR_PARSE_MASK_H
#define WEIR_PARSE_MASK_H

#include "weir/base.h"

/* A shorter secret would match by chance, and spoil honest bodies. */
enum { MASK_SECRET_MIN_BYTES = 8 };

/* Zeroed is empty. */
struct mask {
    struct strings secrets;
    struct buffer held; /* the end of the stream so far, which may be the start of a secret */
    size_t given;       /* how much of `held` mask_feed() last returned */
};

void mask_add(struct mask *mask, const char *secret); /* NULL is fine */
bool mask_is_set(const struct mask *mask);
void mask_release(struct mask *mask);

void mask_in_place(const struct mask *mask, char *text, size_t length);

/* For a stream, cut anywhere. Returns what can go on now; with `last`, all that is left. The result is
 * good until the next call. */
struct bytes mask_feed(struct mask *mask, struct bytes piece, bool last);

#endif
