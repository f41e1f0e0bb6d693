/* The shapes of C's own types, and of the policy's, from which all others are built. */
#include "weir/proto/shape.h"

#include <stdlib.h>
#include <string.h>

static struct doc *encode_boolean(const void *value)
{
    return doc_of_bool(*(const bool *)value);
}

static bool decode_boolean(const struct doc *json, void *value)
{
    *(bool *)value = doc_is_true(json);
    return doc_type(json) == DOC_BOOL;
}

static struct doc *encode_text(const void *value)
{
    return doc_of_string(*(const char *const *)value);
}

static bool decode_text(const struct doc *json, void *value)
{
    *(char **)value = str_copy(doc_as_string(json, NULL));
    return doc_type(json) == DOC_STRING;
}

static struct doc *encode_texts(const void *value)
{
    const struct strings *list = value;
    struct doc *array = doc_array();
    for (size_t i = 0; i < list->count; i++)
        doc_append(array, doc_of_string(list->items[i]));
    return array;
}

static bool decode_texts(const struct doc *json, void *value)
{
    struct strings *list = value;
    while (doc_type(doc_at(json, list->count)) == DOC_STRING)
        strings_add(list, doc_as_string(doc_at(json, list->count), ""));
    return doc_type(json) == DOC_ARRAY && list->count == doc_length(json);
}

static void release_texts(void *value)
{
    strings_release(value);
}

static struct doc *encode_json(const void *value)
{
    return doc_copy(*(const struct doc *const *)value);
}

static bool decode_json(const struct doc *json, void *value)
{
    *(struct doc **)value = doc_copy(json);
    return true;
}

static void release_json(void *value)
{
    doc_release(value);
}

static struct doc *encode_host(const void *value)
{
    return doc_of_string(((const struct host *)value)->text);
}

/* Empty is the root of the DNS, which a program can look up. */
static bool decode_host(const struct doc *json, void *value)
{
    const char *text = doc_as_string(json, NULL);
    return text && (!*text || host_from_wire(text, strlen(text), value));
}

static struct doc *encode_address(const void *value)
{
    char text[ADDRESS_TEXT_SIZE];
    return doc_of_string(address_format(value, text));
}

static bool decode_address(const struct doc *json, void *value)
{
    return address_parse(doc_as_string(json, ""), value);
}

CUSTOM_SHAPE(boolean, bool, encode_boolean, decode_boolean)
CUSTOM_SHAPE(text, char *, encode_text, decode_text, mem_release)
CUSTOM_SHAPE(texts, struct strings, encode_texts, decode_texts, release_texts)
CUSTOM_SHAPE(json, struct doc *, encode_json, decode_json, release_json)
CUSTOM_SHAPE(host, struct host, encode_host, decode_host)
CUSTOM_SHAPE(address, struct address, encode_address, decode_address)
DESCRIBED(nothing, struct nothing, SHAPE_OBJECT)

NUMBER_SHAPE(int32, int, INT_MIN, INT_MAX)
NUMBER_SHAPE(uint32, unsigned, 0, UINT_MAX)
NUMBER_SHAPE(int64, int64_t, INT64_MIN, INT64_MAX)
NUMBER_SHAPE(uint64, uint64_t, 0, INT64_MAX)
NUMBER_SHAPE(uint16, uint16_t, 0, UINT16_MAX)
NUMBER_SHAPE(reach, enum reach, REACH_EXACT, REACH_PRESET)

WORD_SHAPE(verdict, VERDICT_DENY, verdict_name(value))
WORD_SHAPE(scope, SCOPE_ALWAYS, scope_name(value))
WORD_SHAPE(origin, ORIGIN_SESSION, origin_name(value))

SHAPE(target, REQUIRED_AS(host, host), REQUIRED(port))
