/* Finding the files that settings and instructions name. */
#include <stdlib.h>
#include <string.h>

#include "private.h"
#include "weir/sys.h"

static void add_path(const char *word, struct strings *out)
{
    const char *in_home = str_after(word, "~/") ?: str_after(word, "$HOME/") ?: str_after(word, "${HOME}/");
    AUTO_FREE char *home = users_home();
    AUTO_FREE char *path = in_home ? path_join(home, in_home) : str_copy(str_after(word, "file://") ?: word);
    if (*path && !strchr(path, '$'))
        strings_add_once(out, path);
}

/* The text may be one path, with blanks in it, or a command line. Of that, only absolute paths count, since
 * it runs in the project. */
static void add_paths(const char *text, struct strings *out, struct strings *texts)
{
    for (const char *start, *rest = text; (start = strstr(rest, "{file:")); rest = start + 1) {
        AUTO_FREE char *path = str_copy_n(start + strlen("{file:"), strcspn(start + strlen("{file:"), "}"));
        add_path(path, texts);
    }
    add_path(text, out);
    AUTO_BUFFER struct buffer word = {0};
    char quote = '\0';
    bool is_written = false;
    for (const char *at = text; at == text || at[-1]; at++) {
        if (*at && (quote ? *at == quote : *at == '"' || *at == '\'')) {
            quote = (char)(quote ? '\0' : *at);
        } else if (*at && (quote || !strchr(" \t\n;|&()=<>", *at))) {
            buffer_add_char(&word, *at);
        } else {
            if (word.length && strchr("/~$", *word.data) && !is_written)
                add_path(word.data, out);
            is_written = *at == '>' || (is_written && !word.length);
            buffer_truncate(&word, 0);
        }
    }
}

static void search(const struct strings *keys, const struct doc *value, struct strings *into,
                   struct references *out)
{
    if (into && doc_type(value) == DOC_STRING)
        add_paths(doc_as_string(value, ""), into, &out->texts);
    for (size_t i = 0; i < doc_length(value); i++)
        search(keys, doc_at(value, i), into, out);
    for (const char *key = NULL; (key = doc_next_key(value, key));) {
        AUTO_FREE char *as_folder = str_format("%s/", key);
        struct strings *list = str_ends_with(key, "file") ? &out->texts : &out->files;
        search(keys, doc_get(value, key),
               strings_contain(keys, key)         ? list
               : strings_contain(keys, as_folder) ? &out->folders
                                                  : NULL,
               out);
    }
}

void references_in_settings(const struct strings *keys, const struct doc *settings, struct references *out)
{
    search(keys, settings, NULL, out);
}

void references_release(struct references *references)
{
    strings_release(&references->files);
    strings_release(&references->texts);
    strings_release(&references->folders);
}

static void add_import(const char *text, struct strings *files)
{
    AUTO_BUFFER struct buffer path = {0};
    for (; *text && !strchr(" \t#", *text); text++) {
        text += str_starts_with(text, "\\ ");
        buffer_add_char(&path, *text);
    }
    while (path.length && strchr(".,;:)*_", path.data[path.length - 1]))
        buffer_truncate(&path, path.length - 1);
    add_path(buffer_text(&path), files);
}

/* An import is a word that starts with @, outside code. */
void references_in_instructions(const char *text, struct strings *files)
{
    AUTO_STRINGS struct strings lines = {0};
    bool in_code = false;
    strings_split(&lines, str_after(text, "\xef\xbb\xbf") ?: text, "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        in_code ^= str_starts_with(str_trim(lines.items[i]), "```");
        for (const char *at = line; !in_code && (at = strchr(at, '@')); at++)
            if (at == line || strchr(" \t*_(", at[-1]))
                add_import(at + 1, files);
    }
}
