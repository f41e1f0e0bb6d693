/* The sentence for a push, over HTTPS and ssh alike. */
#include <inttypes.h>
#include <string.h>

#include "network.h"

enum { REFS_SHOWN = 6 };

/* The text may be cut where it is shown, so the count comes first, and then the branches. The digest keeps
 * two long lists from being one question. */
static void add_refs(struct buffer *text, const char *verb, struct strings *refs)
{
    if (!refs->count)
        return;
    strings_sort(refs);
    buffer_addf(text, "%s%s", text->length ? "; " : "", verb);
    if (refs->count > 1)
        buffer_addf(text, "%zu refs: ", refs->count);
    for (size_t i = 0; i < refs->count && i < REFS_SHOWN; i++)
        buffer_addf(text, "%s%s", i == 0 ? "" : ", ", refs->items[i]);
    if (refs->count > REFS_SHOWN) {
        AUTO_FREE char *all = strings_join(refs, " ");
        buffer_addf(text, " and %zu more (%016" PRIx64 ")", refs->count - REFS_SHOWN,
                    bytes_hash(bytes_of(all)));
    }
}

char *push_sentence(const struct filtered_call *push, const char *own_ref)
{
    if (!push->refs.count ||
        (!push->push_options && push->refs.count == 1 && str_equal(push->refs.items[0], own_ref)))
        return NULL;
    AUTO_STRINGS struct strings deleted = {0}, moved = {0};
    strings_copy(&deleted, &push->deleted);
    strings_sort(&deleted);
    for (size_t i = 0; i < push->refs.count; i++)
        if (!strings_search(&deleted, push->refs.items[i]))
            strings_add(&moved, push->refs.items[i]);
    struct buffer text = {0};
    add_refs(&text, push->push_options ? "delete, with push options, " : "delete ", &deleted);
    add_refs(&text, push->push_options ? "push, with push options, to " : "push to ", &moved);
    return buffer_take(&text);
}

char *push_preview(const char *commits)
{
    return commits && commits[strspn(commits, "0 ")] ? str_format("commit %.12s", commits) : NULL;
}
