/* Which changes need a confirmation for what they hold: a secret, conflict markers, or text that a diff
 * hides. */
#include "changes.h"

#include <string.h>

#include "weir/parse/mask.h"
#include "weir/parse/tokens.h"

enum { OLD_TOKENS_MAX = 1000 };

static bool holds(struct bytes text, struct bytes part)
{
    return text.length && memmem(text.data, text.length, part.data, part.length);
}

char *content_find_secret(const struct content_rules *rules, struct bytes old, struct bytes new)
{
    for (size_t i = 0; rules->secrets && i < rules->secrets->count; i++) {
        const struct bytes secret = bytes_of(rules->secrets->items[i]);
        if (secret.length >= MASK_SECRET_MIN_BYTES && holds(new, secret) && !holds(old, secret))
            return str_copy("it holds a gate's secret");
    }
    size_t count = 0;
    for (struct found_token token = {0}; token_find(new, token.offset + token.length, &token);)
        if (++count > OLD_TOKENS_MAX || !holds(old, (struct bytes){new.data + token.offset, token.length}))
            return str_format("it holds %s", token.kind);
    return NULL;
}

static size_t count_lines_starting(struct bytes text, const char *start)
{
    size_t count = 0, length = strlen(start);
    for (const uint8_t *at; text.length && (at = memmem(text.data, text.length, start, length));) {
        count += at == text.data || at[-1] == '\n';
        text = bytes_from(text, (size_t)(at - text.data) + length);
    }
    return count;
}

static bool adds_markers(struct bytes old, struct bytes new)
{
    return count_lines_starting(new, "<<<<<<< ") > count_lines_starting(old, "<<<<<<< ") &&
           count_lines_starting(new, ">>>>>>> ");
}

char *content_judge(const struct content_rules *rules, git_repository *repo, const struct delta *delta)
{
    AUTO_GIT(blob) *old = changes_small_file(repo, delta->from);
    AUTO_GIT(blob) *new = changes_small_file(repo, delta->to);
    char *secret = new ? content_find_secret(rules, blob_bytes(old), blob_bytes(new)) : NULL;
    if (secret || !new)
        return secret;
    if (changes_is_masked(repo, delta))
        return str_copy("it is text, with bytes that make git hide it as binary");
    return !rules->markers && adds_markers(blob_bytes(old), blob_bytes(new))
               ? str_copy("conflict markers remain in it")
               : NULL;
}
