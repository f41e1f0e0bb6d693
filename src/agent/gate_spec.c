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
    out->prefix = str_copy(gate->prefix);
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
    STRINGS_ADD(out, GATE_GIT, GATE_NPM);
    for (size_t i = 0; i < own.section_count; i++)
        if (!strchr(own.sections[i].name, '.'))
            strings_add_once(out, own.sections[i].name);
    for (size_t i = 0; config && i < config->gate_count; i++)
        if (!config->gates[i].is_mcp)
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

void gate_spec_add_model_requests(struct gate_spec *spec)
{
    AUTO_FREE char *path = data_path("config/services/bodies.ini");
    AUTO_INI struct ini ini = {0};
    ini_load(path, &ini, &(struct error){0});
    ini_split(ini_get(&ini, "bodies", "model"), &spec->allow);
    ini_split(ini_get(&ini, "sockets", "model"), &spec->allow);
}

static bool is_this_machine(const struct host *host)
{
    return str_equal(host->text, "localhost") || str_equal(host->text, "127.0.0.1") ||
           str_equal(host->text, "::1") || str_equal(host->text, "0.0.0.0");
}

int gate_spec_move(struct gate_spec *spec, const char *url, const char *what, struct error *err)
{
    struct target target;
    AUTO_FREE char *path = NULL;
    if (strchr(url, '?') || !url_split(url, &target, &path))
        return error_set(err,
                         "%s is not a plain http:// or https:// URL, with no login or query in it, so no "
                         "gate can guard its key; change it, or use --agent none",
                         what);
    spec->plain = str_starts_with(url, "http://");
    spec->host_port = is_this_machine(&target.host) ? target.port : 0;
    if (spec->host_port)
        target.host = (struct host){"localhost"};
    char host[PATTERN_TEXT_SIZE];
    if (strings_contain(&spec->hosts, target_format(&target, host)))
        return 0;
    strings_release(&spec->hosts);
    strings_add(&spec->hosts, host);
    if (!spec->host_port && strings_contain(&spec->allow, "* /**"))
        return 0;
    /* A local server can also be told to download and upload models. */
    strings_release(&spec->allow);
    gate_spec_add_model_requests(spec);
    STRINGS_ADD(&spec->allow, spec->host_port ? "GET /**" : "GET /**/models/**", "HEAD /**");
    if (spec->host_port)
        STRINGS_ADD(&spec->allow, "POST /api/chat", "POST /api/generate", "POST /api/show",
                    "POST /**/embeddings");
    return 0;
}

/* A key that comes with a base URL is for that server, and must not be sent to the usual one. */
static int follow_base_url(const char *variable, struct gate_spec *out, struct error *err)
{
    const char *url = variable ? getenv(variable) : NULL;
    if (!url || !url[0])
        return 0;
    strings_set_variable(&out->settings, variable, url);
    return gate_spec_move(out, url, variable, err);
}

const char *gate_spec_source(const struct gate_spec *spec)
{
    for (size_t i = 0; i < spec->sources.count; i++)
        if (secret_exists(spec->sources.items[i]))
            return spec->sources.items[i];
    return NULL;
}

/* A section of gates.ini, as it reads for one site. */
struct reading {
    struct ini ini;
    const char *name;
    bool elsewhere;
    struct doc *values;
};

static void reading_release(struct reading *reading)
{
    ini_clear(&reading->ini);
    doc_free(reading->values);
}

static void read_list(const struct reading *reading, const char *key, struct strings *out)
{
    AUTO_FREE char *other = str_format("%s.elsewhere", reading->name);
    const char *text = (reading->elsewhere ? ini_get(&reading->ini, other, key) : NULL)
                           ?: ini_get(&reading->ini, reading->name, key);
    AUTO_FREE char *expanded = template_expand(text ?: "", reading->values, TEMPLATE_PLAIN);
    ini_split(expanded, out);
}

static void read_section(const struct reading *reading, const char *secret_key, struct gate_spec *out)
{
    read_list(reading, "hosts", &out->hosts);
    read_list(reading, "allow", &out->allow);
    read_list(reading, "env", &out->variables);
    read_list(reading, secret_key, &out->sources);
    read_list(reading, "set", &out->settings);
    out->header = str_copy(ini_get(&reading->ini, reading->name, "header"));
    out->service = str_copy(ini_get(&reading->ini, reading->name, "service"));
    out->remedy = str_copy(ini_get(&reading->ini, reading->name, "remedy"));
    out->prefix = str_copy(ini_get(&reading->ini, reading->name, "prefix"));
    out->form = str_equal(out->service, "aws") ? SECRET_SIGNS_AWS : SECRET_AS_IT_IS;
}

static int read_own_gate(const struct config *config, const char *name, struct gate_spec *out,
                         struct error *err)
{
    AUTO(reading_release) struct reading reading = {.name = name};
    if (load_own_gates(&reading.ini, err) < 0)
        return -1;
    if (strchr(name, '.') || !ini_get(&reading.ini, name, "hosts"))
        return no_such_gate(config, name, err);
    read_section(&reading, "secret", out);
    return gate_spec_source(out) ? follow_base_url(ini_get(&reading.ini, name, "base_url"), out, err) : 0;
}

static void add_repository(struct reading *reading, const struct remote *remote, struct gate_spec *out)
{
    AUTO_STRINGS struct strings parts = {0};
    out->repository =
        str_copy_n(remote->path + 1,
                   strlen(remote->path + 1) - (str_ends_with(remote->path, ".git") ? strlen(".git") : 0));
    strings_split(&parts, out->repository, "/");
    AUTO_FREE char *id = strings_join(&parts, "%2F");
    doc_set_string(reading->values, "repository", out->repository);
    doc_set_string(reading->values, "id", id);
    if (parts.count > 1)
        read_list(reading, "own", &out->allow);
}

int gate_spec_of_forge(const char *name, const struct remote *remote, bool on_remotes_host,
                       struct gate_spec *out, struct error *err)
{
    AUTO(reading_release) struct reading reading = {.name = name, .values = doc_object()};
    if (load_own_gates(&reading.ini, err) < 0)
        return -1;
    const char *usual = ini_get(&reading.ini, name, "site"),
               *variable = ini_get(&reading.ini, name, "site_variable") ?: "";
    const char *value = getenv(variable), *given = value && *value ? value : NULL;
    const char *remotes = remote ? remote->target.host.text : NULL;
    if (on_remotes_host && (given || !remotes || str_equal(remotes, usual)))
        return 0;
    const char *named = given ? str_after(given, "https://") ?: given : on_remotes_host ? remotes : usual;
    struct host site;
    if (!named || !host_from_wire(named, strcspn(named, "/"), &site))
        return error_set(err, "%s is not a plain host name", variable);

    *out = (struct gate_spec){.name = str_copy(name)};
    reading.elsewhere = !str_equal(site.text, usual);
    doc_set_string(reading.values, "site", site.text);
    read_section(&reading, on_remotes_host ? "stored" : "secret", out);
    if (reading.elsewhere)
        strings_set_variable(&out->settings, variable, site.text);
    if (remote && str_equal(remotes, site.text))
        add_repository(&reading, remote, out);
    return 1;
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
    free(spec->service);
    free(spec->repository);
    free(spec->remedy);
    free(spec->prefix);
    strings_release(&spec->settings);
    strings_release(&spec->hosts);
    strings_release(&spec->allow);
    strings_release(&spec->variables);
    strings_release(&spec->sources);
    *spec = (struct gate_spec){0};
}

void gate_secrets_at_hand(const struct config *config, const struct strings *names, struct strings *out)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO_GATE_SPEC struct gate_spec spec = {0};
        const struct gate_config *server = config_mcp(config, names->items[i]);
        gate_spec_find(config, names->items[i], &spec, &(struct error){0});
        char *secrets[] = {secret_at_hand(gate_spec_source(&spec)),
                           server ? secret_at_hand(server->secret) : NULL};
        for (size_t each = 0; each < ARRAY_LENGTH(secrets); each++)
            if (secrets[each])
                strings_take(out, secrets[each]);
    }
}

/* Claude Code asks before using a key whose last 20 characters are new to it. Its profile lists these. */
char *gate_placeholder(const char *session_id, const char *gate, const char *prefix)
{
    return str_format("%sweir-%s-%s-placeholder-not-a-secret", prefix ?: "", session_id, gate);
}
