/* Documents as text. JSON holds only Unicode, so each byte that is not UTF-8 travels as a stand-in. */
#include "doc_private.h"

#include <string.h>

enum { STAND_IN_BASE = 0x10ff00, FIRST_STAND_IN = STAND_IN_BASE + 0x80 };

typedef char *recoding(const char *text);

/* A stand-in that was in the text itself is spelled out in stand-ins too, so that nothing is ambiguous. */
static char *with_stand_ins(const char *text)
{
    struct buffer out = {0};
    for (struct bytes rest = bytes_of(text); rest.length;) {
        uint32_t code_point = 0;
        size_t length = utf8_decode(rest, &code_point);
        if (length == 0 || code_point >= FIRST_STAND_IN) {
            code_point = STAND_IN_BASE + rest.data[0];
            length = 1;
        }
        buffer_add_utf8(&out, code_point);
        rest = bytes_from(rest, length);
    }
    return buffer_take(&out);
}

static char *without_stand_ins(const char *text)
{
    struct buffer out = {0};
    for (struct bytes rest = bytes_of(text); rest.length;) {
        uint32_t code_point = 0;
        size_t length = utf8_decode(rest, &code_point);
        length = length ? length : 1;
        if (code_point >= FIRST_STAND_IN)
            buffer_add_char(&out, (char)(code_point - STAND_IN_BASE));
        else
            buffer_add(&out, rest.data, length);
        rest = bytes_from(rest, length);
    }
    return buffer_take(&out);
}

static struct doc *recoded(const struct doc *doc, recoding *recode)
{
    if (doc_type(doc) == DOC_STRING) {
        AUTO_FREE char *text = recode(doc_as_string(doc, ""));
        return doc_of_string(text);
    }
    if (doc_type(doc) == DOC_ARRAY) {
        struct doc *array = doc_array();
        for (size_t i = 0; i < doc_length(doc); i++)
            doc_append(array, recoded(doc_at(doc, i), recode));
        return array;
    }
    if (doc_type(doc) == DOC_OBJECT) {
        struct doc *object = doc_object();
        for (const char *key = NULL; (key = doc_next_key(doc, key));) {
            AUTO_FREE char *new_key = recode(key);
            doc_set(object, new_key, recoded(doc_get(doc, key), recode));
        }
        return object;
    }
    return doc_copy(doc);
}

/* In JSON text, every stand-in starts with this high surrogate, so text without it holds none. */
static bool may_hold_stand_ins(struct bytes text)
{
    return text.length && memmem(text.data, text.length, "\\uDBFF", strlen("\\uDBFF"));
}

static struct doc *parse(struct bytes text, size_t flags, struct error *err)
{
    json_error_t problem;
    const char *start = text.length ? (const char *)text.data : "";
    AUTO_DOC struct doc *doc = (struct doc *)json_loadb(
        start, text.length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | flags, &problem);
    if (!doc) {
        error_format_set(err, "invalid JSON at line %d: %s", problem.line, problem.text);
        return NULL;
    }
    return may_hold_stand_ins(text) ? recoded(doc, without_stand_ins) : TAKE(doc);
}

struct doc *doc_parse(struct bytes text, struct error *err)
{
    return parse(text, 0, err);
}

struct doc *doc_parse_loosely(struct bytes text, struct error *err)
{
    return parse(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, err);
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

void doc_write(const struct doc *doc, enum doc_layout layout, struct buffer *out)
{
    size_t flags =
        JSON_ENSURE_ASCII | JSON_ENCODE_ANY | (layout == DOC_INDENTED ? JSON_INDENT(2) : JSON_COMPACT);
    size_t start = out->length;
    if (!has_raw_key(json_of(doc)) &&
        json_dump_callback(doc ? json_of(doc) : json_null(), append, out, flags) == 0 &&
        !may_hold_stand_ins(bytes_from(buffer_bytes(out), start)))
        return;
    buffer_truncate(out, start);
    AUTO_DOC struct doc *unicode = recoded(doc, with_stand_ins);
    json_dump_callback(json_of(unicode), append, out, flags);
}
