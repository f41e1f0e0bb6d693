#include "layer.h"

#include <stdlib.h>
#include <string.h>

bool fact_is_request(const struct fact *fact)
{
    return fact->key->type == &type_host && request_is_listed_by(fact->value.text);
}

int layer_add_fact(struct layer *layer, const struct key *key, struct setting setting, struct error *err)
{
    if (layer->count == LAYER_MAX_FACTS)
        return error_set(err, "a file may hold at most %d values", LAYER_MAX_FACTS);
    struct fact *fact = ARRAY_PUSH(layer->facts, layer->count);
    *fact = (struct fact){.key = key, .setting = setting};
    int result = key->type->parse(setting.value, &fact->value, err);
    fact->setting.value = fact->value.text;
    return result;
}

void layer_add_defaults(struct layer *layer)
{
    for (size_t i = 0; i < config_key_count; i++) {
        const struct key *key = &config_keys[i];
        struct error never;
        if (key->fallback)
            layer_add_fact(layer, key, (struct setting){key->section, key->name, key->fallback, ORIGIN_USER},
                           &never);
    }
}

static bool runs_in_a_shell(const struct key *key, const char *value)
{
    return key->type == &type_shell || (key->type == &type_secret && str_starts_with(value, "command:"));
}

static bool has_comma_inside_a_value(const char *list)
{
    for (const char *at = strchr(list, '='); at && (at = strchr(at, ',')); at++)
        if (at[1] != ' ')
            return true;
    return false;
}

/* Refuses the spellings of an entry that could be read in two ways. */
static int check_entry(const struct key *key, const struct ini_entry *entry, const struct strings *items,
                       struct error *err)
{
    if (items->count == 0 && (!key_is_list(key) || !key->name || key->type == &type_programs))
        return error_set(err, "'%s' has no value; give it one, or remove the line", entry->key);
    if (items->count > LIST_MAX_ITEMS)
        return error_set(err, "a list may have at most %d items", LIST_MAX_ITEMS);
    if (entry->close_comment && runs_in_a_shell(key, entry->value))
        return error_set(err, "the text after ';' would be lost; quote the command: %s = \"...\"",
                         entry->key);
    if (key->type == &type_variables && entry->quoted && !strpbrk(entry->value, "\"'") &&
        has_comma_inside_a_value(entry->value))
        return error_set(err, "does the comma end a variable? Put a space after it, or write NAME=\"a,b\"");

    bool has_quotes = entry->quoted || strpbrk(entry->value, "\"'");
    for (size_t i = 0; i < items->count; i++) {
        if (key->type == &type_globs && !has_quotes && strpbrk(items->items[i], " \t"))
            return error_set(err,
                             "'%s': put commas between patterns, or quotes around one that holds a space",
                             items->items[i]);
        if (key->type == &type_host && items->count > 1 && !request_is_listed_by(items->items[i]))
            return error_set(err, "a host takes allow, deny, or a list of requests such as GET /v1/**");
    }
    return 0;
}

/* Respells a key that is a host, so that two spellings of one host are seen to be one key. */
static int respell_key(const struct key *key, struct ini_entry *entry, struct error *err)
{
    if (key->type == &type_host) {
        struct rule rule;
        char text[PATTERN_TEXT_SIZE];
        if (str_equal(entry->key, "allow") || str_equal(entry->key, "deny"))
            return error_set(err, "the host comes first, one to a line: example.com = %s", entry->key);
        if (rule_parse(entry->key, entry->value, &rule, err) < 0)
            return -1;
        str_replace(&entry->key, pattern_format(&rule.pattern, text));
        free(entry->value);
        entry->value = rule_value(&rule);
        rule_clear(&rule);
    } else if (key->type == &type_addresses) {
        struct host host;
        if (host_parse(entry->key, &host, err) < 0)
            return -1;
        if (host_is_address(&host, NULL))
            return error_set(err, "the name comes first: example.com = %s", host.text);
        str_replace(&entry->key, host.text);
    }
    return 0;
}

static int add_entry(struct layer *layer, struct ini_entry *entry, struct error *err)
{
    const struct key *key = key_find(entry->section, entry->key, err);
    if (!key)
        return -1;

    AUTO_STRINGS struct strings items = {0};
    if (key_is_list(key) && key->type != &type_binding)
        ini_split(entry->value, &items);
    else if (entry->value[0])
        strings_add(&items, entry->value);
    if (check_entry(key, entry, &items, err) < 0 || respell_key(key, entry, err) < 0)
        return -1;

    for (size_t i = 0; i < items.count; i++) {
        struct setting setting = {entry->section, entry->key,  items.items[i],
                                  layer->origin,  layer->path, entry->line};
        if (layer_add_fact(layer, key, setting, err) < 0)
            return -1;
    }
    return 0;
}

static int compare_keys(const void *left, const void *right)
{
    const struct setting *a = &(*(const struct fact *const *)left)->setting;
    const struct setting *b = &(*(const struct fact *const *)right)->setting;
    int order = strcmp(a->section, b->section);
    return order ? order : strcmp(a->key, b->key);
}

static int compare_facts(const void *left, const void *right)
{
    int order = compare_keys(left, right);
    return order ? order
                 : strcmp((*(const struct fact *const *)left)->value.text,
                          (*(const struct fact *const *)right)->value.text);
}

int layer_parse(struct layer *layer, struct error *err)
{
    struct ini *ini = &layer->ini;
    if (scan_text(layer->path, buffer_text(&layer->text), ini, err) < 0)
        return -1;
    for (size_t i = 0; i < ini->section_count; i++)
        if (key_check_section(ini->sections[i].name, err) < 0)
            return error_wrap(err, "%s:%u", layer->path, ini->sections[i].line);
    for (size_t i = 0; i < ini->count; i++)
        if (add_entry(layer, &ini->entries[i], err) < 0)
            return error_wrap(err, "%s:%u", layer->path, ini->entries[i].line);
    return ini_check_repeats(ini, err);
}

void layer_index(struct layer *layer)
{
    layer->sorted = mem_zeroed(layer->count + 1, sizeof(struct fact *));
    for (size_t i = 0; i < layer->count; i++)
        layer->sorted[i] = &layer->facts[i];
    qsort(layer->sorted, layer->count, sizeof(struct fact *), compare_facts);
}

bool layer_has(const struct layer *layer, const struct fact *fact)
{
    return layer->count && bsearch(&fact, layer->sorted, layer->count, sizeof(struct fact *), compare_facts);
}

bool layer_has_key(const struct layer *layer, const struct fact *fact)
{
    return layer->count && bsearch(&fact, layer->sorted, layer->count, sizeof(struct fact *), compare_keys);
}

void layer_release(struct layer *layer)
{
    for (size_t i = 0; i < layer->count; i++)
        free(layer->facts[i].value.text);
    free(layer->facts);
    free(layer->sorted);
    free(layer->path);
    ini_clear(&layer->ini);
    doc_free(layer->lent);
    buffer_release(&layer->text);
    *layer = (struct layer){0};
}
