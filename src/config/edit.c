/* Changes one line of a configuration file. Every other byte stays: comments, order, encoding, line ends. */
#include "layer.h"

#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum change { CHANGE_ADD, CHANGE_REMOVE };

static const char *line_start(const char *text, unsigned line)
{
    for (; line > 1 && *text; line--)
        text = scan_next_line(text);
    return text;
}

static const char *line_ending(const char *text)
{
    const char *end = text + strcspn(text, "\r\n");
    return str_starts_with(end, "\r\n") ? "\r\n" : *end == '\r' ? "\r" : "\n";
}

/* Puts `lines`, unless NULL, in the place of the lines from `first` up to but not including `end`. */
static void splice_lines(struct buffer *text, unsigned first, unsigned end, const char *lines)
{
    const char *old = buffer_text(text), *from = line_start(old, first), *ending = line_ending(old);
    struct buffer result = {0};
    buffer_add(&result, old, (size_t)(from - old));
    if (lines && from > old && !strchr("\r\n", from[-1]))
        buffer_add_text(&result, ending);
    for (const char *line = lines; line && *line; line = scan_next_line(line))
        buffer_addf(&result, "%.*s%s", (int)strcspn(line, "\n"), line, ending);
    buffer_add_text(&result, line_start(from, end - first + 1));
    buffer_release(text);
    *text = result;
}

static char *line_of(const char *key, const struct strings *items, const char *comment)
{
    struct buffer line = {0};
    buffer_addf(&line, "%s = ", key);
    for (size_t i = 0; i < items->count; i++) {
        const char *item = items->items[i];
        const char *quote = !strpbrk(item, ";#,") ? "" : strchr(item, '"') ? "'" : "\"";
        buffer_addf(&line, "%s%s%s%s", i ? ", " : "", quote, item, quote);
    }
    buffer_add_text(&line, comment);
    return buffer_take(&line);
}

static void insert(struct layer *layer, const struct config_edit *edit)
{
    const struct ini *ini = &layer->ini;
    unsigned after = 0;
    for (size_t i = 0; i < ini->section_count; i++)
        if (str_equal(ini->sections[i].name, edit->section))
            after = ini->sections[i].line;
    for (size_t i = 0; i < ini->count; i++)
        if (str_equal(ini->entries[i].section, edit->section) && ini->entries[i].last_line > after)
            after = ini->entries[i].last_line;

    AUTO_STRINGS struct strings items = {0};
    strings_add(&items, edit->value);
    AUTO_FREE char *line = line_of(edit->key, &items, "");
    AUTO_FREE char *section = str_format("%s[%s]\n%s", layer->text.length ? "\n" : "", edit->section, line);
    unsigned at = after ? after + 1 : (unsigned)layer->text.length + 1;
    splice_lines(&layer->text, at, at, after ? line : section);
}

/* Returns whether the entry's items change, and if so leaves the new ones in `items`. */
static int change_items(const struct layer *layer, const struct ini_entry *entry,
                        const struct config_edit *edit, enum change change, struct strings *items,
                        struct error *err)
{
    bool found = false, appends = true;
    for (size_t i = 0; i < layer->count; i++) {
        const struct fact *fact = &layer->facts[i];
        if (fact->setting.line != entry->line)
            continue;
        const char *rest = edit->value ? str_after(fact->value.text, edit->value) : "";
        bool same = rest && (!*rest || (change == CHANGE_REMOVE && str_equal(rest, PRESET_READ)));
        found |= same;
        if (!same)
            strings_add(items, fact->value.text);

        bool host = fact->key->type == &type_host,
             request = host && edit->value && request_is_listed_by(edit->value);
        if (change == CHANGE_ADD && request && !fact_is_request(fact))
            return error_set(err,
                             "%s:%u is about all of %s, so it cannot also list a request; edit that line",
                             layer->path, entry->line, entry->key);
        if (change == CHANGE_ADD && fact_is_request(fact) && str_equal(edit->value, "allow"))
            return error_set(
                err,
                "%s:%u lists the requests for %s; to use that list run `weir trust`, and to allow "
                "all of them edit the line",
                layer->path, entry->line, entry->key);
        appends = host ? request : key_is_list(fact->key);
    }
    if (change == CHANGE_REMOVE)
        return found;
    if (!appends)
        strings_release(items);
    strings_add(items, edit->value);
    return !found;
}

/* Returns whether the text changed. Works from the end, so that earlier line numbers stay true. */
static int change_text(struct layer *layer, const struct config_edit *edit, enum change change,
                       struct error *err)
{
    if (layer_parse(layer, err) < 0)
        return -1;
    bool present = false, changed = false;
    for (size_t i = layer->ini.count; i-- > 0;) {
        const struct ini_entry *entry = &layer->ini.entries[i];
        if (!str_equal(entry->section, edit->section) || !str_equal(entry->key, edit->key))
            continue;
        present = true;
        AUTO_STRINGS struct strings items = {0};
        int differs = change_items(layer, entry, edit, change, &items, err);
        if (differs < 0)
            return -1;
        AUTO_FREE char *line = items.count ? line_of(entry->key, &items, entry->comment) : NULL;
        if (differs)
            splice_lines(&layer->text, entry->line, entry->last_line + 1, line);
        changed |= differs;
    }
    if (present || change == CHANGE_REMOVE)
        return changed;
    insert(layer, edit);
    return 1;
}

/* Also checks the result, so that an edit never leaves a file that cannot be loaded. */
static int change_layer(struct layer *layer, const struct config_edit *edit, enum change change,
                        struct error *err)
{
    int changed = change_text(layer, edit, change, err);
    if (changed <= 0)
        return changed;
    AUTO(layer_release) struct layer result = {.path = str_copy(layer->path)};
    buffer_add_text(&result.text, buffer_text(&layer->text));
    return layer_parse(&result, err) < 0 ? -1 : 1;
}

/* The user's file may be a link into their dotfiles. A repository's link must not steer a write elsewhere. */
static char *writable_path(const struct config_edit *edit, const char *path, struct error *err)
{
    if (!path_exists(AT_FDCWD, path))
        return str_copy(path);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *root = edit->origin == ORIGIN_PROJECT ? realpath(edit->project, NULL) : NULL;
    const char *below = real && root ? path_below(real, root) : NULL;
    if (real && (edit->origin != ORIGIN_PROJECT || (below && !str_starts_with(below, ".git/"))))
        return TAKE(real);
    error_format_set(err, "%s is a link that leads out of the project's files; edit it by hand", path);
    return NULL;
}

static int write_file(const struct config_edit *edit, const struct layer *layer, enum encoding encoding,
                      struct error *err)
{
    AUTO_FREE char *path = writable_path(edit, layer->path, err);
    if (!path)
        return -1;
    AUTO_BUFFER struct buffer bytes = {0};
    if (scan_encode(buffer_text(&layer->text), encoding, &bytes, err) < 0)
        return -1;
    if (bytes.length > INI_MAX_BYTES)
        return error_set(err, "%s would pass 1 MB, the limit for a configuration file", path);

    struct stat old;
    mode_t mode = stat(path, &old) == 0 ? old.st_mode & 0777 : 0644;
    AUTO_FREE char *folder = path_parent(path);
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, buffer_bytes(&bytes), mode, DURABLE_ACROSS_POWER_LOSS, err);
}

static int change_copy(const struct config_edit *edit, enum change change, struct layer *copy,
                       struct error *err)
{
    if (edit->origin != ORIGIN_PROJECT)
        return 0;
    copy->path = config_kept_path(edit->project, CONFIG_PROJECT_FILE);
    int found = config_kept_read(edit->project, copy->path, &copy->text, err);
    if (found == KEPT_FOR_ANOTHER)
        buffer_truncate(&copy->text, 0); /* or this edit would pass its trust on */
    return found < 0 ? -1 : change_layer(copy, edit, change, err);
}

static int change_files(const struct config_edit *edit, enum change change, struct error *err)
{
    AUTO_FD int lock = config_lock(err);
    AUTO(layer_release) struct layer file = {.path = config_path(edit->origin, edit->project)}, copy = {0};
    enum encoding encoding;
    if (lock < 0 || scan_read(file.path, &file.text, &encoding, err) < 0)
        return -1;

    int in_file = edit->copy_only ? 0 : change_layer(&file, edit, change, err);
    int in_copy = in_file < 0 ? -1 : change_copy(edit, change, &copy, err);
    if (in_copy < 0 || (in_file && write_file(edit, &file, encoding, err) < 0) ||
        (in_copy && config_kept_write(edit->project, copy.path, buffer_text(&copy.text), err) < 0))
        return -1;
    return in_file || (in_copy && change == CHANGE_REMOVE);
}

int config_add(const struct config_edit *edit, struct error *err)
{
    return change_files(edit, CHANGE_ADD, err);
}

int config_remove(const struct config_edit *edit, struct error *err)
{
    return change_files(edit, CHANGE_REMOVE, err);
}
