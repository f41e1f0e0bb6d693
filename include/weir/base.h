/* Errors, memory, strings, buffers and safe text. Depends on nothing.
 *
 * Throughout weir, a function that takes a `struct error` returns a negative number (or NULL) and fills
 * it in on failure. Allocation never fails: it ends the process, which closes the boundary. */
#ifndef WEIR_BASE_H
#define WEIR_BASE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define WEIR_VERSION "0.1.0"

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define AUTO(release) __attribute__((cleanup(release)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define RETURNS_NONNULL __attribute__((returns_nonnull))
#define UNUSED __attribute__((unused))

/* Errors */

enum { ERROR_MAX_BYTES = 2048 };

/* What `weir run` and its like exit with when weir itself has failed, as env(1) does. */
enum { EXIT_WEIR_FAILED = 125 };

/* Lives on the stack and needs no release. A longer message ends in "...". */
struct error {
    int code; /* an errno value, or 0 */
    char message[ERROR_MAX_BYTES];
};

/* Each is -1, so that it can be returned. error_errno() appends strerror(errno) and keeps the code;
 * error_wrap() puts what was being done in front of the message. They are macros so that compilers
 * and analysers see the value. */
#define error_set(err, ...) (error_format_set(err, __VA_ARGS__), error_result())
#define error_coded(err, errno_value, ...) \
    (error_format_set(err, __VA_ARGS__), (err)->code = (errno_value), error_result())
#define error_errno(err, ...) (error_format_errno(err, __VA_ARGS__), error_result())
#define error_wrap(err, ...) (error_format_wrap(err, __VA_ARGS__), error_result())

void error_format_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_result(void)
{
    return -1;
}

/* Writes "weir: MESSAGE" and a newline to standard error, escaped as text_escape_lines() does. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

/* Memory */

void *mem_zeroed(size_t count, size_t size) RETURNS_NONNULL;
void *mem_resize(void *memory, size_t count, size_t size) RETURNS_NONNULL;

/* Returns `items` with room for one more than `count`, and that one zeroed. For arrays that have only
 * ever been grown by this function, which derives their capacity from their count. */
void *mem_grow(void *items, size_t count, size_t size) RETURNS_NONNULL;

#define NEW(type) ((type *)mem_zeroed(1, sizeof(type)))

/* Appends a zeroed element to a growing array, and is a pointer to it. */
#define ARRAY_PUSH(items, count) ((items) = mem_grow(items, count, sizeof(*(items))), &(items)[(count)++])

static inline void mem_release(void *pointer_to_pointer)
{
    __builtin_free(*(void **)pointer_to_pointer);
}

#define AUTO_FREE AUTO(mem_release)

/* Moves a pointer out of a variable that would release it. */
#define TAKE(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

/* Strings. Results of type `char *` are the caller's to free. */

char *str_copy(const char *text); /* NULL for NULL */
char *str_copy_n(const char *text, size_t length) RETURNS_NONNULL;
char *str_format(const char *format, ...) PRINTF_LIKE(1, 2) RETURNS_NONNULL;
char *str_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0) RETURNS_NONNULL;
void str_replace(char **variable, const char *text); /* frees the old value and stores a copy */
bool str_equal(const char *a, const char *b);        /* NULL equals only NULL */
bool str_starts_with(const char *text, const char *prefix);
bool str_ends_with(const char *text, const char *suffix);
const char *str_after(const char *text, const char *prefix); /* the rest, or NULL without the prefix */
char *str_trim(char *text);                                  /* in place; returns a pointer into `text` */
void str_lower(char *text);                                  /* ASCII only */

const char *plural(int64_t count); /* "s", or "" for one */

/* The number of edits (a swap of neighbours is one) between two words; SIZE_MAX past 255 bytes. */
size_t str_distance(const char *a, const char *b);

/* The word nearest to a mistyped one, or NULL when there are no words. */
const char *str_nearest(const char *typed, const char *const *words, size_t count);

/* A list of owned strings. Zeroed is empty. When not empty, `items` ends in NULL, as exec wants. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_addf(struct strings *list, const char *format, ...) PRINTF_LIKE(2, 3);
void strings_take(struct strings *list, char *text);                 /* adds, and owns, `text` */
void strings_add_once(struct strings *list, const char *text);       /* unless it is there */
void strings_add_all(struct strings *list, char *const *vector);     /* up to its NULL; may be NULL */
void strings_copy(struct strings *list, const struct strings *from); /* in place of what it held */
void strings_add_until_null(struct strings *list, ...) __attribute__((sentinel));
void strings_split(struct strings *list, const char *text, const char *separators); /* skips empty parts */
void strings_remove(struct strings *list, size_t index);

bool strings_contain(const struct strings *list, const char *text);
char *strings_join(const struct strings *list, const char *separator);
void strings_release(struct strings *list);

/* A sorted list serves as a set. */
void strings_sort(struct strings *list);
size_t strings_place(const struct strings *sorted, const char *text); /* where it is, or would be */
bool strings_search(const struct strings *sorted, const char *text);
void strings_intersect(const struct strings *a, const struct strings *b, struct strings *out);

#define STRINGS_ADD(list, ...) strings_add_until_null(list, __VA_ARGS__, NULL)
#define AUTO_STRINGS AUTO(strings_release)

/* For lists of NAME=VALUE. Setting replaces an earlier value; a NULL value removes the name. */
void strings_set_variable(struct strings *list, const char *name, const char *value);
void strings_apply_variables(struct strings *variables, char *const *changes,
                             size_t count); /* NAME alone removes */
const char *strings_variable(const struct strings *list, const char *name);

/* The command for a line that a person wrote. Plain words stay as they are, so that a session is listed, and
 * its agent known, by the first; anything else goes to `sh -c`. */
void strings_from_command_line(struct strings *words, const char *line);
bool command_line_is_plain(const char *line);

/* The words as a shell would need them typed. */
char *strings_quoted(const struct strings *words);

/* Bytes and buffers */

/* A view of bytes that someone else owns. */
struct bytes {
    const uint8_t *data;
    size_t length;
};

struct bytes bytes_of(const char *text);
struct bytes bytes_from(struct bytes bytes, size_t offset); /* empty when `offset` is past the end */
bool bytes_equal(struct bytes a, struct bytes b);
char *bytes_hex(struct bytes bytes);
uint64_t bytes_hash(struct bytes bytes); /* FNV-1a: stable, and no defence against chosen collisions */

/* Growing bytes. Zeroed is empty. Once anything was added, `data` ends in a NUL that is not counted. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_add_utf8(struct buffer *buffer, uint32_t code_point);
void buffer_addf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
char *buffer_reserve(struct buffer *buffer, size_t length); /* room at the end, for buffer_commit() */
void buffer_commit(struct buffer *buffer, size_t length);
void buffer_drop(struct buffer *buffer, size_t length);     /* from the front */
void buffer_truncate(struct buffer *buffer, size_t length); /* keeps the first `length` bytes */
struct bytes buffer_bytes(const struct buffer *buffer);
const char *buffer_text(const struct buffer *buffer) RETURNS_NONNULL;
char *buffer_take(struct buffer *buffer) RETURNS_NONNULL; /* leaves the buffer empty */
void buffer_release(struct buffer *buffer);

#define AUTO_BUFFER AUTO(buffer_release)

/* What every parser that may be fed part of its input returns. */
enum parse { PARSE_DONE, PARSE_MORE, PARSE_BAD };

/* Text from the agent or the repository */

/* The length of the valid UTF-8 character at the start of `text`, or 0. */
size_t utf8_decode(struct bytes text, uint32_t *code_point);

/* Whether a terminal would act on, hide or reorder by this character: controls, bidirectional marks,
 * zero-width characters and tags. */
bool text_is_unsafe(uint32_t code_point);

/* One line that is safe to show: unsafe characters and invalid bytes become \n, \x1b or \u202e. */
char *text_escape(const char *text);

/* The same for any bytes, appended to `out`; the _lines form lets newlines and tabs through. */
void text_escape_into(struct buffer *out, struct bytes text);
void text_escape_lines(struct buffer *out, struct bytes text);

/* Numbers as people write them. Parsers take the whole text or fail. */

bool number_parse(const char *text, int64_t least, int64_t most, int64_t *out);
bool duration_parse(const char *text, int64_t *seconds); /* 90, 90s, 15m, 1h30m, 2d; up to ten years */
bool size_parse(const char *text, uint64_t *bytes); /* 512, 64K, 200M, 1.5G, 4GiB, 4 GB; all powers of 1024 */

/* Room for any of the short texts below, returned by value. */
struct label {
    char text[32];
};

struct label duration_label(int64_t seconds); /* 45s, 12m, 3h20m, 2d */
struct label size_label(uint64_t bytes);      /* 512 B, 1.5 KB, 200 MB */
struct label count_label(uint64_t count);     /* 950, 12.5k, 5M */
struct label time_label(int64_t unix_ms);     /* 2026-01-31T09:05:00.250Z */

#endif
