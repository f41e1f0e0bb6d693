#include "parser.h"

#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>

#if __has_include(<iniparser/iniparser.h>)
#include <iniparser/iniparser.h>
#else
#include <iniparser.h>
#endif

enum {
    LINE_MAX_BYTES = 800, /* iniparser has 1,024 for a line, and as many for a section and key together */
    PIECE_BYTES = LINE_MAX_BYTES / 3,
    BATCH_ENTRIES = 100, /* its dictionary is a linear list, so a big file is read in parts */
};

/* Where iniparser has an entry's value. */
struct place {
    char *name; /* "section:key", or NULL for an entry that was respelled */
    size_t pieces;
    unsigned hash; /* of the name */
};

static bool reads_whole(const struct ini_entry *entry, const char *line)
{
    size_t length = strlen(line);
    if (!length || length > LINE_MAX_BYTES || line[length - 1] == '\\' || line[length - 1] == ']' ||
        !*entry->section || !*entry->value)
        return false;
    /* Its versions differ about a backslash between quotes, and about two quotes with nothing between. */
    if (entry->quoted)
        return !strchr(entry->value, '\\') && entry->value[2];
    return !strpbrk(entry->value, ";#") && !strchr("\"'", entry->value[0]);
}

/* Between double quotes, \" is a quote. Any other backslash is the value's own, as a shell line needs. */
static void unquote(const struct ini_entry *entry, struct buffer *out)
{
    const char *end = entry->value + strlen(entry->value) - entry->quoted;
    bool escapes = entry->quoted && entry->value[0] == '"';
    for (const char *at = entry->value + entry->quoted; at < end; at++) {
        if (escapes && at[0] == '\\' && at[1] == '"')
            at++;
        else if (escapes && at[0] == '\\' && at[1] == '\\')
            buffer_add_char(out, *at++);
        buffer_add_char(out, *at);
    }
}

/* Returns the number of pieces. */
static size_t respell(const struct ini_entry *entry, size_t index, struct buffer *out)
{
    AUTO_BUFFER struct buffer value = {0};
    unquote(entry, &value);
    size_t pieces = 0;
    for (size_t at = 0; at < value.length;) {
        buffer_addf(out, "%zu;%zu = \"", index, pieces++);
        for (; at < value.length && at < pieces * PIECE_BYTES; at++)
            buffer_addf(out, strchr("\"\\%", value.data[at]) ? "%%%02x" : "%c", value.data[at]);
        buffer_add_text(out, "\"\n");
    }
    return pieces;
}

static void add_piece(struct buffer *value, const char *piece)
{
    for (const char *at = piece; *at; at += *at == '%' ? 3 : 1)
        buffer_add_char(value, *at == '%' ? (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
}

static int take_value(const dictionary *parsed, const struct place *place, size_t index,
                      struct ini_entry *entry, struct error *err)
{
    AUTO_BUFFER struct buffer value = {0};
    for (size_t piece = 0; piece < place->pieces; piece++) {
        AUTO_FREE char *name =
            place->name ? str_copy(place->name) : str_format("respelled:%zu;%zu", index, piece);
        const char *text = iniparser_getstring(parsed, name, NULL);
        if (!text)
            return error_set(err, "iniparser has not read this line");
        (place->name ? buffer_add_text : add_piece)(&value, text);
    }
    str_replace(&entry->value, buffer_text(&value));
    return 0;
}

static dictionary *parse(const struct buffer *text, struct error *err)
{
    AUTO_FD int fd = fd_in_memory("ini", buffer_bytes(text), err);
    if (fd < 0)
        return NULL;
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    dictionary *parsed = iniparser_load(path);
    if (!parsed)
        error_format_set(err, "iniparser cannot read %s; is /proc mounted?", path);
    return parsed;
}

/* Two names with one hash only cost a respelling. */
static bool may_repeat(const struct place *places, size_t count, unsigned hash)
{
    for (size_t i = 0; i < count; i++)
        if (places[i].name && places[i].hash == hash)
            return true;
    return false;
}

static int read_batch(struct ini *ini, const struct strings *lines, size_t first, size_t count,
                      struct error *err)
{
    struct ini_entry *entries = ini->entries + first;
    struct place places[BATCH_ENTRIES];
    AUTO_STRINGS struct strings names = {0};
    AUTO_BUFFER struct buffer text = {0}, respelled = {0};
    const char *section = NULL;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = str_format("%s:%s", entries[i].section, entries[i].key);
        unsigned hash = dictionary_hash(name);
        /* Of a key that is repeated, iniparser would keep only the last value. */
        if (!reads_whole(&entries[i], lines->items[first + i]) || may_repeat(places, i, hash)) {
            places[i] = (struct place){NULL, respell(&entries[i], i, &respelled)};
            continue;
        }
        if (!str_equal(section, entries[i].section))
            buffer_addf(&text, "[%s]\n", entries[i].section);
        section = entries[i].section;
        buffer_add_text(&text, lines->items[first + i]);
        buffer_add_char(&text, '\n');
        places[i] = (struct place){name, 1, hash};
        strings_take(&names, TAKE(name));
    }
    buffer_addf(&text, "[respelled]\n%s", buffer_text(&respelled));

    dictionary *parsed = parse(&text, err);
    size_t taken = 0;
    while (parsed && taken < count && take_value(parsed, &places[taken], taken, &entries[taken], err) == 0)
        taken++;
    if (parsed)
        iniparser_freedict(parsed);
    return taken == count ? 0 : error_wrap(err, "%s:%u", ini->path, entries[taken].line);
}

int parser_read_values(struct ini *ini, const struct strings *lines, struct error *err)
{
    for (size_t first = 0; first < ini->count; first += BATCH_ENTRIES) {
        size_t left = ini->count - first;
        if (read_batch(ini, lines, first, left < BATCH_ENTRIES ? left : BATCH_ENTRIES, err) < 0)
            return -1;
    }
    return 0;
}
