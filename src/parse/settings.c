#include <stdlib.h>
#include <string.h>

#include "formats.h"
#include "weir/parse/jsonc.h"

enum settings_format settings_format_of(const char *path)
{
    if (str_ends_with(path, ".json") || str_ends_with(path, ".jsonc"))
        return SETTINGS_JSON;
    if (str_ends_with(path, ".yml") || str_ends_with(path, ".yaml"))
        return SETTINGS_YAML;
    return str_ends_with(path, ".toml") ? SETTINGS_TOML : SETTINGS_TEXT;
}

static struct doc *json_read(const char *text, struct error *err)
{
    struct doc *settings = doc_parse(bytes_of(text), err) ?: jsonc_parse(bytes_of(text), err);
    char *quotation = settings ? NULL : strstr(err->message, " near ");
    if (quotation)
        *quotation = '\0';
    return settings;
}

struct doc *settings_parse(enum settings_format format, struct bytes text, struct error *err)
{
    AUTO_FREE char *copy = str_copy_n(text.length ? (const char *)text.data : "", text.length);
    const char *start = str_after(copy, "\xef\xbb\xbf") ?: copy;
    if (strlen(copy) != text.length) {
        error_format_set(err, "it is not UTF-8 text");
        return NULL;
    }
    if (!start[strspn(start, " \t\r\n")])
        return doc_object();
    return (format == SETTINGS_TOML   ? toml_read
            : format == SETTINGS_YAML ? yaml_read
                                      : json_read)(start, err);
}

/* JSON is YAML too. */
void settings_write(enum settings_format format, const struct doc *settings, struct buffer *out)
{
    if (format == SETTINGS_TOML)
        toml_write(settings, out);
    else
        doc_write(settings, DOC_INDENTED, out);
    buffer_add_char(out, '\n');
}

void dotenv_parse(const char *text, struct strings *out)
{
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, str_after(text, "\xef\xbb\xbf") ?: text, "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i], *name = str_trim(strsep(&value, "="));
        if (!value || *name == '#')
            continue;
        value = str_trim(value);
        bool quoted = *value == '"' || *value == '\'';
        *(quoted ? strchrnul(value + 1, *value) : strchrnul(value, '#')) = '\0';
        strings_addf(out, "%s=%s", str_after(name, "export ") ?: name, quoted ? value + 1 : str_trim(value));
    }
}

const struct doc *pointer_follow(const struct doc *root, const char *pointer)
{
    while (*pointer == '/') {
        AUTO_BUFFER struct buffer key = {0};
        for (pointer++; *pointer && *pointer != '/'; pointer++) {
            bool escaped = pointer[0] == '~' && (pointer[1] == '0' || pointer[1] == '1');
            buffer_add(&key, !escaped ? pointer : pointer[1] == '0' ? "~" : "/", 1);
            pointer += escaped;
        }
        root = doc_get(root, buffer_text(&key));
    }
    return *pointer ? NULL : root;
}

char *pointer_to(const char *parent, const char *key)
{
    struct buffer pointer = {0};
    buffer_addf(&pointer, "%s/", parent);
    for (; *key; key++)
        if (*key == '~' || *key == '/')
            buffer_add_text(&pointer, *key == '~' ? "~0" : "~1");
        else
            buffer_add_char(&pointer, *key);
    return buffer_take(&pointer);
}
