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

static struct doc *parse(struct bytes text, bool loosely, struct error *err)
{
    AUTO_DOC struct doc *doc = doc_load(text, loosely, err);
    return doc && may_hold_stand_ins(text) ? recoded(doc, without_stand_ins) : TAKE(doc);
}

struct doc *doc_parse(struct bytes text, struct error *err)
{
    return parse(text, false, err);
}

struct doc *doc_parse_loosely(struct bytes text, struct error *err)
{
    return parse(text, true, err);
}

void doc_write(const struct doc *doc, enum doc_layout layout, struct buffer *out)
{
    size_t start = out->length;
    if (doc_dump(doc, layout, out) && !may_hold_stand_ins(bytes_from(buffer_bytes(out), start)))
        return;
    buffer_truncate(out, start);
    AUTO_DOC struct doc *unicode = recoded(doc, with_stand_ins);
    doc_dump(unicode, layout, out);
}
