#include "changed_words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "weir/base.h"

struct words {
    struct bytes *items;
    size_t count;
};

static bool is_letter(uint8_t byte)
{
    return !isascii(byte) || isalnum(byte) || byte == '_';
}

/* A word is a run of letters, a run of spaces, or any other one character. */
static struct words split(const char *text)
{
    struct words words = {0};
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t length = 1;
        while (is_letter(*at) ? is_letter(at[length]) : *at == ' ' && at[length] == ' ')
            length++;
        *ARRAY_PUSH(words.items, words.count) = (struct bytes){at, length};
        at += length;
    }
    return words;
}

/* Sets `kept` for the words of `a` that are in a longest common subsequence. */
static void keep_common(struct words a, struct words b, bool *kept)
{
    size_t stride = b.count + 1;
    AUTO_FREE uint8_t *longest = mem_zeroed(a.count + 1, stride);

    for (size_t i = a.count; i-- > 0;)
        for (size_t j = b.count; j-- > 0;)
            longest[i * stride + j] = bytes_equal(a.items[i], b.items[j])
                                          ? longest[(i + 1) * stride + j + 1] + 1
                                          : MAX(longest[(i + 1) * stride + j], longest[i * stride + j + 1]);

    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        if (bytes_equal(a.items[i], b.items[j])) {
            kept[i++] = true;
            j++;
        } else if (longest[(i + 1) * stride + j] >= longest[i * stride + j + 1]) {
            i++;
        } else {
            j++;
        }
    }
}

static void keep(struct words a, struct words b, bool *kept)
{
    while (a.count && b.count && bytes_equal(a.items[0], b.items[0])) {
        *kept++ = true;
        a = (struct words){a.items + 1, a.count - 1};
        b = (struct words){b.items + 1, b.count - 1};
    }
    for (; a.count && b.count && bytes_equal(a.items[a.count - 1], b.items[b.count - 1]); b.count--)
        kept[--a.count] = true;
    if (a.count <= CHANGED_WORDS_MAX && b.count <= CHANGED_WORDS_MAX)
        keep_common(a, b, kept);
}

void changed_words_find(const char *text, const char *other, bool *changed)
{
    struct words words = split(text), others = split(other);
    AUTO_FREE bool *kept = mem_zeroed(words.count + 1, sizeof(bool));
    keep(words, others, kept);

    size_t common = 0;
    for (size_t i = 0; i < words.count; i++)
        common += kept[i] && words.items[i].data[0] != ' ' ? words.items[i].length : 0;
    bool alike = 3 * common >= MIN(strlen(text + strspn(text, " ")), strlen(other + strspn(other, " ")));

    for (size_t i = 0; i < words.count; i++) {
        bool between =
            words.items[i].data[0] == ' ' && i > 0 && i + 1 < words.count && !kept[i - 1] && !kept[i + 1];
        memset(changed, alike && (!kept[i] || between), words.items[i].length);
        changed += words.items[i].length;
    }
    free(words.items);
    free(others.items);
}
