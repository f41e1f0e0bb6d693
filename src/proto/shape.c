/* The codec: it walks a shape and a value together. */
#include "weir/proto/shape.h"

#include <stdlib.h>
#include <string.h>

const char *field_key(const struct field *field)
{
    return field->key ? field->key : field->member;
}

static bool is_scalar(const struct shape *shape)
{
    return shape->form == SHAPE_NUMBER || shape->form == SHAPE_WORD;
}

static int64_t number_at(const struct shape *shape, const void *value)
{
    if (shape->size == sizeof(int64_t))
        return *(const int64_t *)value;
    if (shape->size == sizeof(uint16_t))
        return *(const uint16_t *)value;
    return shape->least < 0 ? (int64_t) * (const int32_t *)value : (int64_t) * (const uint32_t *)value;
}

static void store_number(const struct shape *shape, void *value, int64_t number)
{
    if (shape->size == sizeof(int64_t))
        *(int64_t *)value = number;
    else if (shape->size == sizeof(uint16_t))
        *(uint16_t *)value = (uint16_t)number;
    else
        *(uint32_t *)value = (uint32_t)number;
}

static char *pointer_at(const char *member)
{
    char *pointer;
    memcpy(&pointer, member, sizeof pointer);
    return pointer;
}

static size_t list_length(const struct field *field, const char *parent)
{
    return *(const size_t *)(parent + field->count_offset);
}

static bool is_absent(const struct field *field, const char *parent)
{
    const struct shape *shape = field->shape();
    const char *member = parent + field->offset;
    if (field->presence == FIELD_LIST)
        return list_length(field, parent) == 0;
    if (field->pointer)
        return !pointer_at(member);
    if (is_scalar(shape))
        return number_at(shape, member) == field->fallback;
    return !*member && memcmp(member, member + 1, shape->size - 1) == 0;
}

/* Writing */

static struct doc *encode_field(const struct field *field, const char *parent)
{
    const struct shape *shape = field->shape();
    const char *member = parent + field->offset;
    if (field->presence == FIELD_LIST) {
        const char *items = field->capacity ? member : pointer_at(member);
        struct doc *array = doc_array();
        for (size_t i = 0; i < list_length(field, parent); i++)
            doc_append(array, shape_encode(shape, items + i * shape->size));
        return array;
    }
    if (field->presence != FIELD_REQUIRED && is_absent(field, parent))
        return NULL;
    return shape_encode(shape, field->pointer ? pointer_at(member) : member);
}

void shape_encode_into(const struct shape *shape, const void *value, struct doc *out)
{
    for (size_t i = 0; i < shape->field_count; i++) {
        const struct field *field = &shape->fields[i];
        if (field->presence == FIELD_INLINE) {
            shape_encode_into(field->shape(), (const char *)value + field->offset, out);
            continue;
        }
        struct doc *json = encode_field(field, value);
        if (shape->form == SHAPE_TUPLE)
            doc_append(out, json);
        else if (json || field->presence == FIELD_NULLABLE)
            doc_set(out, field_key(field), json);
    }
}

struct doc *shape_encode(const struct shape *shape, const void *value)
{
    if (shape->form == SHAPE_CUSTOM)
        return shape->encode(value);
    if (shape->form == SHAPE_NUMBER)
        return doc_of_int(number_at(shape, value));
    if (shape->form == SHAPE_WORD)
        return doc_of_string(shape->word((unsigned)number_at(shape, value)));
    if (shape->form == SHAPE_ARRAY)
        return encode_field(shape->fields, value) ?: doc_array();
    struct doc *json = shape->form == SHAPE_TUPLE ? doc_array() : doc_object();
    shape_encode_into(shape, value, json);
    return json;
}

/* Reading */

static int decode(const struct shape *shape, const struct doc *json, char *value, struct error *err);

static int decode_list(const struct field *field, const struct doc *json, char *parent, struct error *err)
{
    const struct shape *shape = field->shape();
    size_t *count = (size_t *)(parent + field->count_offset);
    char *member = parent + field->offset;
    if (json && doc_type(json) != DOC_ARRAY)
        return error_set(err, "it is not a list");
    if (field->capacity && doc_length(json) > field->capacity)
        return error_set(err, "it has more than %zu items", field->capacity);
    for (size_t i = 0; i < doc_length(json); i++) {
        char *items = field->capacity ? member : mem_grow(pointer_at(member), i, shape->size);
        if (!field->capacity)
            memcpy(member, &items, sizeof items);
        ++*count;
        if (decode(shape, doc_at(json, i), items + i * shape->size, err) < 0)
            return -1;
    }
    return 0;
}

static int decode_field(const struct field *field, const struct doc *json, char *parent, struct error *err)
{
    const struct shape *shape = field->shape();
    char *member = parent + field->offset;
    if (field->presence == FIELD_LIST)
        return decode_list(field, json, parent, err);
    if (doc_type(json) == DOC_NULL) {
        if (is_scalar(shape) && !field->pointer)
            store_number(shape, member, field->fallback);
        return field->presence == FIELD_REQUIRED ? error_set(err, "it is missing") : 0;
    }
    if (!field->pointer)
        return decode(shape, json, member, err);
    char *pointee = mem_zeroed(1, shape->size);
    memcpy(member, &pointee, sizeof pointee);
    return decode(shape, json, pointee, err);
}

static int decode_fields(const struct shape *shape, const struct doc *json, char *value, struct error *err)
{
    for (size_t i = 0; i < shape->field_count; i++) {
        const struct field *field = &shape->fields[i];
        const struct doc *part =
            shape->form == SHAPE_TUPLE ? doc_at(json, i) : doc_get(json, field_key(field));
        if (field->presence == FIELD_INLINE) {
            if (decode_fields(field->shape(), json, value + field->offset, err) < 0)
                return -1;
        } else if (decode_field(field, part, value, err) < 0) {
            return error_wrap(err, "'%s'", field_key(field));
        }
    }
    return 0;
}

static bool decode_scalar(const struct shape *shape, const struct doc *json, char *value)
{
    int64_t number = 0;
    if (shape->form == SHAPE_WORD) {
        while (number <= shape->most && !str_equal(shape->word((unsigned)number), doc_as_string(json, "")))
            number++;
    } else if ((number = doc_as_int(json, 0)) != doc_as_int(json, 1)) {
        return false; /* the two fallbacks came back, so it is no integer */
    }
    store_number(shape, value, number);
    return number >= shape->least && number <= shape->most;
}

static int decode(const struct shape *shape, const struct doc *json, char *value, struct error *err)
{
    if (shape->form == SHAPE_ARRAY)
        return decode_list(shape->fields, json, value, err);
    bool valid = shape->form == SHAPE_CUSTOM ? shape->decode(json, value)
                 : is_scalar(shape)          ? decode_scalar(shape, json, value)
                                    : doc_type(json) == (shape->form == SHAPE_TUPLE ? DOC_ARRAY : DOC_OBJECT);
    return valid ? decode_fields(shape, json, value, err) : error_set(err, "it is no valid %s", shape->name);
}

int shape_decode(const struct shape *shape, const struct doc *json, void *value, struct error *err)
{
    memset(value, 0, shape->size);
    if (decode(shape, json, value, err) == 0)
        return 0;
    shape_release(shape, value);
    return -1;
}

/* The rest */

static void release_field(const struct field *field, char *parent)
{
    const struct shape *shape = field->shape();
    char *member = parent + field->offset;
    bool is_list = field->presence == FIELD_LIST, allocated = is_list ? !field->capacity : field->pointer;
    char *items = allocated ? pointer_at(member) : member;
    for (size_t i = 0; items && i < (is_list ? list_length(field, parent) : 1); i++)
        shape_release(shape, items + i * shape->size);
    if (allocated)
        free(items);
}

void shape_release(const struct shape *shape, void *value)
{
    for (size_t i = 0; i < shape->field_count; i++)
        release_field(&shape->fields[i], value);
    if (shape->release)
        shape->release(value);
    memset(value, 0, shape->size);
}

void shape_copy(const struct shape *shape, const void *value, void *out)
{
    AUTO_DOC struct doc *json = shape_encode(shape, value);
    struct error err;
    if (shape_decode(shape, json, out, &err) < 0) {
        say("a fault in weir: cannot copy a %s: %s", shape->name, err.message);
        abort();
    }
}

bool shape_equal(const struct shape *shape, const void *a, const void *b)
{
    AUTO_DOC struct doc *first = shape_encode(shape, a), *second = shape_encode(shape, b);
    return doc_equal(first, second);
}

void shape_restrictions(const struct shape *shape, const void *value, struct strings *keys)
{
    for (size_t i = 0; i < shape->field_count; i++) {
        const struct field *field = &shape->fields[i];
        if (field->presence == FIELD_INLINE)
            shape_restrictions(field->shape(), value ? (const char *)value + field->offset : NULL, keys);
        else if (field->restricts && (!value || !is_absent(field, value)))
            strings_add(keys, field_key(field));
    }
}

void json_list_add(struct json_list *list, const struct shape *shape, const void *value)
{
    list->items = list->items ?: doc_array();
    doc_append(list->items, shape_encode(shape, value));
}

char *json_list_take(struct json_list *list)
{
    AUTO_DOC struct doc *items = TAKE(list->items) ?: doc_array();
    struct buffer text = {0};
    doc_write(items, DOC_INDENTED, &text);
    return buffer_take(&text);
}
