#include "acp_shapes.h"

#include <string.h>

#include "weir/parse/http.h"

#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"

enum { MAX_DEPTH = 64 };

/* A text comes in pieces, so the ! of an image may have ended the one before, and its tag may go on in the
 * next. */
struct doc *acp_text(const char *text)
{
    AUTO_BUFFER struct buffer safe = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '[' && (at == text || at[-1] == '!'))
            buffer_add_text(&safe, ZERO_WIDTH_SPACE);
        buffer_add_char(&safe, *at);
        if (*at == '<' && strncasecmp(at + 1, "im", strnlen(at + 1, strlen("im"))) == 0)
            buffer_add_text(&safe, ZERO_WIDTH_SPACE);
    }
    return doc_of_string(buffer_text(&safe));
}

static bool is_in_workspace(const struct acp_shapes *shapes, const char *path)
{
    AUTO_FREE char *closed = str_format("%s/", path);
    for (size_t i = 0; i < shapes->workspaces.count && !strstr(closed, "/../"); i++)
        if (str_starts_with(str_after(closed, shapes->workspaces.items[i]) ?: "", "/"))
            return true;
    return false;
}

static struct doc *data_of(const struct doc *value, unsigned depth)
{
    enum doc_type type = doc_type(value);
    if (type != DOC_ARRAY && type != DOC_OBJECT)
        return type == DOC_STRING ? acp_text(doc_as_string(value, "")) : doc_copy(value);
    struct doc *out = type == DOC_ARRAY ? doc_array() : doc_object();
    for (size_t i = 0; i < doc_length(value) && depth < MAX_DEPTH; i++)
        doc_append(out, data_of(doc_at(value, i), depth + 1));
    for (const char *key = NULL; depth < MAX_DEPTH && (key = doc_next_key(value, key));)
        if (!str_equal(key, "_meta") && !strpbrk(key, "[<"))
            doc_set(out, key, data_of(doc_get(value, key), depth + 1));
    return out;
}

static struct doc *leaf_of(const struct acp_shapes *shapes, const char *kind, const struct doc *value)
{
    const char *text = doc_as_string(value, NULL);
    if (str_equal(kind, "data"))
        return data_of(value, 0);
    if (!kind)
        return doc_type(value) < DOC_ARRAY ? doc_copy(value) : NULL;
    if (!text || str_equal(kind, "text"))
        return text ? acp_text(text) : NULL;
    /* An update of one of weir's own questions would change what the user is shown. */
    if (str_equal(kind, "id"))
        return str_starts_with(text, ACP_QUESTION_PREFIX) ? NULL : doc_copy(value);
    const char *file = str_after(text, "file://");
    AUTO_FREE char *path = file ? http_unescape(file, strlen(file)) : NULL;
    bool fits = str_equal(kind, "path") ? is_in_workspace(shapes, text)
                : path                  ? is_in_workspace(shapes, path)
                       : str_starts_with(text, "https://") || str_starts_with(text, "http://");
    return fits ? doc_copy(value) : NULL;
}

static struct doc *rebuild(const struct acp_shapes *shapes, const struct doc *shape, const struct doc *value,
                           unsigned depth);

static struct doc *object_of(const struct acp_shapes *shapes, const struct doc *shape,
                             const struct doc *value, unsigned depth)
{
    const char *by = doc_string(shape, "$by", NULL);
    if (by) {
        const char *variant = doc_string(value, by, "$by");
        struct doc *out = *variant == '$' ? NULL : rebuild(shapes, doc_get(shape, variant), value, depth + 1);
        if (out)
            doc_set_string(out, by, variant);
        return out;
    }
    AUTO_DOC struct doc *out = doc_object();
    for (const char *key = NULL; (key = doc_next_key(shape, key));) {
        struct doc *field =
            doc_get(value, key) ? rebuild(shapes, doc_get(shape, key), doc_get(value, key), depth + 1) : NULL;
        if (field)
            doc_set(out, key, field);
        else if (doc_get(value, key))
            return NULL;
    }
    return TAKE(out);
}

static struct doc *rebuild(const struct acp_shapes *shapes, const struct doc *shape, const struct doc *value,
                           unsigned depth)
{
    const char *kind = doc_as_string(shape, NULL);
    if (!shape || depth > MAX_DEPTH)
        return NULL;
    if (kind && *kind == '@')
        return rebuild(shapes, doc_get(shapes->named, kind + 1), value, depth + 1);
    if (doc_type(shape) < DOC_ARRAY)
        return leaf_of(shapes, kind, value);
    if (doc_type(shape) != doc_type(value))
        return NULL;
    if (doc_type(shape) == DOC_OBJECT)
        return object_of(shapes, shape, value, depth);
    struct doc *out = doc_array();
    for (size_t i = 0; i < doc_length(value); i++) {
        struct doc *item = rebuild(shapes, doc_at(shape, 0), doc_at(value, i), depth + 1);
        if (item)
            doc_append(out, item);
    }
    return out;
}

struct doc *acp_rebuild(const struct acp_shapes *shapes, const struct doc *shape, const struct doc *value)
{
    AUTO_DOC struct doc *empty = doc_object();
    return rebuild(shapes, shape, value ?: empty, 0);
}
