/* Recognising secrets: by their own look, and by the name under which they stand. */
#ifndef WEIR_PARSE_TOKENS_H
#define WEIR_PARSE_TOKENS_H

#include "weir/base.h"

struct found_token {
    size_t offset, length;
    const char *kind; /* such as "a GitHub token" */
};

/* The first token of a well-known kind, or private key, at `from` or later. */
bool token_find(struct bytes text, size_t from, struct found_token *out);

/* Whether a key, header or flag ends like a credential's, in any case and with any punctuation. For a
 * variable or a header, more endings count, such as KEY. */
enum name_place { NAME_OF_SETTING, NAME_OF_VARIABLE };
bool name_is_credential(const char *name, enum name_place place);

#endif
