#include "scan.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int compare_entries(const void *left, const void *right)
{
    const struct ini_entry *a = *(const struct ini_entry *const *)left;
    const struct ini_entry *b = *(const struct ini_entry *const *)right;
    int order = strcmp(a->section, b->section);
    if (order == 0)
        order = strcmp(a->key, b->key);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

int ini_check_repeats(const struct ini *ini, struct error *err)
{
    AUTO_FREE const struct ini_entry **sorted = mem_zeroed(ini->count + 1, sizeof(struct ini_entry *));
    for (size_t i = 0; i < ini->count; i++)
        sorted[i] = &ini->entries[i];
    qsort(sorted, ini->count, sizeof(struct ini_entry *), compare_entries);

    for (size_t i = 1; i < ini->count; i++) {
        const struct ini_entry *a = sorted[i - 1], *b = sorted[i];
        if (str_equal(a->section, b->section) && str_equal(a->key, b->key) && !str_equal(a->value, b->value))
            return error_set(err,
                             "%s:%u: '%s' has another value on line %u; keep one line (a list takes commas)",
                             ini->path, b->line, b->key, a->line);
    }
    return 0;
}

static int parse_text(const char *path, const char *text, struct ini *out, struct error *err)
{
    if (scan_text(path, text, out, err) == 0 && ini_check_repeats(out, err) == 0)
        return 0;
    ini_clear(out);
    return -1;
}

int ini_parse(const char *path, const char *bytes, size_t length, struct ini *out, struct error *err)
{
    *out = (struct ini){0};
    AUTO_BUFFER struct buffer text = {0};
    enum encoding encoding;
    if (scan_decode(path, (struct bytes){(const uint8_t *)bytes, length}, &text, &encoding, err) < 0)
        return -1;
    return parse_text(path, buffer_text(&text), out, err);
}

int ini_load(const char *path, struct ini *out, struct error *err)
{
    *out = (struct ini){0};
    AUTO_BUFFER struct buffer text = {0};
    enum encoding encoding;
    int found = scan_read(path, &text, &encoding, err);
    return found < 0 || parse_text(path, buffer_text(&text), out, err) < 0 ? -1 : found;
}

void ini_clear(struct ini *ini)
{
    for (size_t i = 0; i < ini->count; i++) {
        free(ini->entries[i].section);
        free(ini->entries[i].key);
        free(ini->entries[i].value);
        free(ini->entries[i].comment);
    }
    for (size_t i = 0; i < ini->section_count; i++)
        free(ini->sections[i].name);
    free(ini->entries);
    free(ini->sections);
    free(ini->path);
    *ini = (struct ini){0};
}

const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key)
{
    for (size_t i = 0; i < ini->count; i++)
        if (str_equal(ini->entries[i].key, key) && str_equal(ini->entries[i].section, section))
            return &ini->entries[i];
    return NULL;
}

const char *ini_get(const struct ini *ini, const char *section, const char *key)
{
    const struct ini_entry *entry = ini_find(ini, section, key);
    return entry ? entry->value : NULL;
}

/* Returns where the item ends. */
static const char *take_item(const char *value, const char *at, struct buffer *item)
{
    size_t kept = 0;
    for (at += strspn(at, " \t"); *at && *at != ','; at++) {
        const char *closing = scan_closing_quote(value, at);
        if (closing) {
            buffer_add(item, at + 1, (size_t)(closing - at - 1));
            at = closing;
        } else {
            buffer_add_char(item, *at);
        }
        if (*at != ' ' && *at != '\t')
            kept = item->length;
    }
    buffer_truncate(item, kept);
    return at;
}

void ini_split(const char *value, struct strings *out)
{
    for (const char *at = value; at && *at; at += *at == ',') {
        AUTO_BUFFER struct buffer item = {0};
        at = take_item(value, at, &item);
        if (item.length)
            strings_take(out, buffer_take(&item));
    }
}

int ini_bool(const char *value, bool *out, struct error *err)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    for (size_t i = 0; words[i]; i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *out = i % 2;
            return 0;
        }
    }
    return error_set(err, "unknown value '%s'; write yes or no", value);
}

int ini_unknown(const char *what, const char *word, const char *const *valid, struct error *err)
{
    size_t count = 0;
    while (valid && valid[count])
        count++;
    const char *nearest = str_nearest(word, valid, count);
    if (!nearest)
        return error_set(err, "unknown %s '%s'", what, word);
    return error_set(err, "unknown %s '%s'; did you mean '%s'?", what, word, nearest);
}
