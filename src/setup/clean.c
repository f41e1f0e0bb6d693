/* Taking secrets out of what is copied: by the names in parsed settings, and by their look in any file. */
#include <string.h>

#include "private.h"
#include "weir/parse/mask.h"
#include "weir/parse/tokens.h"
#include "weir/parse/url_secrets.h"

#define VARIABLE_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

void stand_ins_add(struct stand_ins *stand_ins, const char *text, const char *replacement)
{
    if (!text || !*text || strings_contain(&stand_ins->texts, text))
        return;
    strings_add(&stand_ins->texts, text);
    strings_add(&stand_ins->replacements, replacement);
}

void stand_ins_release(struct stand_ins *stand_ins)
{
    for (size_t i = 0; i < stand_ins->texts.count; i++)
        explicit_bzero(stand_ins->texts.items[i], strlen(stand_ins->texts.items[i]));
    strings_release(&stand_ins->texts);
    strings_release(&stand_ins->replacements);
}

/* A short secret, such as "ollama", would also be found where it is none. */
static bool replace_secrets(struct buffer *text, const struct stand_ins *stand_ins)
{
    bool found = false;
    for (size_t i = 0; i < stand_ins->texts.count; i++) {
        const char *secret = stand_ins->texts.items[i], *rest = buffer_text(text), *end = rest + text->length;
        size_t length = strlen(secret);
        if (length < MASK_SECRET_MIN_BYTES || !memmem(rest, text->length, secret, length))
            continue;
        struct buffer out = {0};
        for (const char *at; (at = memmem(rest, (size_t)(end - rest), secret, length)); rest = at + length) {
            buffer_add(&out, rest, (size_t)(at - rest));
            buffer_add_text(&out, stand_ins->replacements.items[i]);
        }
        buffer_add(&out, rest, (size_t)(end - rest));
        buffer_release(text);
        *text = out;
        found = true;
    }
    return found;
}

char *stand_ins_apply(const struct stand_ins *stand_ins, const char *text)
{
    struct buffer out = {0};
    buffer_add_text(&out, text);
    replace_secrets(&out, stand_ins);
    return buffer_take(&out);
}

void clean_text(struct buffer *text, const struct stand_ins *stand_ins, bool tokens_too,
                struct strings *taken)
{
    if (replace_secrets(text, stand_ins))
        strings_add_once(taken, "a gate's secret");
    for (struct found_token token = {0};
         tokens_too && token_find(buffer_bytes(text), token.offset + token.length, &token);) {
        memset(text->data + token.offset, '*', token.length);
        strings_add_once(taken, token.kind);
    }
}

/* Settings */

/* "${TOKEN}", "Bearer $TOKEN" and "{env:TOKEN}" only say where a secret is. */
static bool is_reference(const char *text)
{
    text = str_after(text, "Bearer ") ?: text;
    const char *name = str_after(text, "${") ?: str_after(text, "{env:") ?: str_after(text, "$");
    if (!name || str_starts_with(text, "{file:"))
        return !*text || (str_starts_with(text, "{file:") && str_ends_with(text, "}"));
    const char *rest = name + strspn(name, name == text + 1 ? VARIABLE_LETTERS : ALPHANUMERIC "_.");
    return rest > name && (name == text + 1 ? !*rest : str_equal(rest, "}") || str_equal(rest, ":-}"));
}

/* As in `--api-key=K`, `TOKEN=K` and `Authorization: K`. Returns the length of what comes before the secret.
 */
static size_t assignment_length(const char *text)
{
    size_t length = strspn(text, ALPHANUMERIC "_-");
    AUTO_FREE char *name = str_copy_n(text, length);
    if ((text[length] != '=' && text[length] != ':') ||
        !name_is_credential(name, text[length] == '=' && *text != '-' ? NAME_OF_VARIABLE : NAME_OF_SETTING))
        return 0;
    length += 1 + strspn(text + length + 1, " ");
    return is_reference(text + length) ? 0 : length;
}

bool headers_hold_credential(const char *lines)
{
    AUTO_STRINGS struct strings headers = {0};
    strings_split(&headers, lines, "\n,");
    for (size_t i = 0; i < headers.count; i++) {
        *strchrnul(headers.items[i], ':') = '\0';
        if (name_is_credential(headers.items[i], NAME_OF_VARIABLE))
            return true;
    }
    return false;
}

static bool url_holds_secret(const char *text)
{
    const char *scheme_end = strstr(text, "://"), *query = scheme_end ? strchr(scheme_end, '?') : NULL;
    if (!scheme_end || strpbrk(text, " \n"))
        return false;
    const char *authority = scheme_end + strlen("://"), *host = url_after_credentials(authority),
               *colon = strchr(authority, ':');
    AUTO_STRINGS struct strings parameters = {0};
    strings_split(&parameters, query ?: "", "?&");
    for (size_t i = 0; i < parameters.count; i++)
        if (assignment_length(parameters.items[i]))
            return true;
    return colon && colon < host && colon[1] != '$';
}

/* As in `curl -H 'Authorization: Bearer K'` and `notify --token K`. Returns whether it starred any out. */
static bool clean_command_line(struct buffer *line)
{
    static const char separators[] = " \t'\"";
    bool found = false, follows_name = false;
    for (size_t at = 0, length; at < line->length; at += length + 1) {
        char *start = line->data + at;
        length = strcspn(start, separators);
        AUTO_FREE char *word = str_copy_n(start, length);
        if (!length)
            continue;
        if (follows_name && length >= MASK_SECRET_MIN_BYTES && !strpbrk(word, "$`{") &&
            !strchr("-/~", *word)) {
            memset(start, '*', length);
            found = true;
        }
        follows_name =
            str_equal(word, "Bearer") || ((*word == '-' || str_ends_with(word, ":")) && !strchr(word, '=') &&
                                          name_is_credential(word, NAME_OF_SETTING));
    }
    return found;
}

struct cleaning {
    const struct stand_ins *stand_ins;
    struct strings *taken;
};

static struct doc *cleaned_string(const struct cleaning *cleaning, const char *text, bool is_credential,
                                  const char *pointer)
{
    const struct stand_ins *stand_ins = cleaning->stand_ins;
    for (size_t i = 0; i < stand_ins->texts.count; i++)
        if (str_equal(text, stand_ins->texts.items[i]) &&
            (is_credential || strlen(text) >= MASK_SECRET_MIN_BYTES))
            return doc_of_string(stand_ins->replacements.items[i]);
    AUTO_STRINGS struct strings kinds = {0};
    AUTO_BUFFER struct buffer kept = {0};
    bool is_secret = is_credential ? !is_reference(text) : url_holds_secret(text);
    size_t assignment = is_secret || strchr(text, '\n') ? 0 : assignment_length(text);
    /* In a command line, only the variable's own value goes. */
    const char *after = assignment && text[assignment - 1] == '=' ? strchrnul(text + assignment, ' ') : "";
    if (!is_secret)
        buffer_addf(&kept, "%.*s%s", assignment ? (int)assignment : (int)strlen(text), text, after);
    clean_text(&kept, stand_ins, true, &kinds);
    if ((str_ends_with(pointer, "/command") && clean_command_line(&kept)) || is_secret || assignment ||
        kinds.count)
        strings_add(cleaning->taken, pointer);
    return doc_of_string(buffer_text(&kept));
}

static bool holds_variables(const char *key)
{
    return str_equal(key, "env") || str_equal(key, "environment") || str_equal(key, "headers") ||
           str_equal(key, "http_headers");
}

static struct doc *cleaned(const struct cleaning *cleaning, const struct doc *value, const char *key,
                           bool is_credential, const char *pointer)
{
    if (doc_type(value) == DOC_STRING)
        return cleaned_string(cleaning, doc_as_string(value, ""), is_credential, pointer);
    if (doc_type(value) != DOC_ARRAY && doc_type(value) != DOC_OBJECT)
        return doc_copy(value);
    struct doc *out = doc_type(value) == DOC_ARRAY ? doc_array() : doc_object();
    for (size_t i = 0; i < doc_length(value); i++) {
        const char *flag = i ? doc_as_string(doc_at(value, i - 1), "") : "";
        AUTO_FREE char *place = str_format("%s/%zu", pointer, i);
        bool follows_flag = *flag == '-' && !strchr(flag, '=') && name_is_credential(flag, NAME_OF_SETTING);
        doc_append(out, cleaned(cleaning, doc_at(value, i), key, is_credential || follows_flag, place));
    }
    for (const char *name = NULL; (name = doc_next_key(value, name));) {
        AUTO_FREE char *place = pointer_to(pointer, name);
        /* Codex's env_http_headers give the names of variables. */
        bool named = !str_starts_with(key, "env_") &&
                     name_is_credential(name, holds_variables(key) ? NAME_OF_VARIABLE : NAME_OF_SETTING);
        doc_set(out, name, cleaned(cleaning, doc_get(value, name), name, named, place));
    }
    return out;
}

struct doc *cleaned_value(const struct doc *value, const char *pointer, const struct stand_ins *stand_ins,
                          struct strings *taken)
{
    return cleaned(&(struct cleaning){stand_ins, taken}, value, "", false, pointer);
}

/* Files */

static bool mentions_credential(const char *text)
{
    static const char *const words[] = {"key",    "token", "secret",  "passw", "auth",
                                        "cookie", "env",   "headers", "://"};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

/* An old key is often still there, behind a comment's mark. */
static bool comments_on_credential(const char *text)
{
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *comment = strchr(lines.items[i], '#') ?: strstr(lines.items[i], "// ") ?: str_after(str_trim(lines.items[i]), "//");
        if (comment && strpbrk(comment, ":=") && mentions_credential(comment))
            return true;
    }
    return strstr(text, "/* ");
}

/* A package's own files name dependencies such as "cookie", and hold tokens only for its tests. */
int setup_clean_file(const char *path, struct bytes text, const struct stand_ins *stand_ins,
                     struct buffer *out, struct strings *taken, struct error *err)
{
    bool is_package = strstr(path, "/node_modules/") || str_equal(path_base(path), "package.json") ||
                      str_equal(path_base(path), "package-lock.json");
    enum settings_format format = is_package ? SETTINGS_TEXT : settings_format_of(path);
    buffer_add(out, text.data, text.length);
    if (format && mentions_credential(buffer_text(out))) {
        AUTO_DOC struct doc *settings = settings_parse(format, text, err);
        if (!settings)
            return -1;
        AUTO_DOC struct doc *clean = cleaned_value(settings, "", stand_ins, taken);
        if (!doc_equal(settings, clean) || comments_on_credential(buffer_text(out))) {
            buffer_truncate(out, 0);
            settings_write(format, clean, out);
        }
    }
    clean_text(out, stand_ins, !strstr(path, "/node_modules/"), taken);
    return 0;
}
