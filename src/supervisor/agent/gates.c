/* Chooses the session's gates, gives them to the gateway, and puts their placeholders inside. */
#include "agent.h"

#include <stdlib.h>

#include "../container/container.h"
#include "../network/network.h"
#include "secret_source.h"

struct gates {
    struct strings names;
    struct secret_source **sources;
    size_t source_count;
};

static struct secret_source *secret_source_of(struct session *session, const char *gate)
{
    for (size_t i = 0; i < session->gates->source_count; i++)
        if (str_equal(secret_source_gate(session->gates->sources[i]), gate))
            return session->gates->sources[i];
    return NULL;
}

static bool secret_ready(struct session *session, const char *gate)
{
    struct secret_source *source = secret_source_of(session, gate);
    return !source || secret_source_ready(source);
}

static void secret_rejected(struct session *session, const char *gate)
{
    struct secret_source *source = secret_source_of(session, gate);
    if (source)
        secret_source_rejected(source);
}

/* Completes `gate` and opens it. `source` is NULL for a gate with no secret. */
static int open_gate(struct session *session, struct network_gate gate, const char *source, uint64_t refresh,
                     struct error *err)
{
    AUTO_FREE char *placeholder = source ? gate_placeholder(session->record.id, gate.name) : NULL;
    gate.placeholder = placeholder;
    gate.secret_ready = secret_ready;
    gate.secret_rejected = secret_rejected;

    if (session_log(session, MESSAGE(event_gate, gate.name, *gate.hosts)) < 0)
        return error_set(err, "the audit log cannot be written");
    if (network_add_gate(session, &gate, err) < 0)
        return -1;

    struct gates *gates = session->gates;
    strings_add(&gates->names, gate.name);
    if (source)
        *ARRAY_PUSH(gates->sources, gates->source_count) =
            secret_source_new(session, gate.name, source, refresh);
    return 0;
}

static int open_spec(struct session *session, const struct gate_spec *spec, struct error *err)
{
    const char *source = gate_spec_source(spec);
    const struct network_gate gate = {.name = spec->name,
                                      .hosts = &spec->hosts,
                                      .allow = &spec->allow,
                                      .header = spec->header,
                                      .other_credentials = spec->other_credentials};
    if (open_gate(session, gate, source, spec->refresh, err) < 0)
        return -1;
    AUTO_FREE char *placeholder = gate_placeholder(session->record.id, spec->name);
    for (size_t i = 0; i < spec->variables.count; i++)
        container_setenv(session, spec->variables.items[i], placeholder);

    if (spec->base_url)
        container_setenv(session, spec->base_url, getenv(spec->base_url));

    /* A variable is read here and now: that costs nothing, and a bad one stops the start. */
    if (source && str_starts_with(source, "env:")) {
        AUTO_SECRET struct secret secret = {0};
        if (secret_read(source, NULL, NULL, &secret, err) < 0)
            return error_wrap(err, "reading the secret %s", source);
        secret_source_set(secret_source_of(session, spec->name), secret.value);
    }
    return 0;
}

static void configure_git(struct session *session, const struct strings *pairs)
{
    AUTO_FREE char *count = str_format("%zu", pairs->count / 2);
    container_setenv(session, "GIT_CONFIG_COUNT", count);
    for (size_t i = 0; i < pairs->count; i++) {
        AUTO_FREE char *name = str_format("GIT_CONFIG_%s_%zu", i % 2 ? "VALUE" : "KEY", i / 2);
        container_setenv(session, name, pairs->items[i]);
    }
}

static void give_git_credential(struct session *session, const struct remote *remote, const char *user)
{
    AUTO_STRINGS struct strings pairs = {0};
    if (remote->over_ssh) {
        strings_addf(&pairs, "url.%s.insteadOf", remote->url);
        strings_add(&pairs, remote->written);
    }
    if (user) {
        AUTO_FREE char *placeholder = gate_placeholder(session->record.id, GATE_GIT);
        strings_addf(&pairs, "credential.%s.username", remote->url);
        strings_add(&pairs, user);
        strings_addf(&pairs, "credential.%s.helper", remote->url);
        strings_addf(&pairs, "!echo password=%s; :", placeholder);
    }
    configure_git(session, &pairs);
}

static char *own_ref(const struct session *session)
{
    return str_format("refs/heads/weir/%s", session->record.name);
}

/* The credential is read at the start, because git inside must know its user name. */
static int open_git_gate(struct session *session, struct error *err)
{
    const char *root = session->record.project.root;
    AUTO_REMOTE struct remote remote = {0};
    if (remote_of_project(root, &remote, err) < 0)
        return -1;
    AUTO(secret_wipe) char *source = str_format("git:%s", remote.over_ssh ? remote.url : remote.written);
    AUTO_SECRET struct secret secret = {0};
    if (secret_await(session, source, &secret, err) < 0)
        session_tell(session, "the git gate has no credential for %s: %s", remote.url, err->message);

    char host[PATTERN_TEXT_SIZE];
    AUTO_STRINGS struct strings hosts = {0};
    strings_add(&hosts, target_format(&remote.target, host));
    AUTO_FREE char *ref = own_ref(session);
    const struct network_gate gate = {
        .name = GATE_GIT, .hosts = &hosts, .git_path = remote.path, .git_ref = ref};
    if (open_gate(session, gate, secret.value ? source : NULL, 0, err) < 0)
        return -1;
    if (secret.value)
        secret_source_set(secret_source_of(session, GATE_GIT), secret.value);
    give_git_credential(session, &remote, secret.value ? secret.user ?: "" : NULL);
    return 0;
}

static int open_named_gate(struct session *session, const char *name, struct error *err)
{
    if (strings_contain(&session->gates->names, name))
        return 0;
    if (str_equal(name, GATE_GIT) && !config_gate(session->config, name))
        return open_git_gate(session, err) < 0 ? error_wrap(err, "gate git") : 0;

    AUTO_GATE_SPEC struct gate_spec spec = {0};
    if (gate_spec_find(session->config, name, &spec, err) < 0)
        return -1;
    if (spec.sources.count && !gate_spec_source(&spec))
        return error_set(err,
                         "gate %s needs its secret, but %s is not there; provide it, or go without the gate",
                         name, spec.sources.items[0]);
    return open_spec(session, &spec, err) < 0 ? error_wrap(err, "gate %s", name) : 0;
}

/* Writes the agent's credential file from a template, with the gate's placeholder in it. */
static int add_credential_file(struct session *session, const char *template, const char *gate,
                               struct doc *values, struct error *err)
{
    const struct profile *profile = agent_profile(session);
    AUTO_FREE char *placeholder = gate_placeholder(session->record.id, gate);
    doc_set_string(values, "placeholder", placeholder);
    AUTO_FREE char *text = template_load(profile, template, values, err);
    if (!text)
        return -1;
    AUTO_FREE char *target = agent_inside(profile->login.file);
    container_file(session, target, bytes_of(text));
    return 0;
}

static int open_login_gate(struct session *session, const struct profile *profile, struct error *err)
{
    AUTO_FREE char *name = str_format("%s-login", profile->name),
                   *source = str_format("login:%s", profile->name);
    AUTO_DOC struct doc *login = login_public_part(profile, err);
    AUTO_STRINGS struct strings everything = {0};
    strings_add(&everything, "* /**");
    const struct network_gate gate = {
        .name = name, .hosts = &profile->login.gate_hosts, .allow = &everything};
    if (!login || open_gate(session, gate, source, 0, err) < 0)
        return -1;
    return add_credential_file(session, "login.json", name, login, err);
}

/* A key outranks a login whose tokens weir holds, as it does for the agents themselves. */
static int provide_credential(struct session *session, const char *key_gate, const char *hint,
                              struct error *err)
{
    const struct profile *profile = agent_profile(session);
    AUTO_FREE char *login = login_path(profile->name), *key_template = path_join(profile->folder, "key.json");
    bool logged_in = profile->login.file && path_exists(AT_FDCWD, login);
    if (key_gate && profile->login.file && path_exists(AT_FDCWD, key_template)) {
        AUTO_DOC struct doc *values = doc_object();
        return add_credential_file(session, "key.json", key_gate, values, err);
    }
    if (logged_in && !profile->login.access) {
        AUTO_FREE char *target = agent_inside(profile->login.file);
        container_mount(session, SANDBOX_WRITABLE, login, target);
        return 0;
    }
    if (!key_gate && logged_in)
        return open_login_gate(session, profile, err);
    if (!key_gate && hint && profile->login.command.count)
        session_tell(session, "%s has no credential here: run `weir login %s`, or set %s", profile->name,
                     profile->name, hint);
    else if (!key_gate && hint)
        session_tell(session, "%s has no credential here: set %s", profile->name, hint);
    return 0;
}

static int open_profile_gates(struct session *session, const struct profile *profile, struct error *err)
{
    const char *key_gate = NULL;
    AUTO_FREE char *hint = NULL;
    for (size_t i = 0; i < profile->gates.count; i++) {
        const char *name = profile->gates.items[i];
        AUTO_GATE_SPEC struct gate_spec spec = {0};
        if (!str_equal(name, GATE_GIT) && gate_spec_find(session->config, name, &spec, err) < 0)
            return error_wrap(err, "%s", profile->file);
        if (spec.sources.count && !gate_spec_source(&spec)) {
            const char *source = spec.sources.items[0];
            hint = hint ?: str_copy(str_after(source, "env:") ?: source);
            continue;
        }
        if (open_named_gate(session, name, err) < 0)
            return -1;
        if (spec.sources.count && !key_gate)
            key_gate = name;
    }
    return provide_credential(session, key_gate, hint, err);
}

static bool has_request_rules(const struct policy *policy)
{
    for (size_t i = 0; i < policy_count(policy); i++)
        if (policy_rule(policy, i)->limited)
            return true;
    return false;
}

/* A CA takes too long to make for every start, and running programs cannot be given one. So it is also made
 * where a first request rule is likely to come: for an agent, and where one waits for `weir trust`. */
static bool needs_authority(struct session *session)
{
    const struct settings *waiting = &session->config->untrusted;
    for (size_t i = 0; i < waiting->count; i++)
        if (str_equal(waiting->items[i].section, "hosts") && !str_equal(waiting->items[i].value, "allow"))
            return true;
    return agent_profile(session) || session->gates->names.count ||
           has_request_rules(decider_policy(session->decider)) ||
           decider_denies_some_request(session->decider);
}

int gates_prepare(struct session *session, struct error *err)
{
    session->gates = NEW(struct gates);
    AUTO_STRINGS struct strings names = {0};
    strings_add_all(&names, session->record.options.gates.items);
    if (!session_is_builder(session))
        strings_add_all(&names, session->config->session.gates.items);
    const struct profile *profile = agent_profile(session);
    if (names.count || profile)
        secret_forbid_core_dumps();

    for (size_t i = 0; i < names.count; i++)
        if (open_named_gate(session, names.items[i], err) < 0)
            return -1;
    if (profile && open_profile_gates(session, profile, err) < 0)
        return -1;
    return certificates_prepare(session, needs_authority(session), err);
}

void gates_describe(const struct session *session, struct live_status *status)
{
    if (session->gates)
        strings_copy(&status->gates, &session->gates->names);
}

void gates_hear(struct session *session, const struct message *event)
{
    if (event->kind != &event_rename || !session->gates)
        return;
    AUTO_FREE char *ref = own_ref(session);
    network_set_gate_ref(session, GATE_GIT, ref);
}

void gates_release(struct session *session)
{
    if (!session->gates)
        return;
    for (size_t i = 0; i < session->gates->source_count; i++)
        secret_source_free(session->gates->sources[i]);
    free(session->gates->sources);
    strings_release(&session->gates->names);
    free(TAKE(session->gates));
}
