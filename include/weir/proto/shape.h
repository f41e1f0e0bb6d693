/* A shape describes a C type as JSON, so that one codec can write, read, copy and free it. A struct is
 * described once, field by field:
 *
 *     SHAPE(upload, REQUIRED(host), REQUIRED(sent), OPTIONAL(reason))
 *
 * That defines upload_shape() for `struct upload`, as {"host": "example.com", "sent": 512}. Reading fails
 * when a required field is missing, or when any field has the wrong type or is out of range. Unknown keys
 * are passed over, so that a later release can add some. */
#ifndef WEIR_PROTO_SHAPE_H
#define WEIR_PROTO_SHAPE_H

#include "weir/base/doc.h"
#include "weir/policy.h"

#include <limits.h>
#include <stddef.h>

struct shape;
typedef const struct shape *shape_getter(void);

enum presence {
    FIELD_REQUIRED,
    FIELD_OPTIONAL, /* left out while it is zero, NULL or its fallback */
    FIELD_NULLABLE, /* the same, but then written as null */
    FIELD_INLINE,   /* a struct whose fields stand among its parent's */
    FIELD_LIST,     /* an array with a count beside it; a missing one is empty */
};

struct field {
    const char *member;
    enum presence presence;
    size_t offset;
    shape_getter *shape; /* of the member; for a list or a pointer, of what it holds */

    const char *key;  /* in JSON, if that differs from the member's name */
    int64_t fallback; /* of a number that is absent */
    bool pointer;     /* the member points to the value, and is NULL without one */
    bool restricts;   /* a reader that does not know this key must refuse the whole message */
    size_t count_offset;
    size_t capacity; /* of a list that is an array in place; 0 for one that is allocated */
};

enum shape_form {
    SHAPE_OBJECT,
    SHAPE_TUPLE, /* a struct as an array of its fields' values */
    SHAPE_ARRAY, /* a struct that is just one list */
    SHAPE_NUMBER,
    SHAPE_WORD, /* an enum, by name */
    SHAPE_CUSTOM,
};

struct shape {
    const char *name;
    size_t size;
    enum shape_form form;

    const struct field *fields;
    size_t field_count;

    int64_t least, most;                 /* of a number; `most` is also an enum's last value */
    const char *(*word)(unsigned value); /* of an enum */

    struct doc *(*encode)(const void *value);
    bool (*decode)(const struct doc *json, void *value);
    void (*release)(void *value); /* or NULL */
};

struct doc *shape_encode(const struct shape *shape, const void *value) RETURNS_NONNULL;
void shape_encode_into(const struct shape *shape, const void *value, struct doc *out); /* a struct's fields */
/* `value` comes to own all that it points to, const or not. After a failure it is zeroed. */
int shape_decode(const struct shape *shape, const struct doc *json, void *value, struct error *err);
void shape_release(const struct shape *shape, void *value); /* and zeroes it */
void shape_copy(const struct shape *shape, const void *value, void *out);
bool shape_equal(const struct shape *shape, const void *a, const void *b);

/* A list that is printed as JSON for scripts. Zeroed is empty. */
struct json_list {
    struct doc *items;
};

void json_list_add(struct json_list *list, const struct shape *shape, const void *value);
char *json_list_take(struct json_list *list); /* its text; leaves it empty */

const char *field_key(const struct field *field);
/* Appends the keys of a struct's restrictions: those that are set in `value`, or for NULL all. */
void shape_restrictions(const struct shape *shape, const void *value, struct strings *keys);

/* Each checks that its pointers are to a `struct NAME`. */
#define TYPED(name, pointer) (1 ? (pointer) : (struct name *)NULL)
#define ENCODE(name, value) shape_encode(name##_shape(), TYPED(name, value))
#define DECODE(name, json, out, err) shape_decode(name##_shape(), json, TYPED(name, out), err)
#define RELEASE(name, value) shape_release(name##_shape(), TYPED(name, value))
#define COPY(name, value, out) shape_copy(name##_shape(), TYPED(name, value), TYPED(name, out))
#define JSON_ADD(list, name, ...) json_list_add(list, name##_shape(), TYPED(name, (__VA_ARGS__)))
#define EQUAL(name, a, b) shape_equal(name##_shape(), TYPED(name, a), TYPED(name, b))

/* Describing a type */

#define DESCRIBED(id, type, ...)                                                    \
    shape_getter id##_shape;                                                        \
    const struct shape *id##_shape(void)                                            \
    {                                                                               \
        static const struct shape shape = {#id, sizeof(type), .form = __VA_ARGS__}; \
        return &shape;                                                              \
    }
#define STRUCT_SHAPE(id, form, ...)                                                                     \
    shape_getter id##_shape;                                                                            \
    const struct shape *id##_shape(void)                                                                \
    {                                                                                                   \
        typedef struct id described;                                                                    \
        static const struct field fields[] = {__VA_ARGS__};                                             \
        static const struct shape shape = {#id, sizeof(described), form, fields, ARRAY_LENGTH(fields)}; \
        return &shape;                                                                                  \
    }
#define SHAPE(id, ...) STRUCT_SHAPE(id, SHAPE_OBJECT, __VA_ARGS__)
#define TUPLE(id, ...) STRUCT_SHAPE(id, SHAPE_TUPLE, __VA_ARGS__)
#define LIST_SHAPE(id, of) STRUCT_SHAPE(id, SHAPE_ARRAY, LIST(items, count, of))
#define NUMBER_SHAPE(id, type, low, high) DESCRIBED(id, type, SHAPE_NUMBER, .least = (low), .most = (high))
/* For `enum ID`. `name` is an expression that names its `value`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a tag takes none */
#define WORD_SHAPE(id, last, name)               \
    static const char *id##_word(unsigned value) \
    {                                            \
        return name;                             \
    }                                            \
    DESCRIBED(id, enum id, SHAPE_WORD, .most = (last), .word = id##_word)
/* NOLINTEND(bugprone-macro-parentheses) */
#define ONE_OF(...) ((const char *const[]){__VA_ARGS__})[value]
#define CUSTOM_SHAPE(id, type, ...) DESCRIBED(id, type, SHAPE_CUSTOM, .encode = __VA_ARGS__)

/* Describing a field. The plain forms know the types below; the _AS forms take the name of a shape. What
 * follows is optional: members of `struct field`, such as `.key = "rule"`. */

#define MEMBER(name) (((described *)NULL)->name)
#define SHAPE_OF(name) \
    _Generic(MEMBER(name), bool: boolean_shape, int: int32_shape, unsigned: uint32_shape,             \
             int64_t: int64_shape, uint64_t: uint64_shape, uint16_t: uint16_shape, char *: text_shape, \
             const char *: text_shape, struct strings: texts_shape)
#define FIELD(name, presence, ...)                                       \
    {                                                                    \
#name, presence, offsetof(described, name), .shape = __VA_ARGS__ \
    }
#define REQUIRED(name, ...) FIELD(name, FIELD_REQUIRED, SHAPE_OF(name), __VA_ARGS__)
#define OPTIONAL(name, ...) FIELD(name, FIELD_OPTIONAL, SHAPE_OF(name), __VA_ARGS__)
#define NULLABLE(name, ...) FIELD(name, FIELD_NULLABLE, SHAPE_OF(name), __VA_ARGS__)
#define REQUIRED_AS(name, as, ...) FIELD(name, FIELD_REQUIRED, as##_shape, __VA_ARGS__)
#define OPTIONAL_AS(name, as, ...) FIELD(name, FIELD_OPTIONAL, as##_shape, __VA_ARGS__)
#define POINTER(name, to, ...) OPTIONAL_AS(name, to, .pointer = true, __VA_ARGS__)
#define INLINE(name, as) FIELD(name, FIELD_INLINE, as##_shape)
#define LIST(name, count, of, ...) \
    FIELD(name, FIELD_LIST, of##_shape, .count_offset = offsetof(described, count), __VA_ARGS__)
#define ARRAY(name, count, of) LIST(name, count, of, .capacity = ARRAY_LENGTH(MEMBER(name)))

/* The body of a message that says all by its type. */
struct nothing {
    char unused;
};

shape_getter boolean_shape, int32_shape, uint32_shape, int64_shape, uint64_shape, uint16_shape, text_shape,
    texts_shape, nothing_shape;
shape_getter json_shape; /* a `struct doc *`, which passes unread */
shape_getter host_shape, address_shape, target_shape, verdict_shape, scope_shape, reach_shape, origin_shape;

#endif
