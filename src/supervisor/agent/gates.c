/* Chooses the session's gates: those that were named, and the agent's own. */
#include "open_gates.h"

#include <stdlib.h>

#include "../container/container.h"
#include "../network/network.h"

static int open_named_gate(struct session *session, const char *name, struct error *err)
{
    bool is_own = !config_gate(session->config, name);
    if (gate_is_open(session, name))
        return 0;
    if (is_own && (str_equal(name, GATE_GIT) || str_equal(name, GATE_NPM)))
        return (str_equal(name, GATE_GIT) ? gate_open_git : gate_open_npm)(session, err) < 0
                   ? error_wrap(err, "gate %s", name)
                   : 0;
    AUTO_GATE_SPEC struct gate_spec spec = {0};
    if (gate_spec_find(session->config, name, &spec, err) < 0)
        return -1;
    if (spec.service)
        return gate_open_service(session, &spec, err) < 0 ? error_wrap(err, "gate %s", name) : 0;
    if (spec.sources.count && !gate_spec_source(&spec))
        return error_set(err,
                         "gate %s needs its secret, but %s is not there; provide it, or go without the gate",
                         name, spec.sources.items[0]);
    return gate_open(session, &spec, NULL, NULL, err) < 0 ? error_wrap(err, "gate %s", name) : 0;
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

/* A [gate.NAME-login] of the user's takes the place of the profile's hosts and requests. */
static int open_login_gate(struct session *session, const struct profile *profile, struct error *err)
{
    AUTO_GATE_SPEC struct gate_spec spec = {str_format("%s-login", profile->name)};
    AUTO_DOC struct doc *login = login_public_part(profile, err);
    const struct gate_config *users = config_gate(session->config, spec.name);
    strings_addf(&spec.sources, "login:%s", profile->name);
    strings_copy(&spec.hosts, users ? &users->hosts : &profile->login.gate_hosts);
    strings_copy(&spec.allow, users ? &users->allow : &profile->login.gate_allow);
    if (!users && !spec.allow.count)
        network_model_requests(session, &spec.allow);
    if (!login || (!gate_is_open(session, spec.name) && gate_open(session, &spec, NULL, NULL, err) < 0))
        return -1;
    return add_credential_file(session, "login.json", spec.name, login, err);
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
        if (!str_equal(name, GATE_GIT) && !str_equal(name, GATE_NPM) &&
            gate_spec_find(session->config, name, &spec, err) < 0)
            return error_wrap(err, "%s", profile->file);
        if (spec.sources.count && !gate_spec_source(&spec)) {
            const char *source = spec.sources.items[0];
            hint = hint ?: str_copy(str_after(source, "env:") ?: source);
            continue;
        }
        if (open_named_gate(session, name, err) < 0)
            return -1;
        if (spec.sources.count && !spec.service && !key_gate)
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

/* A CA takes too long to make before every start, but some programs read theirs only as they start. So it is
 * made first wherever TLS is likely to be opened, and wherever a person is waiting and not a script. */
static bool needs_authority(struct session *session)
{
    const struct settings *waiting = &session->config->untrusted;
    for (size_t i = 0; i < waiting->count; i++)
        if (str_equal(waiting->items[i].section, "hosts") && !str_equal(waiting->items[i].value, "allow"))
            return true;
    const struct config *config = session->config;
    return session->on_terminal || agent_profile(session) || gates_any(session) || config->packages.min_age ||
           config->packages.deny.count || has_request_rules(decider_policy(session->decider)) ||
           decider_denies_some_request(session->decider);
}

int gates_prepare(struct session *session, struct error *err)
{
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