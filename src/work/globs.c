#include "globs.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct glob_rule {
    struct strings segments;
    bool negated, folders_only, anchored;
};

static void trim_line(char *line)
{
    size_t length = strlen(line);
    if (length && line[length - 1] == '\r')
        length--;
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        if (line[i] == '\\' && i + 1 < length)
            kept = ++i + 1;
        else if (line[i] != ' ')
            kept = i + 1;
    }
    line[kept] = '\0';
}

static void add_rule(struct globs *globs, char *line)
{
    trim_line(line);
    struct glob_rule rule = {.negated = line[0] == '!'};
    if (line[0] == '#' || strstr(line, "//"))
        return;
    line += rule.negated;
    rule.folders_only = str_ends_with(line, "/");
    if (rule.folders_only)
        line[strlen(line) - 1] = '\0';
    rule.anchored = strchr(line, '/');
    strings_split(&rule.segments, line, "/");
    if (rule.segments.count)
        *ARRAY_PUSH(globs->rules, globs->count) = rule;
}

void globs_add(struct globs *globs, struct bytes text)
{
    if (text.length >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = bytes_from(text, 3);
    while (text.length) {
        const uint8_t *end = memchr(text.data, '\n', text.length);
        size_t length = end ? (size_t)(end - text.data) : text.length;
        if (length <= GLOB_MAX_BYTES) {
            AUTO_FREE char *line = str_copy_n((const char *)text.data, length);
            add_rule(globs, line);
        }
        text = bytes_from(text, length + 1);
    }
}

void globs_add_all(struct globs *globs, const struct strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        globs_add(globs, bytes_of(patterns->items[i]));
}

char *glob_of_path(const char *path)
{
    struct buffer pattern = {0};
    buffer_add_char(&pattern, '/');
    for (const char *at = path; *at; at++)
        buffer_addf(&pattern, "%s%c", strchr("*?[\\ ", *at) ? "\\" : "", *at == '\n' ? '?' : *at);
    return buffer_take(&pattern);
}

void globs_release(struct globs *globs)
{
    for (size_t i = 0; i < globs->count; i++)
        strings_release(&globs->rules[i].segments);
    free(globs->rules);
    *globs = (struct globs){0};
}

/* Most patterns are a name or "*.suffix", which need no fnmatch(). */
static bool segment_matches(const char *pattern, const char *name, int flags)
{
    const char *plain = pattern + (pattern[0] == '*');
    if (flags || strpbrk(plain, "*?[\\"))
        return fnmatch(pattern, name, flags) == 0;
    return plain == pattern ? strcmp(pattern, name) == 0 : str_ends_with(name, plain);
}

static bool spans_folders(const char *segment)
{
    return str_starts_with(segment, "**") && !segment[strspn(segment, "*")];
}

/* Goes back only to the last "**", so the time is at most the product of the lengths. */
static bool segments_match(const struct strings *pattern, const struct strings *path, int flags)
{
    size_t at = 0;
    size_t retry_at = 0;
    size_t retry_name = 0;
    for (size_t name = 0; name < path->count;) {
        if (at < pattern->count && spans_folders(pattern->items[at])) {
            if (++at == pattern->count)
                return true;
            retry_at = at;
            retry_name = name;
        } else if (at < pattern->count && segment_matches(pattern->items[at], path->items[name], flags)) {
            at++;
            name++;
        } else if (retry_at) {
            at = retry_at;
            name = ++retry_name;
        } else {
            return false;
        }
    }
    return at == pattern->count;
}

enum glob_match globs_judge(const struct globs *globs, const char *path, bool is_folder)
{
    const char *slash = strrchr(path, '/');
    int flags = globs->any_case ? FNM_CASEFOLD : 0;
    AUTO_STRINGS struct strings segments = {0};
    for (size_t i = globs->count; i-- > 0;) {
        const struct glob_rule *rule = &globs->rules[i];
        if (rule->folders_only && !is_folder)
            continue;
        if (rule->anchored && !segments.count)
            strings_split(&segments, path, "/");
        if (rule->anchored ? segments_match(&rule->segments, &segments, flags)
                           : segment_matches(rule->segments.items[0], slash ? slash + 1 : path, flags))
            return rule->negated ? GLOB_NEGATED : GLOB_MATCHED;
    }
    return GLOB_UNMATCHED;
}

bool globs_cover(const struct globs *globs, const char *path, bool is_folder)
{
    for (const char *slash = path; globs->count && (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *folder = str_copy_n(path, slash - path);
        if (globs_judge(globs, folder, true) == GLOB_MATCHED)
            return true;
    }
    return globs_judge(globs, path, is_folder) == GLOB_MATCHED;
}

/* NTFS ignores case, and dots and spaces at the end; it has short names, streams and another separator. */
static bool is_git_on_ntfs(const char *name)
{
    for (const char *part = name; part; part = strchr(part, '\\') ? strchr(part, '\\') + 1 : NULL) {
        size_t length = strncasecmp(part, ".git", 4) == 0 ? 4 : strncasecmp(part, "git~1", 5) == 0 ? 5 : 0;
        char next = part[length + strspn(part + length, ". ")];
        if (length && (!next || next == ':' || next == '\\'))
            return true;
    }
    return false;
}

/* HFS+ ignores case, and some invisible characters. */
static bool is_git_on_hfs(const char *name)
{
    const char *expected = ".git";
    for (struct bytes rest = bytes_of(name); rest.length;) {
        uint32_t character = 0;
        size_t length = utf8_decode(rest, &character);
        if (!length)
            return false;
        rest = bytes_from(rest, length);
        if (character > 0x7f && text_is_unsafe(character))
            continue;
        if (character >= 'A' && character <= 'Z')
            character += 'a' - 'A';
        if (character != (uint8_t)*expected++)
            return false;
    }
    return !*expected;
}

bool entry_name_is_safe(const char *name)
{
    return *name && !str_equal(name, ".") && !str_equal(name, "..") && !strchr(name, '/') &&
           !is_git_on_ntfs(name) && !is_git_on_hfs(name);
}
