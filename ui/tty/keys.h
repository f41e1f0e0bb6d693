/* The names of keys, and which key runs which action. */
#ifndef WEIR_UI_TTY_KEYS_H
#define WEIR_UI_TTY_KEYS_H

#include "input.h"
#include "weir/base.h"

/* Reads "x", "X", "space", "enter", "f5", "ctrl-r", "alt-up", "shift-tab" and the like. */
int key_parse(const char *text, struct key *out, struct error *err);

/* A name that key_parse() reads back. */
struct label key_name(struct key key);

static inline bool key_equal(struct key a, struct key b)
{
    return a.code == b.code && a.mods == b.mods;
}

static inline bool key_is(struct key key, uint32_t code)
{
    return key.code == code && key.mods == 0;
}

static inline bool key_is_ctrl(struct key key, uint32_t code)
{
    return key.code == code && key.mods == MOD_CTRL;
}

enum { BINDING_MAX_KEYS = 4 };

/* Where a key works. Two actions may share a key only when their places never meet, or when a view's own
 * action hides a session's. Views take the numbers from KEYS_VIEW up. */
enum { KEYS_EVERYWHERE, KEYS_SESSION, KEYS_VIEW };

struct binding {
    const char *action;
    int place;
    struct key keys[BINDING_MAX_KEYS];
    size_t count;
    struct label name; /* of the first key; "" when there is none */
    bool rebound;
};

struct keymap {
    struct binding *bindings;
    size_t count;
};

/* `keys` is a list of names, apart by spaces, or "none". `action` must outlive the map. */
int keymap_add(struct keymap *map, const char *action, int place, const char *keys, struct error *err);

/* Replaces an action's keys. Fails for an unknown action or key, and for a key that the user has given to
 * another action too. An action that has the key only by default loses it. */
int keymap_rebind(struct keymap *map, const char *action, const char *keys, struct error *err);

const struct binding *keymap_find(const struct keymap *map, const char *action);
bool keymap_binds(const struct keymap *map, const char *action, struct key key);
void keymap_release(struct keymap *map);

#endif
