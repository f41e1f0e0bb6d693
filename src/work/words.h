/* Small helpers for lists and sentences. */
#ifndef WEIR_WORK_WORDS_H
#define WEIR_WORK_WORDS_H

#include <string.h>

#include "weir/base.h"

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Where `text` is, or would be, in a sorted list. */
static inline size_t strings_place(const struct strings *sorted, const char *text)
{
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(sorted->items[middle], text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline bool strings_search(const struct strings *sorted, const char *text)
{
    size_t place = strings_place(sorted, text);
    return place < sorted->count && str_equal(sorted->items[place], text);
}

#endif
