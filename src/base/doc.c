#include "doc_private.h"

struct doc *doc_object(void)
{
    return doc_made(json_object());
}

struct doc *doc_array(void)
{
    return doc_made(json_array());
}

struct doc *doc_of_string(const char *text)
{
    return doc_made(text ? json_string_nocheck(text) : json_null());
}

struct doc *doc_of_int(int64_t number)
{
    return doc_made(json_integer(number));
}

struct doc *doc_of_bool(bool value)
{
    return doc_made(json_boolean(value));
}

struct doc *doc_copy(const struct doc *doc)
{
    return doc ? doc_made(json_deep_copy(json_of(doc))) : NULL;
}

void doc_free(struct doc *doc)
{
    json_decref(json_of(doc));
}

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

void doc_set(struct doc *object, const char *key, struct doc *value)
{
    json_object_set_new_nocheck(json_of(object), key, value ? json_of(value) : json_null());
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

void doc_remove(struct doc *object, const char *key)
{
    json_object_del(json_of(object), key);
}

void doc_merge(struct doc *object, const struct doc *from)
{
    for (const char *key = NULL; (key = doc_next_key(from, key));)
        doc_set(object, key, doc_copy(doc_get(from, key)));
}

void doc_append(struct doc *array, struct doc *value)
{
    json_array_append_new(json_of(array), value ? json_of(value) : json_null());
}

static struct doc *child(struct doc *object, const char *key, enum doc_type type)
{
    if (doc_type(doc_get(object, key)) != type)
        doc_set(object, key, type == DOC_OBJECT ? doc_object() : doc_array());
    return doc_made(json_object_get(json_of(object), key));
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

enum doc_type doc_type(const struct doc *doc)
{
    switch (doc ? json_typeof(json_of(doc)) : JSON_NULL) {
    case JSON_OBJECT:
        return DOC_OBJECT;
    case JSON_ARRAY:
        return DOC_ARRAY;
    case JSON_STRING:
        return DOC_STRING;
    case JSON_INTEGER:
    case JSON_REAL:
        return DOC_NUMBER;
    case JSON_TRUE:
    case JSON_FALSE:
        return DOC_BOOL;
    case JSON_NULL:
        break;
    }
    return DOC_NULL;
}

const struct doc *doc_get(const struct doc *object, const char *key)
{
    const json_t *value = json_object_get(json_of(object), key);
    return json_is_null(value) ? NULL : (const struct doc *)value;
}

const char *doc_as_string(const struct doc *value, const char *fallback)
{
    const char *text = json_string_value(json_of(value));
    return text ? text : fallback;
}

int64_t doc_as_int(const struct doc *value, int64_t fallback)
{
    return json_is_integer(json_of(value)) ? json_integer_value(json_of(value)) : fallback;
}

const char *doc_string(const struct doc *object, const char *key, const char *fallback)
{
    return doc_as_string(doc_get(object, key), fallback);
}

int64_t doc_int(const struct doc *object, const char *key, int64_t fallback)
{
    return doc_as_int(doc_get(object, key), fallback);
}

bool doc_is_true(const struct doc *value)
{
    return json_is_true(json_of(value));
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

size_t doc_length(const struct doc *array)
{
    return json_array_size(json_of(array));
}

const struct doc *doc_at(const struct doc *array, size_t index)
{
    return (const struct doc *)json_array_get(json_of(array), index);
}

bool doc_equal(const struct doc *a, const struct doc *b)
{
    return a == b || json_equal(json_of(a), json_of(b));
}

const char *doc_next_key(const struct doc *object, const char *key)
{
    json_t *json = json_of(object);
    return json_object_iter_key(key ? json_object_iter_next(json, json_object_iter_at(json, key))
                                    : json_object_iter(json));
}
