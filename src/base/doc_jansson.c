/* The usual back end: a `struct doc` is a jansson value under another name. */
#include "doc_private.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static json_t *json_of(const struct doc *doc)
{
    return (json_t *)doc;
}

/* For a value that was just made: jansson gives NULL only when memory has run out. */
static struct doc *doc_made(json_t *json)
{
    if (!json)
        abort();
    return (struct doc *)json;
}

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

void doc_set(struct doc *object, const char *key, struct doc *value)
{
    json_object_set_new_nocheck(json_of(object), key, value ? json_of(value) : json_null());
}

void doc_remove(struct doc *object, const char *key)
{
    json_object_del(json_of(object), key);
}

void doc_append(struct doc *array, struct doc *value)
{
    json_array_append_new(json_of(array), value ? json_of(value) : json_null());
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

bool doc_is_true(const struct doc *value)
{
    return json_is_true(json_of(value));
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

struct doc *doc_load(struct bytes text, bool loosely, struct error *err)
{
    json_error_t problem;
    size_t flags =
        JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | (loosely ? JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL : 0);
    json_t *json = json_loadb(text.length ? (const char *)text.data : "", text.length, flags, &problem);
    if (!json)
        error_format_set(err, "invalid JSON at line %d: %s", problem.line, problem.text);
    return (struct doc *)json;
}

static int append(const char *text, size_t length, void *buffer)
{
    /* jansson leaves DEL as it is, and it can only stand in a string. */
    for (const char *mark; (mark = memchr(text, 0x7f, length));) {
        buffer_add(buffer, text, mark - text);
        buffer_add_text(buffer, "\\u007F");
        length -= mark + 1 - text;
        text = mark + 1;
    }
    buffer_add(buffer, text, length);
    return 0;
}

/* jansson refuses a string that is not UTF-8, but writes such a key cut short. */
static bool has_raw_key(json_t *json)
{
    const char *key;
    json_t *value;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (has_raw_key(json_array_get(json, i)))
            return true;
    json_object_foreach (json, key, value) {
        size_t length = 1;
        for (struct bytes rest = bytes_of(key); length && rest.length; rest = bytes_from(rest, length))
            length = rest.data[0] < 0x80 ? 1 : utf8_decode(rest, &(uint32_t){0});
        if (!length || has_raw_key(value))
            return true;
    }
    return false;
}

bool doc_dump(const struct doc *doc, enum doc_layout layout, struct buffer *out)
{
    size_t flags =
        JSON_ENSURE_ASCII | JSON_ENCODE_ANY | (layout == DOC_INDENTED ? JSON_INDENT(2) : JSON_COMPACT);
    return !has_raw_key(json_of(doc)) &&
           json_dump_callback(doc ? json_of(doc) : json_null(), append, out, flags) == 0;
}
