/* What is built on a back end's few operations; see doc_private.h. */
#include "weir/base/doc.h"

void doc_release(struct doc **doc)
{
    doc_free(*doc);
    *doc = NULL;
}

struct doc *doc_event(const char *name)
{
    struct doc *object = doc_object();
    doc_set_string(object, "event", name);
    return object;
}

void doc_set_string(struct doc *object, const char *key, const char *text)
{
    doc_set(object, key, doc_of_string(text));
}

void doc_set_int(struct doc *object, const char *key, int64_t number)
{
    doc_set(object, key, doc_of_int(number));
}

void doc_set_bool(struct doc *object, const char *key, bool value)
{
    doc_set(object, key, doc_of_bool(value));
}

void doc_set_strings(struct doc *object, const char *key, const struct strings *list)
{
    struct doc *array = doc_array();
    for (size_t i = 0; i < list->count; i++)
        doc_append(array, doc_of_string(list->items[i]));
    doc_set(object, key, array);
}

void doc_merge(struct doc *object, const struct doc *from)
{
    for (const char *key = NULL; (key = doc_next_key(from, key));)
        doc_set(object, key, doc_copy(doc_get(from, key)));
}

static struct doc *child(struct doc *object, const char *key, enum doc_type type)
{
    if (doc_type(doc_get(object, key)) != type)
        doc_set(object, key, type == DOC_OBJECT ? doc_object() : doc_array());
    return (struct doc *)doc_get(object, key);
}

struct doc *doc_child_object(struct doc *object, const char *key)
{
    return child(object, key, DOC_OBJECT);
}

struct doc *doc_child_array(struct doc *object, const char *key)
{
    return child(object, key, DOC_ARRAY);
}

struct doc *doc_append_object(struct doc *array)
{
    struct doc *object = doc_object();
    doc_append(array, object);
    return object;
}

const char *doc_string(const struct doc *object, const char *key, const char *fallback)
{
    return doc_as_string(doc_get(object, key), fallback);
}

int64_t doc_int(const struct doc *object, const char *key, int64_t fallback)
{
    return doc_as_int(doc_get(object, key), fallback);
}

bool doc_bool(const struct doc *object, const char *key)
{
    return doc_is_true(doc_get(object, key));
}

void doc_strings(const struct doc *object, const char *key, struct strings *out)
{
    const struct doc *array = doc_get(object, key);
    for (size_t i = 0; i < doc_length(array); i++)
        if (doc_type(doc_at(array, i)) == DOC_STRING)
            strings_add(out, doc_as_string(doc_at(array, i), ""));
}
