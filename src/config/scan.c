#include "scan.h"

#include "parser.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

struct scanner {
    const char *next;
    unsigned line;
    struct ini *ini;
    struct strings *lines; /* for parser_read_values() */
};

const char *scan_next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    if (text[0] == '\r' && text[1] == '\n')
        return text + 2;
    return *text ? text + 1 : text;
}

/* Appends the next line without its indent. No-break spaces come with text pasted from a web page. */
static void take_line(struct scanner *scanner, struct buffer *out)
{
    const char *at = scanner->next, *end = at + strcspn(at, "\r\n");
    size_t start = out->length;
    for (; at < end; at++) {
        bool no_break = at[0] == '\xc2' && at[1] == '\xa0';
        at += no_break;
        char character = no_break || *at == '\f' ? ' ' : *at;
        if (out->length > start || !strchr(BLANKS, character))
            buffer_add_char(out, character);
    }
    while (out->length > start && strchr(BLANKS, out->data[out->length - 1]))
        buffer_truncate(out, out->length - 1);
    scanner->next = scan_next_line(end);
    scanner->line++;
}

const char *scan_closing_quote(const char *value, const char *at)
{
    if ((*at != '"' && *at != '\'') || (at > value && !strchr(BLANKS ",=:", at[-1])))
        return NULL;
    for (const char *end = at + 1; *end; end++) {
        if (*end == *at)
            return end;
        if (*at == '"' && end[0] == '\\' && end[1])
            end++;
    }
    return NULL;
}

/* The first comment mark outside quotes, or the end. A value may start with #, as a colour does. */
static const char *find_comment(const char *value)
{
    const char *at = value;
    for (; *at; at++) {
        const char *closing = scan_closing_quote(value, at);
        if (closing)
            at = closing;
        else if (*at == ';' || (*at == '#' && (at > value || strchr(BLANKS, at[1]))))
            break;
    }
    return at;
}

static bool is_blank_or_comment(const char *text)
{
    return strchr(";#", text[strspn(text, BLANKS)]) != NULL;
}

/* Hosts hold colons too, so a colon separates only before a blank, or when there is no equals sign. */
static const char *find_separator(const char *line)
{
    const char *last_colon = NULL;
    for (const char *at = line; *at && *at != ';'; at++) {
        if (*at == '=')
            return at;
        if (*at == ':' && strchr(BLANKS, at[1]) && at[1 + strspn(at + 1, BLANKS)] != '=')
            return at;
        if (*at == ':' && at < line + strcspn(line, BLANKS))
            last_colon = at;
    }
    return last_colon;
}

static int check_text(const char *text, size_t limit, struct error *err)
{
    struct bytes rest = bytes_of(text);
    if (rest.length > limit)
        return error_set(err, "this is %zu bytes long, and the limit is %zu", rest.length, limit);
    while (rest.length) {
        uint32_t point;
        size_t length = utf8_decode(rest, &point);
        if (length == 0)
            return error_set(err, "this line is not UTF-8; save the file as UTF-8");
        if (point != '\t' && text_is_unsafe(point))
            return error_set(err, "this line holds the invisible character U+%04X; remove it", point);
        rest = bytes_from(rest, length);
    }
    return 0;
}

static char *copy_trimmed(const char *start, const char *end)
{
    AUTO_FREE char *text = str_copy_n(start, (size_t)(end - start));
    return str_copy(str_trim(text));
}

static char *copy_key(const char *line, const char *separator)
{
    AUTO_FREE char *key = copy_trimmed(line, separator);
    const char *closing = scan_closing_quote(key, key);
    return closing && !closing[1] ? copy_trimmed(key + 1, closing) : TAKE(key);
}

static int scan_header(struct scanner *scanner, const char *line, const char *closing, struct error *err)
{
    struct ini_section *section = ARRAY_PUSH(scanner->ini->sections, scanner->ini->section_count);
    *section = (struct ini_section){copy_trimmed(line + 1, closing), scanner->line};
    str_lower(section->name);
    return check_text(section->name, INI_SECTION_MAX_BYTES, err);
}

/* Joins the lines that a backslash continues. One inside a comment continues nothing. */
static int join_lines(struct scanner *scanner, struct buffer *value, struct error *err)
{
    while (value->length && value->data[value->length - 1] == '\\' && value->length <= INI_VALUE_MAX_BYTES &&
           !*find_comment(value->data)) {
        buffer_truncate(value, value->length - 1);
        size_t start = value->length;
        take_line(scanner, value);
        if (is_blank_or_comment(value->data + start))
            return error_set(err, "the line ends in '\\', but no text follows it; remove the backslash");
    }
    return 0;
}

static int scan_value(const char *value, struct ini_entry *entry, struct error *err)
{
    const char *mark = find_comment(value), *end = mark;
    while (end > value && strchr(BLANKS, end[-1]))
        end--;
    const char *closing = scan_closing_quote(value, value);
    entry->value = str_copy_n(value, (size_t)(end - value));
    entry->comment = str_copy(end);
    entry->quoted = closing && closing + 1 == end;
    entry->close_comment = !entry->quoted && str_starts_with(end, " ;") && end[2];

    if (*mark && mark == end && end > value && !entry->quoted && mark[1])
        return error_set(err,
                         "the text after '%c' would be lost; quote the whole value, or put two spaces "
                         "before a comment",
                         *mark);
    if (*value == '"' && !closing)
        return error_set(err, "the quote is never closed");
    if (str_starts_with(value, "“") || str_starts_with(value, "‘"))
        return error_set(err, "the value starts with a typographic quote; use \" or '");
    return check_text(entry->value, INI_VALUE_MAX_BYTES, err);
}

static int scan_entry(struct scanner *scanner, const char *line, struct error *err)
{
    struct ini *ini = scanner->ini;
    const char *separator = find_separator(line);
    if (!separator || separator == line)
        return error_set(err, "expected 'key = value' or '[section]'; a value goes on to the next line only "
                              "after a '\\'");
    if (ini->section_count == 0)
        return error_set(err, "this key is in no section; put a [section] line above it");

    struct ini_entry *entry = ARRAY_PUSH(ini->entries, ini->count);
    entry->section = str_copy(ini->sections[ini->section_count - 1].name);
    entry->key = copy_key(line, separator);
    str_lower(entry->key);
    entry->line = scanner->line;

    AUTO_BUFFER struct buffer value = {0};
    buffer_add_text(&value, separator + 1 + strspn(separator + 1, BLANKS));
    if (check_text(entry->key, INI_KEY_MAX_BYTES, err) < 0 || join_lines(scanner, &value, err) < 0)
        return -1;
    entry->last_line = scanner->line;
    bool ordinary = *separator == '=' && entry->line == entry->last_line && !strchr("\"'", line[0]);
    strings_add(scanner->lines, ordinary ? line : "");
    return scan_value(buffer_text(&value), entry, err);
}

static int scan_line(struct scanner *scanner, const char *line, struct error *err)
{
    if (is_blank_or_comment(line))
        return 0;
    if (scanner->ini->count + scanner->ini->section_count == INI_MAX_ENTRIES)
        return error_set(err, "a file may have at most %d keys and sections", INI_MAX_ENTRIES);
    const char *closing = line[0] == '[' ? strchr(line, ']') : NULL;
    if (closing && is_blank_or_comment(closing + 1))
        return scan_header(scanner, line, closing, err);
    if (line[0] == '[' && !closing)
        return error_set(err, "the ']' is missing");
    return scan_entry(scanner, line, err);
}

int scan_text(const char *path, const char *text, struct ini *out, struct error *err)
{
    *out = (struct ini){.path = str_copy(path)};
    AUTO_STRINGS struct strings lines = {0};
    struct scanner scanner = {.next = text, .ini = out, .lines = &lines};
    AUTO_BUFFER struct buffer line = {0};
    while (*scanner.next) {
        buffer_truncate(&line, 0);
        take_line(&scanner, &line);
        unsigned first = scanner.line;
        if (scan_line(&scanner, buffer_text(&line), err) < 0)
            return error_wrap(err, "%s:%u", out->path, first);
    }
    return parser_read_values(out, &lines, err);
}
