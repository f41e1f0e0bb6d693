#include "weir/parse/mask.h"

#include <string.h>

void mask_add(struct mask *mask, const char *secret)
{
    if (secret && strlen(secret) >= MASK_SECRET_MIN_BYTES)
        strings_add_once(&mask->secrets, secret);
}

bool mask_is_set(const struct mask *mask)
{
    return mask->secrets.count > 0;
}

void mask_release(struct mask *mask)
{
    strings_release(&mask->secrets);
    buffer_release(&mask->held);
    mask->given = 0;
}

void mask_in_place(const struct mask *mask, char *text, size_t length)
{
    for (size_t i = 0; i < mask->secrets.count && length > 0; i++) {
        const char *secret = mask->secrets.items[i];
        size_t secret_length = strlen(secret);
        for (char *at = text; (at = memmem(at, length - (size_t)(at - text), secret, secret_length));
             at += secret_length)
            memset(at, '*', secret_length);
    }
}

/* The length of the longest end of `text` with which `secret` starts. */
static size_t overlap(struct bytes text, const char *secret)
{
    size_t longest = strlen(secret) - 1;
    for (size_t length = longest < text.length ? longest : text.length; length > 0; length--)
        if (memcmp(text.data + text.length - length, secret, length) == 0)
            return length;
    return 0;
}

struct bytes mask_feed(struct mask *mask, struct bytes piece, bool last)
{
    if (!mask_is_set(mask))
        return piece;
    buffer_drop(&mask->held, mask->given);
    buffer_add(&mask->held, piece.data, piece.length);
    mask_in_place(mask, mask->held.data, mask->held.length);

    struct bytes text = buffer_bytes(&mask->held);
    size_t unsettled = 0;
    for (size_t i = 0; i < mask->secrets.count && !last; i++) {
        size_t length = overlap(text, mask->secrets.items[i]);
        unsettled = length > unsettled ? length : unsettled;
    }
    mask->given = text.length - unsettled;
    return (struct bytes){text.data, mask->given};
}
