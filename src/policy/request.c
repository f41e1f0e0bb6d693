/* Method and path rules. */
#include "weir/policy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* How many times a chain of careless servers might decode one path. */
enum { DECODE_ROUNDS = 4 };

/* The byte that "%XX" stands for, or -1. */
static int escape_at(const char *text)
{
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    const char digits[] = {text[1], text[2], '\0'};
    return (int)strtol(digits, NULL, 16);
}

static bool is_unreserved(int byte)
{
    return byte < 0x80 && (isalnum(byte) || (byte && strchr("-._~", byte)));
}

/* One spelling for each byte. Fails on a broken escape and on bytes that servers treat specially. */
static bool add_canonical(struct buffer *out, const char *path)
{
    for (; *path; path++) {
        int byte = (unsigned char)*path;
        bool escaped = byte == '%';
        if (escaped) {
            byte = escape_at(path);
            if (byte < 0)
                return false;
            path += 2;
        } else if (strchr(" #\\", byte)) {
            return false;
        }
        /* 0xc0 and 0xc1 only ever start an overlong form of an ASCII character. */
        if (byte < ' ' || byte == 0x7f || byte == 0xc0 || byte == 0xc1)
            return false;
        if (escaped ? is_unreserved(byte) : byte < 0x80)
            buffer_add_char(out, (char)byte);
        else
            buffer_addf(out, "%%%02X", (unsigned)byte);
    }
    return true;
}

/* In place. Returns whether anything changed. */
static bool decode(char *text)
{
    char *to = text;
    const char *from = text;
    while (*from) {
        int byte = escape_at(from);
        *to++ = byte < 0 ? *from : byte == 0 ? '/' : (char)byte;
        from += byte < 0 ? 1 : 3;
    }
    *to = '\0';
    return to != from;
}

/* Whether some server could find a ".." in this segment: "..;x", "..%2F", "%252e%252e". */
static bool hides_parent(const char *segment)
{
    AUTO_FREE char *text = str_copy(segment);
    for (int round = 0; decode(text); round++)
        if (round == DECODE_ROUNDS)
            return true;
    char *rest = text;
    for (const char *piece; (piece = strsep(&rest, "/\\; ?#"));)
        if (str_equal(piece, ".."))
            return true;
    return false;
}

static bool add_segment(struct buffer *path, const char *segment, bool last)
{
    if (str_equal(segment, "..")) {
        if (path->length == 0)
            return false;
        buffer_truncate(path, (size_t)(strrchr(path->data, '/') - path->data));
    } else if (!str_equal(segment, ".")) {
        buffer_addf(path, "/%s", segment);
        return !hides_parent(segment);
    }
    if (last)
        buffer_add_char(path, '/');
    return true;
}

char *request_path_normalise(const char *target, size_t length)
{
    const char *query = length ? memchr(target, '?', length) : NULL;
    if (query)
        length = (size_t)(query - target);
    if (length == 0 || length > REQUEST_PATH_MAX_BYTES || target[0] != '/' || memchr(target, '\0', length))
        return NULL;

    AUTO_FREE char *raw = str_copy_n(target, length);
    AUTO_BUFFER struct buffer canonical = {0}, path = {0};
    if (!add_canonical(&canonical, raw))
        return NULL;
    char *rest = canonical.data + 1;
    for (const char *segment; (segment = strsep(&rest, "/"));)
        if (!add_segment(&path, segment, !rest))
            return NULL;
    return path.length > REQUEST_PATH_MAX_BYTES ? NULL : buffer_take(&path);
}

static int method_check(char *method, struct error *err)
{
    static const char *const known[] = {
        "GET",  "HEAD", "POST", "PUT",   "PATCH",  "DELETE",   "OPTIONS",   "TRACE",  "*",     "QUERY",
        "COPY", "MOVE", "LOCK", "MKCOL", "UNLOCK", "PROPFIND", "PROPPATCH", "REPORT", "PURGE", "SEARCH",
    };
    for (char *c = method; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (str_equal(method, known[i]))
            return 0;
    return error_set(err, "unknown method '%s'; did you mean '%s'?", method,
                     str_nearest(method, known, ARRAY_LENGTH(known)));
}

static int path_pattern_check(const char *path, struct error *err)
{
    if (path[0] != '/' || strpbrk(path, " \t"))
        return error_set(err, "write a request as METHOD /path, and put commas between requests");
    if (strpbrk(path, "?,"))
        return error_set(err, "'%s': a rule matches the path alone, which may hold no '?' or ','", path);
    for (const char *stars = path; (stars = strstr(stars, "**")); stars += 2)
        if (stars[-1] != '/' || (stars[2] && stars[2] != '/'))
            return error_set(err, "'%s': ** must be a whole segment, as in /v1/**", path);
    return 0;
}

bool request_is_listed_by(const char *value)
{
    return strchr(value, '/') || strcasecmp(value, REQUEST_READ) == 0;
}

char *request_pattern_parse(const char *text, struct error *err)
{
    if (strlen(text) > REQUEST_PATTERN_MAX_BYTES) {
        error_format_set(err, "a request rule may have at most %d bytes", REQUEST_PATTERN_MAX_BYTES);
        return NULL;
    }
    AUTO_FREE char *copy = str_copy(text);
    char *method = str_trim(copy), *path = method + strcspn(method, " \t");
    if (strcasecmp(method, REQUEST_READ) == 0)
        return str_copy(REQUEST_READ);
    if (*path)
        *path++ = '\0';
    path = str_trim(path);
    if (path_pattern_check(path, err) < 0 || method_check(method, err) < 0)
        return NULL;

    AUTO_FREE char *normal = request_path_normalise(path, strlen(path));
    if (!normal || strlen(method) + 1 + strlen(normal) > REQUEST_PATTERN_MAX_BYTES) {
        error_format_set(err, "'%s' is not a path that a request could have", path);
        return NULL;
    }
    return str_format("%s %s", method, normal);
}

char *request_pattern_exact(const char *method, const char *path)
{
    AUTO_FREE char *text = str_format("%s %s", method, path);
    if (strpbrk(text, "*;\"'"))
        return NULL;
    struct error ignored;
    AUTO_FREE char *pattern = request_pattern_parse(text, &ignored);
    return str_equal(pattern, text) ? TAKE(pattern) : NULL;
}

static bool ends_segment(char character)
{
    return character == '/' || character == '\0';
}

/* Both matchers go back only to the last star, which keeps their time polynomial. */
static bool segment_matches(const char *pattern, const char *segment)
{
    if (ends_segment(*segment))
        return ends_segment(*pattern);
    const char *after_star = NULL, *retry = NULL;
    while (!ends_segment(*segment)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = segment;
        } else if (*pattern == *segment) {
            pattern++;
            segment++;
        } else if (after_star) {
            pattern = after_star;
            segment = ++retry;
        } else {
            return false;
        }
    }
    return ends_segment(pattern[strspn(pattern, "*")]);
}

static const char *next_segment(const char *at_slash)
{
    return strchrnul(at_slash + 1, '/');
}

static bool at_any_depth(const char *pattern)
{
    return str_starts_with(pattern, "/**");
}

static bool path_matches(const char *pattern, const char *path)
{
    const char *after_stars = NULL, *retry = NULL;
    while (*path) {
        if (at_any_depth(pattern)) {
            after_stars = pattern = next_segment(pattern);
            retry = path;
        } else if (*pattern && segment_matches(pattern + 1, path + 1)) {
            pattern = next_segment(pattern);
            path = next_segment(path);
        } else if (after_stars) {
            pattern = after_stars;
            path = retry = next_segment(retry);
        } else {
            return false;
        }
    }
    while (at_any_depth(pattern))
        pattern = next_segment(pattern);
    return !*pattern;
}

bool request_matches(const char *pattern, const char *method, const char *path)
{
    const char *rest = str_after(pattern, "*");
    if (!rest)
        rest = str_after(pattern, method);
    if (!rest && str_equal(method, "HEAD"))
        rest = str_after(pattern, "GET");
    return rest && rest[0] == ' ' && path[0] == '/' && path_matches(rest + 1, path);
}

bool url_split(const char *url, struct target *target, char **path)
{
    const char *secure = str_after(url, "https://"), *rest = secure ?: str_after(url, "http://");
    if (!rest)
        return false;
    size_t length = strcspn(rest, "/?#");
    AUTO_FREE char *authority = str_copy_n(rest, length),
                   *given = str_format("/%s", rest + length + (rest[length] == '/'));
    const char *port = strrchr(authority, ':');
    AUTO_FREE char *whole = port && !strchr(port, ']')
                                ? str_copy(authority)
                                : str_format("%s:%s", authority, secure ? "443" : "80");
    if (strpbrk(authority, "@\\% \t") || target_parse(whole, target, &(struct error){0}) < 0)
        return false;
    *path = request_path_normalise(given, strcspn(given, "#"));
    return *path;
}
