#include "weir/parse/jsonc.h"

#include <string.h>

static const char *after_string(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* Turns comments and trailing commas into blanks, so that the JSON parser's line numbers stay true. */
static void blank_extensions(char *text)
{
    char *comma = NULL;
    for (char *at = text; *at;) {
        size_t comment = 0;
        if (str_starts_with(at, "//"))
            comment = strcspn(at, "\r\n");
        else if (str_starts_with(at, "/*"))
            comment = strstr(at + 2, "*/") ? (size_t)(strstr(at + 2, "*/") + 2 - at) : strlen(at);
        for (size_t i = 0; i < comment; i++)
            at[i] = at[i] == '\n' ? '\n' : ' ';

        if (comma && strchr("]}", *at))
            *comma = ' ';
        if (!strchr(" \t\r\n", *at))
            comma = *at == ',' ? at : NULL;
        at += *at == '"' ? after_string(at) - at : 1;
    }
}

struct doc *jsonc_parse(struct bytes text, struct error *err)
{
    AUTO_FREE char *copy = str_copy_n(text.length ? (const char *)text.data : "", text.length);
    blank_extensions(copy);
    AUTO_DOC struct doc *doc = doc_parse(bytes_of(str_after(copy, "\xef\xbb\xbf") ?: copy), err);
    if (doc && doc_type(doc) != DOC_OBJECT) {
        error_format_set(err, "it is not a JSON object");
        return NULL;
    }
    return TAKE(doc);
}
