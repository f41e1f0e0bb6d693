#include "keys.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    uint32_t code;
} named_keys[] = {
    {"space", ' '},
    {"enter", KEYCODE_ENTER},
    {"tab", KEYCODE_TAB},
    {"esc", KEYCODE_ESCAPE},
    {"backspace", KEYCODE_BACKSPACE},
    {"up", KEYCODE_UP},
    {"down", KEYCODE_DOWN},
    {"left", KEYCODE_LEFT},
    {"right", KEYCODE_RIGHT},
    {"home", KEYCODE_HOME},
    {"end", KEYCODE_END},
    {"insert", KEYCODE_INSERT},
    {"delete", KEYCODE_DELETE},
    {"pgup", KEYCODE_PAGE_UP},
    {"pgdn", KEYCODE_PAGE_DOWN},
};

static const struct {
    const char *name;
    enum modifier bit;
} modifiers[] = {{"ctrl", MOD_CTRL}, {"alt", MOD_ALT}, {"shift", MOD_SHIFT}};

static const char *after_modifier(const char *text, unsigned *mods)
{
    for (size_t i = 0; i < ARRAY_LENGTH(modifiers); i++) {
        size_t length = strlen(modifiers[i].name);
        if (strncasecmp(text, modifiers[i].name, length) == 0 &&
            (text[length] == '-' || text[length] == '+')) {
            *mods |= modifiers[i].bit;
            return text + length + 1;
        }
    }
    return NULL;
}

static uint32_t code_named(const char *name)
{
    uint32_t point = 0;
    int64_t number;
    if (*name && utf8_decode(bytes_of(name), &point) == strlen(name))
        return text_is_unsafe(point) ? 0 : point;
    if ((*name == 'f' || *name == 'F') && number_parse(name + 1, 1, 12, &number))
        return KEYCODE_F1 + (uint32_t)number - 1;
    for (size_t i = 0; i < ARRAY_LENGTH(named_keys); i++)
        if (strcasecmp(name, named_keys[i].name) == 0)
            return named_keys[i].code;
    return 0;
}

int key_parse(const char *text, struct key *out, struct error *err)
{
    *out = (struct key){0};
    const char *name = text;
    for (const char *rest; (rest = after_modifier(name, &out->mods));)
        name = rest;
    out->code = code_named(name);
    if (!out->code)
        return error_set(err, "'%s' is no key; write, say, x, X, space, f5 or ctrl-a", text);

    /* As terminals report them: a shifted letter is the capital, and Ctrl knows no case. */
    if (out->code >= 'a' && out->code <= 'z' && (out->mods & MOD_SHIFT)) {
        out->code -= 'a' - 'A';
        out->mods &= ~(unsigned)MOD_SHIFT;
    }
    if (out->code >= 'A' && out->code <= 'Z' && (out->mods & MOD_CTRL))
        out->code += 'a' - 'A';
    return 0;
}

struct label key_name(struct key key)
{
    AUTO_BUFFER struct buffer name = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(modifiers); i++)
        if (key.mods & modifiers[i].bit)
            buffer_addf(&name, "%s-", modifiers[i].name);
    size_t named = 0;
    while (named < ARRAY_LENGTH(named_keys) && named_keys[named].code != key.code)
        named++;
    if (named < ARRAY_LENGTH(named_keys))
        buffer_add_text(&name, named_keys[named].name);
    else if (key.code >= KEYCODE_F1)
        buffer_addf(&name, "f%u", key.code - KEYCODE_F1 + 1);
    else
        buffer_add_utf8(&name, key.code);

    struct label label;
    snprintf(label.text, sizeof(label.text), "%s", buffer_text(&name));
    return label;
}

static void name_binding(struct binding *binding)
{
    binding->name = binding->count ? key_name(binding->keys[0]) : (struct label){""};
}

static int set_keys(struct binding *binding, const char *keys, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (!str_equal(keys, "none"))
        strings_split(&names, keys, " \t");
    if (names.count > BINDING_MAX_KEYS)
        return error_set(err, "an action has at most %d keys", BINDING_MAX_KEYS);
    for (size_t i = 0; i < names.count; i++)
        if (key_parse(names.items[i], &binding->keys[i], err) < 0)
            return -1;
    binding->count = names.count;
    name_binding(binding);
    return 0;
}

int keymap_add(struct keymap *map, const char *action, int place, const char *keys, struct error *err)
{
    struct binding *binding = ARRAY_PUSH(map->bindings, map->count);
    binding->action = action;
    binding->place = place;
    return set_keys(binding, keys, err);
}

static struct binding *find(const struct keymap *map, const char *action)
{
    for (size_t i = 0; i < map->count; i++)
        if (str_equal(map->bindings[i].action, action))
            return &map->bindings[i];
    return NULL;
}

const struct binding *keymap_find(const struct keymap *map, const char *action)
{
    return find(map, action);
}

static bool has_key(const struct binding *binding, struct key key)
{
    for (size_t i = 0; binding && i < binding->count; i++)
        if (key_equal(binding->keys[i], key))
            return true;
    return false;
}

bool keymap_binds(const struct keymap *map, const char *action, struct key key)
{
    return has_key(find(map, action), key);
}

static int take_keys_from(struct binding *other, const struct binding *taker, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < other->count; i++) {
        if (!has_key(taker, other->keys[i]))
            other->keys[kept++] = other->keys[i];
        else if (other->rebound)
            return error_set(err, "'%s' is already the key for '%s'", key_name(other->keys[i]).text,
                             other->action);
    }
    other->count = kept;
    name_binding(other);
    return 0;
}

static int unknown_action(const struct keymap *map, const char *action, struct error *err)
{
    AUTO_FREE const char **names = mem_zeroed(map->count + 1, sizeof(*names));
    for (size_t i = 0; i < map->count; i++)
        names[i] = map->bindings[i].action;
    return error_set(err, "unknown action '%s'; did you mean '%s'?", action,
                     str_nearest(action, names, map->count));
}

int keymap_rebind(struct keymap *map, const char *action, const char *keys, struct error *err)
{
    struct binding *binding = find(map, action);
    if (!binding)
        return unknown_action(map, action, err);
    if (set_keys(binding, keys, err) < 0)
        return -1;
    binding->rebound = true;
    for (size_t i = 0; i < map->count; i++) {
        struct binding *other = &map->bindings[i];
        bool meet = other->place == binding->place || other->place == KEYS_EVERYWHERE ||
                    binding->place == KEYS_EVERYWHERE;
        if (other != binding && meet && take_keys_from(other, binding, err) < 0)
            return -1;
    }
    return 0;
}

void keymap_release(struct keymap *map)
{
    free(map->bindings);
    *map = (struct keymap){0};
}
