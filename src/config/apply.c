/* From facts to the typed fields of struct config. */
#include "layer.h"

#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>

static const struct gate_config *find_gate(const struct config *config, const char *name, bool is_mcp)
{
    for (size_t i = 0; i < config->gate_count; i++)
        if (str_equal(config->gates[i].name, name) && config->gates[i].is_mcp == is_mcp)
            return &config->gates[i];
    return NULL;
}

const struct gate_config *config_gate(const struct config *config, const char *name)
{
    return find_gate(config, name, false);
}

const struct gate_config *config_mcp(const struct config *config, const char *name)
{
    return find_gate(config, name, true);
}

const struct machine_config *config_machine(const struct config *config, const char *name, struct error *err)
{
    for (size_t i = 0; i < config->machine_count; i++)
        if (str_equal(config->machines[i].name, name))
            return &config->machines[i];
    AUTO_FREE char *path = config_path(ORIGIN_USER, NULL);
    error_format_set(err, "there is no [machine.%s] in %s; see `weir help machines`", name, path);
    return NULL;
}

static char *machine_field(struct config *config, const char *name, const struct fact *fact)
{
    const struct machine_config *known = config_machine(config, name, &(struct error){0});
    size_t index = known ? (size_t)(known - config->machines) : config->machine_count;
    if (!known)
        *ARRAY_PUSH(config->machines, config->machine_count) = (struct machine_config){
            .name = str_copy(name), .file = fact->setting.file, .line = fact->setting.line};
    return (char *)&config->machines[index] + fact->key->offset;
}

static char *field_of(struct config *config, const struct fact *fact)
{
    if (!key_has_named_sections(fact->key))
        return (char *)config + fact->key->offset;

    const char *name = strchr(fact->setting.section, '.') + 1;
    if (str_equal(fact->key->section, "machine"))
        return machine_field(config, name, fact);
    bool is_mcp = str_equal(fact->key->section, "mcp");
    const struct gate_config *known = find_gate(config, name, is_mcp);
    size_t index = known ? (size_t)(known - config->gates) : config->gate_count;
    if (!known)
        *ARRAY_PUSH(config->gates, config->gate_count) = (struct gate_config){
            .name = str_copy(name), is_mcp, .file = fact->setting.file, .line = fact->setting.line};
    return (char *)&config->gates[index] + fact->key->offset;
}

/* Resolves "." and ".." by text alone. */
static char *absolute_path(const char *start, const char *path)
{
    AUTO_STRINGS struct strings written = {0}, kept = {0};
    strings_split(&written, start, "/");
    strings_split(&written, path, "/");
    for (size_t i = 0; i < written.count; i++) {
        if (str_equal(written.items[i], "..") && kept.count)
            strings_remove(&kept, kept.count - 1);
        else if (!str_equal(written.items[i], "..") && !str_equal(written.items[i], "."))
            strings_add(&kept, written.items[i]);
    }
    AUTO_FREE char *joined = strings_join(&kept, "/");
    return str_format("/%s", joined);
}

char *fact_path(const struct fact *fact, const char *project, struct error *err)
{
    const char *path = fact->value.text;
    bool from_project = fact->setting.origin == ORIGIN_PROJECT;
    if (path[0] != '/' && path[0] != '~' && !from_project) {
        error_format_set(err, "'%s' is relative to nothing; start it with / or ~/", path);
        return NULL;
    }
    AUTO_FREE char *home = path_home();
    AUTO_FREE char *absolute = absolute_path(path[0] == '/'   ? ""
                                             : path[0] == '~' ? home
                                                              : project,
                                             path + (path[0] == '~'));
    /* A later commit could turn such a path into a link to anywhere, and so widen with no edit to the file.
     */
    const char *below = from_project ? path_below(absolute, project) : NULL;
    if (below && *below) {
        error_format_set(err, "'%s' is inside the project; `copy` carries ignored files in", path);
        return NULL;
    }
    return TAKE(absolute);
}

static int add_path(const struct config *config, const struct fact *fact, struct strings *paths,
                    struct error *err)
{
    AUTO_FREE char *path = fact_path(fact, config->sources->project, err);
    if (!path)
        return -1;
    strings_add_once(paths, path);
    return 0;
}

static void add_pair(struct port_pairs *pairs, uint64_t number)
{
    struct port_pair pair = {(uint16_t)(number >> 16), (uint16_t)number};
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].host == pair.host && pairs->items[i].inside == pair.inside)
            return;
    *ARRAY_PUSH(pairs->items, pairs->count) = pair;
}

static int add_preset(struct config *config, const struct fact *fact, struct error *err)
{
    AUTO(preset_release) struct preset preset = {0};
    if (strings_contain(&config->network.presets, fact->value.text))
        return 0;
    if (preset_load(fact->value.text, &preset, err) < 0)
        return -1;
    strings_add(&config->network.presets, preset.name);
    for (size_t i = 0; i < policy_count(preset.policy); i++) {
        struct rule rule = *policy_rule(preset.policy, i);
        rule.origin = fact->setting.origin;
        rule.file = fact->setting.file;
        rule.line = fact->setting.line;
        policy_add(config->policy, &rule);
    }
    return 0;
}

static void add_resolve(struct config *config, const struct fact *fact)
{
    struct resolve_entry *entry = ARRAY_PUSH(config->resolve, config->resolve_count);
    host_from_wire(fact->setting.key, strlen(fact->setting.key), &entry->name);
    address_parse(fact->value.text, &entry->address);
}

int config_apply(struct config *config, const struct fact *fact, struct error *err)
{
    char *field = field_of(config, fact);
    switch (fact->key->type->storage) {
    case STORE_TEXT:
        str_replace((char **)field, fact->value.text);
        break;
    case STORE_BOOL:
        *(bool *)field = fact->value.number;
        break;
    case STORE_NUMBER:
        *(uint64_t *)field = fact->value.number;
        break;
    case STORE_ENUM:
        *(unsigned *)field = (unsigned)fact->value.number;
        break;
    case STORE_STRINGS:
        strings_add_once((struct strings *)field, fact->value.text);
        break;
    case STORE_PATHS:
        return add_path(config, fact, (struct strings *)field, err);
    case STORE_PAIRS:
        add_pair((struct port_pairs *)field, fact->value.number);
        break;
    case STORE_PRESETS:
        return add_preset(config, fact, err);
    case STORE_RESOLVE:
        add_resolve(config, fact);
        break;
    case STORE_BINDINGS:
        *ARRAY_PUSH(config->keys.items, config->keys.count) = fact->setting;
        break;
    case STORE_HOSTS:
        break;
    }
    return 0;
}

void config_apply_host(struct config *config, const struct fact *const *facts, size_t count, bool grant)
{
    const struct setting *setting = &facts[0]->setting;
    struct rule rule = {.limited = fact_is_request(facts[0]),
                        .origin = setting->origin,
                        .file = setting->file,
                        .line = setting->line};
    if (grant)
        rule.verdict = str_equal(setting->value, "deny") ? VERDICT_DENY : VERDICT_ALLOW;
    for (size_t i = 0; rule.limited && i < count; i++)
        strings_add(&rule.requests, facts[i]->value.text);

    struct error never; /* the key is in canonical spelling */
    pattern_parse(setting->key, VERDICT_DENY, &rule.pattern, &never);
    policy_add(config->policy, &rule);
    rule_clear(&rule);
}

static const char *mcp_problem(const struct gate_config *server)
{
    if (!server->command == !server->url)
        return "needs either 'command' or 'url'";
    if (server->url && (server->hosts.count || server->env))
        return "has a 'url', so it takes neither 'hosts' nor 'env'";
    bool is_local = server->url && (str_starts_with(server->url, "http://localhost:") ||
                                    str_starts_with(server->url, "http://127.0.0.1:"));
    if (server->url &&
        ((!str_starts_with(server->url, "https://") && !is_local) || strpbrk(server->url, "@ \t\"\\")))
        return "needs a plain https:// URL, or one on localhost";
    return server->command && !server->env != !server->secret ? "needs both 'env' and 'secret', or neither"
                                                              : NULL;
}

static const char *machine_problem(const struct machine_config *machine)
{
    if (!machine->ssh == !machine->kubernetes)
        return "needs either 'ssh' or 'kubernetes'";
    if (machine->ssh && (machine->image || machine->template || machine->disk))
        return "has 'ssh', so it takes none of 'image', 'template' and 'disk'";
    return machine->kubernetes && !machine->image ? "also needs 'image', which has weir in it" : NULL;
}

int config_check_sections(const struct config *config, struct error *err)
{
    for (size_t i = 0; i < config->machine_count; i++) {
        const struct machine_config *machine = &config->machines[i];
        if (machine_problem(machine))
            return error_set(err, "%s:%u: [machine.%s] %s", machine->file, machine->line, machine->name,
                             machine_problem(machine));
    }
    for (size_t i = 0; i < config->gate_count; i++) {
        const struct gate_config *gate = &config->gates[i];
        if (gate->is_mcp && mcp_problem(gate))
            return error_set(err, "%s:%u: [mcp.%s] %s", gate->file, gate->line, gate->name,
                             mcp_problem(gate));
        if (gate->is_mcp)
            continue;
        const char *missing = gate->hosts.count == 0       ? "hosts"
                              : gate->env && !gate->secret ? "secret"
                              : gate->secret && !gate->env ? "env"
                                                           : NULL;
        if (missing)
            return error_set(err, "%s:%u: [gate.%s] also needs '%s'", gate->file, gate->line, gate->name,
                             missing);
    }
    return 0;
}

static void release_field(char *field, enum storage storage)
{
    if (storage == STORE_TEXT)
        free(*(char **)field);
    else if (storage == STORE_PAIRS)
        free(((struct port_pairs *)field)->items);
    else if (storage == STORE_STRINGS || storage == STORE_PATHS || storage == STORE_PRESETS)
        strings_release((struct strings *)field);
}

void config_release_values(struct config *config)
{
    for (size_t i = 0; i < config_key_count; i++) {
        const struct key *key = &config_keys[i];
        if (!key_has_named_sections(key))
            release_field((char *)config + key->offset, key->type->storage);
        for (size_t each = 0; str_equal(key->section, "machine") && each < config->machine_count; each++)
            release_field((char *)&config->machines[each] + key->offset, key->type->storage);
        for (size_t gate = 0; gate < config->gate_count; gate++)
            if (str_equal(key->section, config->gates[gate].is_mcp ? "mcp" : "gate"))
                release_field((char *)&config->gates[gate] + key->offset, key->type->storage);
    }
    for (size_t i = 0; i < config->gate_count; i++)
        free(config->gates[i].name);
    free(config->gates);
    for (size_t i = 0; i < config->machine_count; i++)
        free(config->machines[i].name);
    free(config->machines);
    free(config->resolve);
    free(config->keys.items);
}
