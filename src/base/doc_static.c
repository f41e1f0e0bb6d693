/* The back end of the static programs, which needs only the C library. It reads and writes the same text as
 * jansson, which tests/fuzz/fuzz_doc_static.c checks. Keys are searched one by one, which suits the small
 * messages that those programs get. */
#include "doc_private.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 2048, INDENT = 2 };
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_SPAN = 0x400, FIRST_PAIRED = 0x10000 };

/* A backslash and a letter stand for the character at the same place. */
static const char escape_letters[] = "\"\\bfnrt/", escaped_characters[] = "\"\\\b\f\n\r\t/";

struct member {
    char *key; /* NULL in an array */
    struct doc *value;
};

struct doc {
    enum doc_type type;
    int64_t number; /* an integer, or a boolean */
    char *text;     /* a string, or a real number as it was spelled */
    struct member *members;
    size_t count;
};

/* Values */

static struct doc *make(enum doc_type type, int64_t number, const char *text)
{
    struct doc *doc = mem_resize(NULL, 1, sizeof *doc);
    *doc = (struct doc){.type = type, .number = number, .text = text ? str_copy(text) : NULL};
    return doc;
}

static void add_member(struct doc *parent, const char *key, struct doc *value)
{
    *ARRAY_PUSH(parent->members, parent->count) = (struct member){key ? str_copy(key) : NULL, value};
}

static struct member *find_member(const struct doc *object, const char *key)
{
    for (size_t i = 0; key && doc_type(object) == DOC_OBJECT && i < object->count; i++)
        if (str_equal(object->members[i].key, key))
            return &object->members[i];
    return NULL;
}

struct doc *doc_object(void)
{
    return make(DOC_OBJECT, 0, NULL);
}

struct doc *doc_array(void)
{
    return make(DOC_ARRAY, 0, NULL);
}

struct doc *doc_of_string(const char *text)
{
    return make(text ? DOC_STRING : DOC_NULL, 0, text);
}

struct doc *doc_of_int(int64_t number)
{
    return make(DOC_NUMBER, number, NULL);
}

struct doc *doc_of_bool(bool value)
{
    return make(DOC_BOOL, value, NULL);
}

struct doc *doc_copy(const struct doc *doc)
{
    if (!doc)
        return NULL;
    struct doc *copy = make(doc->type, doc->number, doc->text);
    for (size_t i = 0; i < doc->count; i++)
        add_member(copy, doc->members[i].key, doc_copy(doc->members[i].value));
    return copy;
}

static void member_release(struct member *member)
{
    free(member->key);
    doc_free(member->value);
}

void doc_free(struct doc *doc)
{
    if (!doc)
        return;
    for (size_t i = 0; i < doc->count; i++)
        member_release(&doc->members[i]);
    free(doc->members);
    free(doc->text);
    free(doc);
}

void doc_set(struct doc *object, const char *key, struct doc *value)
{
    struct member *member = find_member(object, key);
    value = value ?: doc_of_string(NULL);
    if (member) {
        doc_free(member->value);
        member->value = value;
    } else if (key && doc_type(object) == DOC_OBJECT) {
        add_member(object, key, value);
    } else {
        doc_free(value);
    }
}

void doc_remove(struct doc *object, const char *key)
{
    struct member *member = find_member(object, key);
    if (!member)
        return;
    member_release(member);
    object->count--;
    memmove(member, member + 1, (size_t)(object->members + object->count - member) * sizeof *member);
}

void doc_append(struct doc *array, struct doc *value)
{
    if (doc_type(array) == DOC_ARRAY)
        add_member(array, NULL, value ?: doc_of_string(NULL));
    else
        doc_free(value);
}

enum doc_type doc_type(const struct doc *doc)
{
    return doc ? doc->type : DOC_NULL;
}

const struct doc *doc_get(const struct doc *object, const char *key)
{
    const struct member *member = find_member(object, key);
    return member && member->value->type != DOC_NULL ? member->value : NULL;
}

const char *doc_as_string(const struct doc *value, const char *fallback)
{
    return doc_type(value) == DOC_STRING ? value->text : fallback;
}

int64_t doc_as_int(const struct doc *value, int64_t fallback)
{
    return doc_type(value) == DOC_NUMBER && !value->text ? value->number : fallback;
}

bool doc_is_true(const struct doc *value)
{
    return doc_type(value) == DOC_BOOL && value->number;
}

size_t doc_length(const struct doc *array)
{
    return doc_type(array) == DOC_ARRAY ? array->count : 0;
}

const struct doc *doc_at(const struct doc *array, size_t index)
{
    return index < doc_length(array) ? array->members[index].value : NULL;
}

bool doc_equal(const struct doc *a, const struct doc *b)
{
    if (!a || !b)
        return a == b;
    if (a->type != b->type || a->number != b->number || a->count != b->count || !a->text != !b->text)
        return false;
    if (a->text)
        return a->type == DOC_NUMBER ? strtod(a->text, NULL) == strtod(b->text, NULL)
                                     : str_equal(a->text, b->text);
    for (size_t i = 0; i < a->count; i++) {
        const struct member *other =
            a->type == DOC_ARRAY ? &b->members[i] : find_member(b, a->members[i].key);
        if (!other || !doc_equal(a->members[i].value, other->value))
            return false;
    }
    return true;
}

const char *doc_next_key(const struct doc *object, const char *key)
{
    const struct member *member = find_member(object, key);
    if (doc_type(object) != DOC_OBJECT || (key && !member))
        return NULL;
    size_t next = member ? (size_t)(member - object->members) + 1 : 0;
    return next < object->count ? object->members[next].key : NULL;
}

/* Reading text. Each take_ function moves past what it has read. */

struct reading {
    const char *at; /* ends with a NUL */
    const char *end;
    bool loosely;
};

static bool take_word(struct reading *reading, const char *word)
{
    if (strncmp(reading->at, word, strlen(word)) != 0)
        return false;
    reading->at += strlen(word);
    return true;
}

static size_t take_any_of(struct reading *reading, const char *characters, size_t most)
{
    size_t count = 0;
    for (; count < most && *reading->at && strchr(characters, *reading->at); count++)
        reading->at++;
    return count;
}

static bool take_after_space(struct reading *reading, const char *word)
{
    take_any_of(reading, " \t\r\n", SIZE_MAX);
    return take_word(reading, word);
}

static bool take_digits(struct reading *reading)
{
    return take_any_of(reading, "0123456789", SIZE_MAX) > 0;
}

static struct doc *take_number(struct reading *reading)
{
    const char *start = reading->at;
    take_word(reading, "-");
    if (!take_word(reading, "0") && !take_digits(reading))
        return NULL;
    const char *end_of_integer = reading->at;
    if (take_word(reading, ".") && !take_digits(reading))
        return NULL;
    if (take_any_of(reading, "eE", 1)) {
        take_any_of(reading, "+-", 1);
        if (!take_digits(reading))
            return NULL;
    }
    AUTO_FREE char *text = str_copy_n(start, (size_t)(reading->at - start));
    if (reading->loosely || reading->at != end_of_integer)
        return isinf(strtod(text, NULL)) ? NULL : make(DOC_NUMBER, 0, text);
    errno = 0;
    int64_t number = strtoll(text, NULL, 10);
    return errno ? NULL : doc_of_int(number);
}

/* One \uXXXX. */
static bool take_unit(struct reading *reading, uint32_t *unit)
{
    char digits[5] = "";
    if (!take_word(reading, "\\u") || take_any_of(reading, "0123456789abcdefABCDEF", 4) != 4)
        return false;
    memcpy(digits, reading->at - 4, 4);
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

static bool take_escape(struct reading *reading, uint32_t *code_point)
{
    const char *letter = reading->at[1] ? strchr(escape_letters, reading->at[1]) : NULL;
    if (letter) {
        *code_point = (uint8_t)escaped_characters[letter - escape_letters];
        reading->at += 2;
        return true;
    }
    uint32_t low;
    if (!take_unit(reading, code_point) || *code_point - LOW_SURROGATE < SURROGATE_SPAN)
        return false;
    if (*code_point - HIGH_SURROGATE >= SURROGATE_SPAN)
        return true;
    if (!take_unit(reading, &low) || low - LOW_SURROGATE >= SURROGATE_SPAN)
        return false;
    *code_point = FIRST_PAIRED + (*code_point - HIGH_SURROGATE) * SURROGATE_SPAN + (low - LOW_SURROGATE);
    return true;
}

static bool take_character(struct reading *reading, uint32_t *code_point)
{
    if (*reading->at == '\\')
        return take_escape(reading, code_point);
    const struct bytes rest = {(const uint8_t *)reading->at, (size_t)(reading->end - reading->at)};
    size_t length = (uint8_t)*reading->at < ' ' ? 0 : utf8_decode(rest, code_point);
    reading->at += length;
    return length > 0;
}

/* From after the opening quote. */
static char *take_string(struct reading *reading, bool may_hold_nul)
{
    AUTO_BUFFER struct buffer text = {0};
    while (!take_word(reading, "\"")) {
        uint32_t code_point = 0;
        if (!take_character(reading, &code_point) || (!code_point && !may_hold_nul))
            return NULL;
        buffer_add_utf8(&text, code_point);
    }
    return buffer_take(&text);
}

static struct doc *take_value(struct reading *reading, size_t depth);

static bool take_member(struct reading *reading, size_t depth, struct doc *parent)
{
    AUTO_FREE char *key = NULL;
    if (parent->type == DOC_OBJECT) {
        key = take_after_space(reading, "\"") ? take_string(reading, false) : NULL;
        if (!key || find_member(parent, key) || !take_after_space(reading, ":"))
            return false;
    }
    struct doc *value = take_value(reading, depth + 1);
    if (value)
        add_member(parent, key, value);
    return value != NULL;
}

/* From after the opening bracket. */
static struct doc *take_members(struct reading *reading, size_t depth, enum doc_type type)
{
    AUTO_DOC struct doc *parent = make(type, 0, NULL);
    while (!take_after_space(reading, type == DOC_OBJECT ? "}" : "]"))
        if ((parent->count && !take_word(reading, ",")) || !take_member(reading, depth, parent))
            return NULL;
    return TAKE(parent);
}

static struct doc *take_value(struct reading *reading, size_t depth)
{
    if (depth >= MAX_DEPTH)
        return NULL;
    if (take_after_space(reading, "{"))
        return take_members(reading, depth, DOC_OBJECT);
    if (take_word(reading, "["))
        return take_members(reading, depth, DOC_ARRAY);
    if (take_word(reading, "\"")) {
        AUTO_FREE char *text = take_string(reading, reading->loosely);
        return text ? doc_of_string(text) : NULL;
    }
    if (take_word(reading, "true"))
        return doc_of_bool(true);
    if (take_word(reading, "false"))
        return doc_of_bool(false);
    return take_word(reading, "null") ? doc_of_string(NULL) : take_number(reading);
}

struct doc *doc_load(struct bytes text, bool loosely, struct error *err)
{
    AUTO_BUFFER struct buffer copy = {0};
    buffer_add(&copy, text.data, text.length);
    const char *start = buffer_text(&copy);
    struct reading reading = {start, start + text.length, loosely};
    AUTO_DOC struct doc *doc = take_value(&reading, 0);
    if (doc && take_after_space(&reading, "") && reading.at == reading.end)
        return TAKE(doc);
    error_format_set(err, "invalid JSON at byte %td", reading.at - start);
    return NULL;
}

/* Writing text */

static void dump_character(uint32_t code_point, struct buffer *out)
{
    const char *special =
        code_point < 0x80 && code_point != '/' ? strchr(escaped_characters, (int)code_point) : NULL;
    if (special)
        buffer_addf(out, "\\%c", escape_letters[special - escaped_characters]);
    else if (code_point >= ' ' && code_point <= '~')
        buffer_add_char(out, (char)code_point);
    else if (code_point < FIRST_PAIRED)
        buffer_addf(out, "\\u%04X", code_point);
    else
        buffer_addf(out, "\\u%04X\\u%04X", HIGH_SURROGATE + (code_point - FIRST_PAIRED) / SURROGATE_SPAN,
                    LOW_SURROGATE + code_point % SURROGATE_SPAN);
}

static bool dump_string(const char *text, struct buffer *out)
{
    buffer_add_char(out, '"');
    for (struct bytes rest = bytes_of(text); rest.length;) {
        uint32_t code_point = 0;
        size_t length = utf8_decode(rest, &code_point);
        if (!length)
            return false;
        dump_character(code_point, out);
        rest = bytes_from(rest, length);
    }
    buffer_add_char(out, '"');
    return true;
}

static void start_line(enum doc_layout layout, int depth, struct buffer *out)
{
    if (layout == DOC_INDENTED)
        buffer_addf(out, "\n%*s", depth * INDENT, "");
}

static bool dump_value(const struct doc *doc, enum doc_layout layout, int depth, struct buffer *out);

static bool dump_members(const struct doc *doc, enum doc_layout layout, int depth, struct buffer *out)
{
    buffer_add_char(out, doc->type == DOC_OBJECT ? '{' : '[');
    for (size_t i = 0; i < doc->count; i++) {
        const struct member *member = &doc->members[i];
        if (i > 0)
            buffer_add_char(out, ',');
        start_line(layout, depth + 1, out);
        if (member->key) {
            if (!dump_string(member->key, out))
                return false;
            buffer_add_text(out, layout == DOC_INDENTED ? ": " : ":");
        }
        if (!dump_value(member->value, layout, depth + 1, out))
            return false;
    }
    if (doc->count)
        start_line(layout, depth, out);
    buffer_add_char(out, doc->type == DOC_OBJECT ? '}' : ']');
    return true;
}

static bool dump_value(const struct doc *doc, enum doc_layout layout, int depth, struct buffer *out)
{
    switch (doc_type(doc)) {
    case DOC_OBJECT:
    case DOC_ARRAY:
        return dump_members(doc, layout, depth, out);
    case DOC_STRING:
        return dump_string(doc->text, out);
    case DOC_NUMBER:
        if (doc->text)
            buffer_add_text(out, doc->text);
        else
            buffer_addf(out, "%" PRId64, doc->number);
        break;
    case DOC_BOOL:
        buffer_add_text(out, doc->number ? "true" : "false");
        break;
    case DOC_NULL:
        buffer_add_text(out, "null");
        break;
    }
    return true;
}

bool doc_dump(const struct doc *doc, enum doc_layout layout, struct buffer *out)
{
    return dump_value(doc, layout, 0, out);
}
