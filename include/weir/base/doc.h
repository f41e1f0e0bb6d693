/* JSON values, for messages, stored records and --json output.
 *
 * Strings may hold any bytes but NUL, as file names and arguments do, and survive a round trip: in the
 * text, a byte that is not UTF-8 is written as one of U+10FF80..U+10FFFF.
 *
 * Readers accept NULL and the wrong type, and then give their fallback, so that input from a peer can be
 * read without checks on the way down. What they return is borrowed from the document. */
#ifndef WEIR_BASE_DOC_H
#define WEIR_BASE_DOC_H

#include "weir/base.h"

struct doc;

enum doc_type { DOC_NULL, DOC_BOOL, DOC_NUMBER, DOC_STRING, DOC_ARRAY, DOC_OBJECT };

struct doc *doc_object(void) RETURNS_NONNULL;
struct doc *doc_array(void) RETURNS_NONNULL;
struct doc *doc_of_string(const char *text) RETURNS_NONNULL; /* null for NULL */
struct doc *doc_of_int(int64_t number) RETURNS_NONNULL;
struct doc *doc_of_bool(bool value) RETURNS_NONNULL;
struct doc *doc_copy(const struct doc *doc); /* deep; NULL for NULL */
void doc_free(struct doc *doc);
void doc_release(struct doc **doc); /* frees it and stores NULL */

#define AUTO_DOC AUTO(doc_release)

/* An object whose "event" is `name`: the form of every entry of a session's log. */
struct doc *doc_event(const char *name) RETURNS_NONNULL;

/* Writing. doc_set() and doc_append() take over `value`; NULL is written as null. */
void doc_set(struct doc *object, const char *key, struct doc *value);
void doc_set_string(struct doc *object, const char *key, const char *text);
void doc_set_int(struct doc *object, const char *key, int64_t number);
void doc_set_bool(struct doc *object, const char *key, bool value);
void doc_set_strings(struct doc *object, const char *key, const struct strings *list);
void doc_remove(struct doc *object, const char *key);
void doc_merge(struct doc *object, const struct doc *from); /* copies each of its keys */
void doc_append(struct doc *array, struct doc *value);

/* Each returns a member that its parent owns. The first two make it unless one of that type is there. */
struct doc *doc_child_object(struct doc *object, const char *key) RETURNS_NONNULL;
struct doc *doc_child_array(struct doc *object, const char *key) RETURNS_NONNULL;
struct doc *doc_append_object(struct doc *array) RETURNS_NONNULL;

/* Reading */
enum doc_type doc_type(const struct doc *doc);
const struct doc *doc_get(const struct doc *object, const char *key); /* NULL when absent or null */
const char *doc_string(const struct doc *object, const char *key, const char *fallback);
int64_t doc_int(const struct doc *object, const char *key, int64_t fallback);
bool doc_bool(const struct doc *object, const char *key); /* false unless it is true */
void doc_strings(const struct doc *object, const char *key, struct strings *out); /* appends */
size_t doc_length(const struct doc *array);
const struct doc *doc_at(const struct doc *array, size_t index);
const char *doc_as_string(const struct doc *value, const char *fallback);
int64_t doc_as_int(const struct doc *value, int64_t fallback);
bool doc_is_true(const struct doc *value);
bool doc_equal(const struct doc *a, const struct doc *b);

/* The key after `key`, or the first for NULL, in the order of insertion; NULL after the last. */
const char *doc_next_key(const struct doc *object, const char *key);

/* Text. Parsing refuses a repeated key; callers bound the size. Output is ASCII, so safe to show. */
enum doc_layout { DOC_ONE_LINE, DOC_INDENTED };

struct doc *doc_parse(struct bytes text, struct error *err);
/* For JSON that is only looked at: every number is a real, and a string ends at its first NUL. */
struct doc *doc_parse_loosely(struct bytes text, struct error *err);
void doc_write(const struct doc *doc, enum doc_layout layout, struct buffer *out); /* no final newline */

#endif
