/* TOML, for which Debian has no C library. It reads all of TOML 1.1, and also takes a table that is defined
 * twice, which the agent itself will refuse. */
#include <stdlib.h>
#include <string.h>

#include "formats.h"

#define BARE ALPHANUMERIC "_-"

/* Each reader moves `*at` past what it has read. After a failure, that is where the fault is. */

static void skip_blanks(const char **at)
{
    *at += strspn(*at, " \t");
}

static void skip_lines(const char **at)
{
    for (*at += strspn(*at, " \t\r\n"); **at == '#'; *at += strspn(*at, " \t\r\n"))
        *at = strchrnul(*at, '\n');
}

static bool take(const char **at, const char *text)
{
    const char *rest = str_after(*at, text);
    *at = rest ?: *at;
    return rest;
}

static bool read_escape(const char **at, bool many_lines, struct buffer *out)
{
    static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\033\"\\";
    const char *letter = **at ? strchr(letters, **at) : NULL;
    size_t digits = **at == 'x' ? 2 : **at == 'u' ? 4 : **at == 'U' ? 8 : 0;
    if (letter) {
        buffer_add_char(out, meanings[letter - letters]);
        return ++*at;
    }
    if (!digits) {
        bool ends_line = many_lines && (*at)[strspn(*at, " \t\r")] == '\n';
        *at += strspn(*at, " \t\r\n");
        return ends_line;
    }
    AUTO_FREE char *hex = str_copy_n(*at + 1, strnlen(*at + 1, digits));
    unsigned long code_point = strtoul(hex, NULL, 16);
    if (strspn(hex, "0123456789abcdefABCDEF") != digits || !code_point || code_point > 0x10ffff)
        return false;
    buffer_add_utf8(out, (uint32_t)code_point);
    *at += 1 + digits;
    return true;
}

static char *read_string(const char **at)
{
    const char quote[] = {**at, '\0'}, three[] = {**at, **at, **at, '\0'};
    bool many_lines = take(at, three);
    AUTO_BUFFER struct buffer text = {0};
    if (!many_lines)
        ++*at;
    else if (!take(at, "\n"))
        take(at, "\r\n");
    while (**at && (many_lines || **at != '\n')) {
        /* Up to two quotes before the closing three belong to the text. */
        if (many_lines ? str_starts_with(*at, three) && (*at)[3] != *quote && take(at, three)
                       : take(at, quote))
            return buffer_take(&text);
        if (*quote == '"' && take(at, "\\")) {
            if (!read_escape(at, many_lines, &text))
                return NULL;
        } else {
            *at += str_starts_with(*at, "\r\n");
            buffer_add_char(&text, *(*at)++);
        }
    }
    return NULL;
}

static bool read_key(const char **at, struct strings *parts)
{
    do {
        skip_blanks(at);
        size_t bare = strspn(*at, BARE);
        char *part = bare ? str_copy_n(*at, bare) : **at == '"' || **at == '\'' ? read_string(at) : NULL;
        if (!part)
            return false;
        strings_take(parts, part);
        *at += bare;
        skip_blanks(at);
    } while (take(at, "."));
    return parts->count <= SETTINGS_MAX_NESTING;
}

/* The table that the first `count` parts name, made if need be. Of an array of tables, that is the last. */
static struct doc *table_at(struct doc *table, const struct strings *parts, size_t count)
{
    for (size_t i = 0; i < count && doc_type(table) == DOC_OBJECT; i++) {
        const struct doc *child = doc_get(table, parts->items[i]) ?: doc_child_object(table, parts->items[i]);
        table = (struct doc *)(doc_type(child) == DOC_ARRAY ? doc_at(child, doc_length(child) - 1) : child);
    }
    return doc_type(table) == DOC_OBJECT ? table : NULL;
}

/* A number, a truth value or a date. */
static struct doc *read_word(const char **at)
{
    enum { DATE_LENGTH = 10 };
    size_t length = strspn(*at, BARE "+.:");
    if (length == DATE_LENGTH && (*at)[4] == '-' && (*at)[length] == ' ' &&
        strspn(*at + length + 1, "0123456789"))
        length += 1 + strspn(*at + length + 1, BARE "+.:");
    AUTO_BUFFER struct buffer word = {0};
    for (size_t i = **at == '+'; i < length; i++)
        buffer_add(&word, *at + i, (*at)[i] != '_');
    *at += length;
    const char *text = buffer_text(&word);
    int base = str_starts_with(text, "0x")   ? 16
               : str_starts_with(text, "0o") ? 8
               : str_starts_with(text, "0b") ? 2
                                             : 0;
    if (base)
        return doc_of_int(strtoll(text + 2, NULL, base));
    struct doc *value = str_equal(text, "null") ? NULL : doc_parse(bytes_of(text), &(struct error){0});
    bool beyond_json =
        strspn(text, "0123456789") >= 2 || str_ends_with(text, "inf") || str_ends_with(text, "nan");
    return value ?: beyond_json ? doc_of_string(text) : NULL;
}

static bool read_pair(const char **at, struct doc *table, size_t depth);

static struct doc *read_value(const char **at, size_t depth)
{
    if (**at == '"' || **at == '\'') {
        AUTO_FREE char *text = read_string(at);
        return text ? doc_of_string(text) : NULL;
    }
    bool is_array = take(at, "[");
    if (!is_array && !take(at, "{"))
        return read_word(at);
    AUTO_DOC struct doc *out = is_array ? doc_array() : doc_object();
    for (bool parted = true; depth < SETTINGS_MAX_NESTING; parted = take(at, ",")) {
        skip_lines(at);
        if (take(at, is_array ? "]" : "}"))
            return TAKE(out);
        struct doc *item = is_array && parted ? read_value(at, depth + 1) : NULL;
        if (item)
            doc_append(out, item);
        else if (is_array || !parted || !read_pair(at, out, depth))
            return NULL;
        skip_lines(at);
    }
    return NULL;
}

static bool read_pair(const char **at, struct doc *table, size_t depth)
{
    AUTO_STRINGS struct strings parts = {0};
    if (!read_key(at, &parts) || !take(at, "=") || !(table = table_at(table, &parts, parts.count - 1)))
        return false;
    skip_blanks(at);
    const char *name = parts.items[parts.count - 1];
    struct doc *value = doc_get(table, name) ? NULL : read_value(at, depth + parts.count);
    if (value)
        doc_set(table, name, value);
    return value;
}

static struct doc *read_heading(const char **at, struct doc *root)
{
    AUTO_STRINGS struct strings parts = {0};
    bool in_array = take(at, "[");
    if (!read_key(at, &parts) || !take(at, in_array ? "]]" : "]"))
        return NULL;
    struct doc *table = table_at(root, &parts, parts.count - in_array);
    return table && in_array ? doc_append_object(doc_child_array(table, parts.items[parts.count - 1]))
                             : table;
}

struct doc *toml_read(const char *text, struct error *err)
{
    AUTO_DOC struct doc *root = doc_object();
    struct doc *table = root;
    const char *at = text;
    for (skip_lines(&at); *at; skip_lines(&at)) {
        bool read = take(&at, "[") ? (table = read_heading(&at, root)) != NULL : read_pair(&at, table, 0);
        skip_blanks(&at);
        if (read && strchr("#\r\n", *at))
            continue;
        size_t line = 1;
        while (text < at)
            line += *text++ == '\n';
        error_format_set(err, "invalid TOML at line %zu", line);
        return NULL;
    }
    return TAKE(root);
}

/* Writing */

static void write_string(const char *text, struct buffer *out)
{
    buffer_add_char(out, '"');
    for (; *text; text++)
        if ((uint8_t)*text < ' ' || *text == 0x7f)
            buffer_addf(out, "\\u%04x", (unsigned)*text);
        else
            buffer_addf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    buffer_add_char(out, '"');
}

static void write_key(const char *key, struct buffer *out)
{
    if (*key && !key[strspn(key, BARE)])
        buffer_add_text(out, key);
    else
        write_string(key, out);
}

static void write_value(const struct doc *value, struct buffer *out)
{
    enum doc_type type = doc_type(value);
    if (type == DOC_STRING)
        write_string(doc_as_string(value, ""), out);
    else if (type != DOC_ARRAY && type != DOC_OBJECT)
        doc_write(value, DOC_ONE_LINE, out);
    else
        buffer_add_char(out, type == DOC_ARRAY ? '[' : '{');
    for (size_t i = 0; i < doc_length(value); i++) {
        buffer_add_text(out, i ? ", " : "");
        write_value(doc_at(value, i), out);
    }
    for (const char *key = doc_next_key(value, NULL); key;) {
        write_key(key, out);
        buffer_add_text(out, " = ");
        write_value(doc_get(value, key), out);
        buffer_add_text(out, (key = doc_next_key(value, key)) ? ", " : "");
    }
    buffer_add_text(out, type == DOC_ARRAY ? "]" : type == DOC_OBJECT ? "}" : "");
}

static void write_table(const struct doc *table, const char *heading, struct buffer *out)
{
    for (const char *key = NULL; (key = doc_next_key(table, key));) {
        if (doc_type(doc_get(table, key)) == DOC_OBJECT)
            continue;
        write_key(key, out);
        buffer_add_text(out, " = ");
        write_value(doc_get(table, key), out);
        buffer_add_char(out, '\n');
    }
    for (const char *key = NULL; (key = doc_next_key(table, key));) {
        if (doc_type(doc_get(table, key)) != DOC_OBJECT)
            continue;
        AUTO_BUFFER struct buffer name = {0};
        buffer_addf(&name, "%s%s", heading, *heading ? "." : "");
        write_key(key, &name);
        buffer_addf(out, "\n[%s]\n", buffer_text(&name));
        write_table(doc_get(table, key), buffer_text(&name), out);
    }
}

void toml_write(const struct doc *table, struct buffer *out)
{
    write_table(table, "", out);
}
