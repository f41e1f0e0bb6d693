#include "weir/agent.h"

#include <stdlib.h>
#include <string.h>

#include "weir/config/ini.h"
#include "weir/sys.h"

static void copy_users_gate(const struct gate_config *gate, struct gate_spec *out)
{
    strings_add_all(&out->hosts, gate->hosts.items);
    strings_add_all(&out->allow, gate->allow.items);
    if (gate->secret) {
        strings_add(&out->variables, gate->env);
        strings_add(&out->sources, gate->secret);
    }
    out->header = str_copy(gate->header);
    out->refresh = gate->refresh;
    out->other_credentials = gate->other_credentials;
}

static int load_own_gates(struct ini *out, struct error *err)
{
    AUTO_FREE char *path = data_path("config/gates.ini");
    return ini_load(path, out, err);
}

void gate_spec_names(const struct config *config, struct strings *out)
{
    AUTO_INI struct ini own = {0};
    load_own_gates(&own, &(struct error){0});
    strings_add(out, GATE_GIT);
    for (size_t i = 0; i < own.section_count; i++)
        strings_add_once(out, own.sections[i].name);
    for (size_t i = 0; config && i < config->gate_count; i++)
        strings_add_once(out, config->gates[i].name);
}

static int no_such_gate(const struct config *config, const char *name, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    gate_spec_names(config, &names);
    AUTO_FREE char *known = strings_join(&names, ", ");
    AUTO_FREE char *file = config_path(ORIGIN_USER, NULL);
    return error_set(err,
                     "there is no gate named '%s'; did you mean '%s'? There are %s; yours are defined in %s",
                     name, str_nearest(name, (const char *const *)names.items, names.count), known, file);
}

/* A key that comes with a base URL is for that server, and must not be sent to the usual one. */
static int follow_base_url(const char *variable, struct gate_spec *out, struct error *err)
{
    const char *url = variable ? getenv(variable) : NULL;
    if (!url || !url[0])
        return 0;
    const char *rest = str_after(url, "https://") ?: "";
    AUTO_FREE char *authority = str_copy_n(rest, strcspn(rest, "/"));
    struct target target;
    if (strpbrk(url, "@?") || target_parse(authority, &target, err) < 0)
        return error_set(
            err,
            "%s is not a plain https:// URL, so no gate can guard its key; unset it, or use --agent none",
            variable);

    char host[PATTERN_TEXT_SIZE];
    strings_release(&out->hosts);
    strings_add(&out->hosts, target_format(&target, host));
    out->base_url = str_copy(variable);
    return 0;
}

const char *gate_spec_source(const struct gate_spec *spec)
{
    for (size_t i = 0; i < spec->sources.count; i++)
        if (secret_exists(spec->sources.items[i]))
            return spec->sources.items[i];
    return NULL;
}

static int read_own_gate(const struct config *config, const char *name, struct gate_spec *out,
                         struct error *err)
{
    AUTO_INI struct ini ini = {0};
    if (load_own_gates(&ini, err) < 0)
        return -1;
    if (!ini_get(&ini, name, "hosts"))
        return no_such_gate(config, name, err);
    ini_split(ini_get(&ini, name, "hosts"), &out->hosts);
    ini_split(ini_get(&ini, name, "allow") ?: "", &out->allow);
    ini_split(ini_get(&ini, name, "env") ?: "", &out->variables);
    ini_split(ini_get(&ini, name, "secret") ?: "", &out->sources);
    out->header = str_copy(ini_get(&ini, name, "header"));
    return gate_spec_source(out) ? follow_base_url(ini_get(&ini, name, "base_url"), out, err) : 0;
}

int gate_spec_find(const struct config *config, const char *name, struct gate_spec *out, struct error *err)
{
    const struct gate_config *users = config_gate(config, name);
    *out = (struct gate_spec){0};
    if (users)
        copy_users_gate(users, out);
    else if (read_own_gate(config, name, out, err) < 0)
        return -1;
    out->name = str_copy(name);
    return 0;
}

void gate_spec_release(struct gate_spec *spec)
{
    free(spec->name);
    free(spec->header);
    free(spec->base_url);
    strings_release(&spec->hosts);
    strings_release(&spec->allow);
    strings_release(&spec->variables);
    strings_release(&spec->sources);
    *spec = (struct gate_spec){0};
}

/* Claude Code asks before using a key whose last 20 characters are new to it. Its profile lists these. */
char *gate_placeholder(const char *session_id, const char *gate)
{
    return str_format("weir-%s-%s-placeholder-not-a-secret", session_id, gate);
}
