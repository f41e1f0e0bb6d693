/* Which words of a changed line are the change. */
#ifndef WEIR_UI_VIEWS_CHANGED_WORDS_H
#define WEIR_UI_VIEWS_CHANGED_WORDS_H

#include <stdbool.h>

enum {
    CHANGED_WORDS_MAX = 200
}; /* a line with more, between its unchanged start and end, is marked as one piece */

/* Sets `changed[i]` for each byte of `text` that is in a word which `other` lacks at that place. Sets none
 * when the lines have too little in common for that to help. `changed` is as long as `text`. */
void changed_words_find(const char *text, const char *other, bool *changed);

#endif
