#include "keys.h"

#include "weir/config/ini.h"

#include <string.h>

enum { MACHINE_NAME_MAX_BYTES = 40 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): offsetof takes no parentheses around a member */
#define FIELD(group, name, type) #group, #name, &(type), offsetof(struct config, group.name)
#define GATE(name, type) "gate", #name, &(type), offsetof(struct gate_config, name), EFFECT_NONE
#define MCP(name, type) "mcp", #name, &(type), offsetof(struct gate_config, name), EFFECT_NONE
#define MACHINE(name, type) "machine", #name, &(type), offsetof(struct machine_config, name), EFFECT_NONE

const struct key config_keys[] = {
    {FIELD(session, command, type_shell), EFFECT_WIDENS},
    {FIELD(session, agent, type_name), EFFECT_WIDENS},
    {FIELD(session, setup, type_shell), EFFECT_WIDENS},
    {FIELD(session, env, type_variables), EFFECT_WIDENS},
    {FIELD(session, gates, type_names), EFFECT_WIDENS},
    {FIELD(session, mcp, type_names), EFFECT_WIDENS},
    {FIELD(session, forbid, type_forbidden), EFFECT_RESTRICTS},
    {FIELD(session, image, type_text), EFFECT_WIDENS},
    {FIELD(session, mode, type_mode), EFFECT_DEPENDS, ORDER_LOWER, "sandboxed"},
    {FIELD(session, runtime, type_runtime), EFFECT_DEPENDS, ORDER_HIGHER, "bubblewrap"},
    {FIELD(session, nested_namespaces, type_bool), EFFECT_NONE, ORDER_LOWER, "no"},
    {FIELD(session, sudo, type_bool), EFFECT_WIDENS, ORDER_NONE, "no"},
    {FIELD(session, docker, type_bool), EFFECT_WIDENS, ORDER_NONE, "no"},
    {FIELD(session, hooks, type_bool), EFFECT_WIDENS, ORDER_NONE, "no"},
    {FIELD(session, packages, type_packages), EFFECT_WIDENS},
    {FIELD(session, devices, type_devices), EFFECT_NONE},

    {FIELD(microvm, memory, type_size), EFFECT_NONE, ORDER_LOWER_BUT_ZERO},
    {FIELD(microvm, cpus, type_count), EFFECT_NONE, ORDER_LOWER_BUT_ZERO},
    {FIELD(microvm, disk, type_size), EFFECT_NONE, ORDER_LOWER_BUT_ZERO},
    {FIELD(microvm, kernel, type_file), EFFECT_NONE},
    {FIELD(microvm, accelerator, type_accelerator), EFFECT_NONE, ORDER_LOWER, "kvm"},

    {FIELD(network, ask, type_hold), EFFECT_WIDENS, ORDER_NONE, "60"},
    {FIELD(network, open, type_bool), EFFECT_DEPENDS, ORDER_LOWER, "yes"},
    {FIELD(network, presets, type_presets), EFFECT_WIDENS},
    {FIELD(network, host_ports, type_ports), EFFECT_WIDENS},
    {FIELD(network, publish, type_pairs), EFFECT_WIDENS},
    {"hosts", NULL, &type_host, 0, EFFECT_WIDENS}, /* but a deny restricts */
    {"resolve", NULL, &type_addresses, 0, EFFECT_WIDENS},

    {FIELD(files, read, type_paths), EFFECT_WIDENS},
    {FIELD(files, copy, type_globs), EFFECT_WIDENS},
    {FIELD(files, worktreeinclude, type_globs), EFFECT_WIDENS},
    {FIELD(files, caches, type_caches), EFFECT_WIDENS},
    {FIELD(files, with, type_paths), EFFECT_WIDENS},
    {FIELD(files, hide, type_globs), EFFECT_RESTRICTS},

    {FIELD(land, check, type_shell), EFFECT_WIDENS},

    {FIELD(limits, memory, type_size), EFFECT_DEPENDS, ORDER_LOWER_BUT_ZERO, "off"},
    {FIELD(limits, processes, type_count), EFFECT_DEPENDS, ORDER_LOWER_BUT_ZERO, "off"},
    {FIELD(limits, time, type_duration), EFFECT_DEPENDS, ORDER_LOWER_BUT_ZERO, "off"},

    {FIELD(limits, tokens, type_tokens), EFFECT_DEPENDS, ORDER_LOWER_BUT_ZERO, "off"},
    {FIELD(packages, min_age, type_age), EFFECT_DEPENDS, ORDER_HIGHER, "off"},
    {FIELD(packages, deny, type_dependencies), EFFECT_RESTRICTS},

    {FIELD(limits, checkpoints, type_size), EFFECT_NONE, ORDER_LOWER_BUT_ZERO, "1G"},
    {FIELD(tripwires, action, type_action), EFFECT_DEPENDS, ORDER_HIGHER, "alert"},
    {FIELD(tripwires, upload, type_size), EFFECT_DEPENDS, ORDER_LOWER_BUT_ZERO, "1G"},
    {FIELD(tripwires, refused, type_count), EFFECT_DEPENDS, ORDER_LOWER_BUT_ZERO, "30"},
    {FIELD(tripwires, deleted, type_percent), EFFECT_DEPENDS, ORDER_LOWER_BUT_ZERO, "50"},
    {FIELD(tripwires, tor, type_bool), EFFECT_DEPENDS, ORDER_HIGHER, "yes"},
    {FIELD(tripwires, doh, type_bool), EFFECT_DEPENDS, ORDER_HIGHER, "yes"},
    {FIELD(tripwires, decoy, type_bool), EFFECT_DEPENDS, ORDER_HIGHER, "yes"},

    {FIELD(commands, allow, type_programs), EFFECT_WIDENS},

    {GATE(hosts, type_patterns)},
    {GATE(allow, type_requests)},
    {GATE(env, type_variable)},
    {GATE(secret, type_secret)},
    {GATE(header, type_header)},
    {GATE(prefix, type_name)},
    {GATE(refresh, type_duration)},
    {GATE(other_credentials, type_bool)},

    {MCP(command, type_shell)},
    {MCP(url, type_text)},
    {MCP(hosts, type_patterns)},
    {MCP(allow, type_texts)},
    {MCP(env, type_variable)},
    {MCP(secret, type_secret)},
    {MCP(header, type_header)},

    {MACHINE(ssh, type_text)},
    {MACHINE(weir, type_text)},
    {MACHINE(gates, type_names)},
    {MACHINE(kubernetes, type_cluster)},
    {MACHINE(image, type_text)},
    {MACHINE(template, type_file)},
    {MACHINE(disk, type_size)},

    {FIELD(ui, theme, type_name), EFFECT_NONE, ORDER_NONE, "dark"},
    {FIELD(ui, mouse, type_bool), EFFECT_NONE, ORDER_NONE, "yes"},
    {FIELD(editor, trusted, type_bool), EFFECT_NONE, ORDER_NONE, "no"},
    {FIELD(editor, answers, type_bool), EFFECT_NONE, ORDER_NONE, "no"},
    {"keys", NULL, &type_binding, 0, EFFECT_NONE},
    {FIELD(attention, bell, type_bool), EFFECT_NONE, ORDER_NONE, "yes"},
    {FIELD(attention, title, type_bool), EFFECT_NONE, ORDER_NONE, "yes"},
    {FIELD(attention, desktop, type_bool), EFFECT_NONE, ORDER_NONE, "yes"},

    {FIELD(audit, syslog, type_bool), EFFECT_NONE, ORDER_HIGHER, "no"},
    {FIELD(audit, max_size, type_size), EFFECT_NONE, ORDER_LOWER_BUT_ZERO, "256M"},
};

const size_t config_key_count = ARRAY_LENGTH(config_keys);

bool key_has_named_sections(const struct key *key)
{
    return str_equal(key->section, "gate") || str_equal(key->section, "mcp") ||
           str_equal(key->section, "machine");
}

static bool is_in(const struct key *key, const char *section)
{
    const char *rest = str_after(section, key->section);
    return rest && *rest == (key_has_named_sections(key) ? '.' : '\0');
}

int key_check_section(const char *section, struct error *err)
{
    const char *gate = str_after(section, "gate.") ?: str_after(section, "mcp.");
    if (gate && (!*gate || gate[strspn(gate, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]))
        return error_set(err,
                         "a gate's name is made of letters, digits, '-', '_' and '.', as in [gate.forge]");
    const char *machine = str_after(section, "machine.");
    if (machine && (!strspn(machine, ALPHANUMERIC) || machine[strspn(machine, ALPHANUMERIC "-_.")] ||
                    strlen(machine) > MACHINE_NAME_MAX_BYTES))
        return error_set(
            err, "a machine's name is up to %d letters, digits, '-', '_' and '.', as in [machine.big]",
            MACHINE_NAME_MAX_BYTES);

    const char *names[ARRAY_LENGTH(config_keys) + 1] = {0};
    for (size_t i = 0; i < config_key_count; i++) {
        if (is_in(&config_keys[i], section))
            return 0;
        if (str_equal(config_keys[i].section, section))
            return error_set(err, "this section needs a name, as in [%s.NAME]", section);
        names[i] = str_equal(config_keys[i].section, "gate")      ? "gate.NAME"
                   : str_equal(config_keys[i].section, "mcp")     ? "mcp.NAME"
                   : str_equal(config_keys[i].section, "machine") ? "machine.NAME"
                                                                  : config_keys[i].section;
    }
    return ini_unknown("section", section, names, err);
}

static int unknown_key(const char *section, const char *name, struct error *err)
{
    const char *names[ARRAY_LENGTH(config_keys) + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < config_key_count; i++) {
        const struct key *key = &config_keys[i];
        if (str_equal(key->name, name) && !key_has_named_sections(key))
            return error_set(err, "unknown key '%s' in [%s]; it belongs in [%s]", name, section,
                             key->section);
        if (is_in(key, section))
            names[count++] = key->name;
    }
    if (strchr(name, '.'))
        return error_set(err, "unknown key '%s' in [%s]; a host belongs in [hosts]", name, section);
    return ini_unknown("key", name, names, err);
}

const struct key *key_find(const char *section, const char *name, struct error *err)
{
    for (size_t i = 0; i < config_key_count; i++)
        if (is_in(&config_keys[i], section) && (!config_keys[i].name || str_equal(config_keys[i].name, name)))
            return &config_keys[i];
    unknown_key(section, name, err);
    return NULL;
}

bool key_is(const struct key *key, const char *section, const char *name)
{
    return str_equal(key->section, section) && str_equal(key->name, name);
}

bool key_is_list(const struct key *key)
{
    return key->type->storage >= STORE_STRINGS;
}

bool key_is_stricter(const struct key *key, uint64_t value, uint64_t than)
{
    if (key->order == ORDER_LOWER_BUT_ZERO)
        return value != 0 && (than == 0 || value < than);
    return key->order == ORDER_HIGHER ? value > than : key->order == ORDER_LOWER && value < than;
}

char *config_check_item(const char *section, const char *name, const char *text, struct error *err)
{
    const struct key *key = key_find(section, name, err);
    struct value value = {0};
    return key && key->type->parse(text, &value, err) == 0 ? value.text : NULL;
}
