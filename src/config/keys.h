/* The table of configuration keys, and the types of their values. */
#ifndef WEIR_CONFIG_KEYS_H
#define WEIR_CONFIG_KEYS_H

#include "weir/config.h"

/* A checked value, or one item of a list. Equal values have equal text. */
struct value {
    char *text;
    uint64_t number;
};

/* The C type of the field that takes it. */
enum storage {
    STORE_TEXT,
    STORE_BOOL,
    STORE_NUMBER,
    STORE_ENUM,
    STORE_STRINGS, /* from here on, values add up instead of replacing each other */
    STORE_PATHS,
    STORE_PAIRS,
    STORE_PRESETS,
    STORE_HOSTS,
    STORE_RESOLVE,
    STORE_BINDINGS,
};

struct value_type {
    int (*parse)(const char *text, struct value *out, struct error *err);
    enum storage storage;
};

extern const struct value_type type_text, type_shell, type_bool, type_hold, type_duration, type_age,
    type_size, type_count, type_percent, type_mode, type_runtime, type_action, type_name, type_names,
    type_variable, type_variables, type_secret, type_header, type_presets, type_ports, type_pairs, type_paths,
    type_globs, type_programs, type_patterns, type_requests, type_host, type_addresses, type_binding,
    type_forbidden, type_packages, type_devices, type_caches, type_dependencies, type_tokens, type_texts,
    type_accelerator, type_file, type_cluster;

/* What a key means in a repository's file. */
enum effect {
    EFFECT_WIDENS,    /* counts once trusted */
    EFFECT_RESTRICTS, /* counts at once */
    EFFECT_DEPENDS,   /* counts at once where its value is the stricter one */
    EFFECT_NONE,      /* never counts */
};

/* Which of two values is stricter. The administrator's file can set only keys that have an order. */
enum order { ORDER_NONE, ORDER_LOWER, ORDER_LOWER_BUT_ZERO, ORDER_HIGHER };

struct key {
    const char *section; /* "gate" stands for every [gate.NAME], and "mcp" and "machine" likewise */
    const char *name;    /* NULL where the user makes up the keys, as in [hosts] */
    const struct value_type *type;
    size_t offset; /* in struct config, struct gate_config or struct machine_config */
    enum effect effect;
    enum order order;
    const char *fallback;
};

extern const struct key config_keys[];
extern const size_t config_key_count;

int key_check_section(const char *section, struct error *err);
const struct key *key_find(const char *section, const char *name, struct error *err);
bool key_is(const struct key *key, const char *section, const char *name);
bool key_has_named_sections(const struct key *key);
bool key_is_list(const struct key *key);
bool key_is_stricter(const struct key *key, uint64_t value, uint64_t than);

#endif
