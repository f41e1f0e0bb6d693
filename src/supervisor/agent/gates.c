/* Chooses the session's gates: those that were named, and the agent's own. */
#include "open_gates.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
static int add_credential_file(struct session *session, const struct gate_spec *spec, struct error *err)
{
    const struct profile *profile = agent_profile(session);
    bool is_login = str_starts_with(gate_spec_source(spec) ?: "", "login:");
    AUTO_DOC struct doc *values = is_login ? login_public_part(profile, err) : doc_object();
    AUTO_FREE char *placeholder = gate_placeholder(session->record.id, spec->name, spec->prefix);
    if (!values)
        return -1;
    doc_set_string(values, "placeholder", placeholder);
    AUTO_FREE char *text = template_load(profile, is_login ? "login.json" : "key.json", values, err);
    if (!text)
        return is_login || err->code != ENOENT ? -1 : 0;
    AUTO_FREE char *target = session->far_home ? path_join(session->far_home, profile->login.file)
                                               : agent_inside(profile->login.file);
    container_file(session, target, bytes_of(text));
    return 0;
}

/* A service's gate that the user has also named is opened in full, with the named ones. */
static int open_provider_gates(struct session *session, const struct setup *setup,
                               const struct strings *named, struct error *err)
{
    const struct gate_spec *credential = NULL;
    for (const struct gate_spec *spec = setup->gates; spec != setup->gates + setup->gate_count; spec++) {
        int result = !spec->hosts.count                   ? open_named_gate(session, spec->name, err)
                     : !spec->service                     ? gate_open(session, spec, NULL, NULL, err)
                     : strings_contain(named, spec->name) ? 0
                                                          : gate_open_service(session, spec, err);
        if (result < 0)
            return spec->hosts.count ? error_wrap(err, "gate %s", spec->name) : -1;
        const char *source = spec->service ? NULL : gate_spec_source(spec);
        if (source && (setup->uses_login ? str_starts_with(source, "login:") : !credential))
            credential = spec;
    }
    return credential && setup->profile->login.file ? add_credential_file(session, credential, err) : 0;
}

static void keep_secrets_out_of_variables(struct session *session)
{
    AUTO(stand_ins_release) struct stand_ins stand_ins = {0};
    AUTO_STRINGS struct strings final = {0};
    struct strings *variables = &container_plan(session)->variables;
    gates_add_stand_ins(session, &stand_ins);
    strings_apply_variables(&final, variables->items, stand_ins.texts.count ? variables->count : 0);
    for (size_t i = 0; i < variables->count && stand_ins.texts.count; i++) {
        char *variable = variables->items[i], *value = strchrnul(variable, '=');
        AUTO_FREE char *safe = stand_ins_apply(&stand_ins, value);
        if (str_equal(safe, value))
            continue;
        if (strings_contain(&final, variable))
            session_tell(session, "%.*s holds a gate's secret, which stays outside", (int)(value - variable),
                         variable);
        variables->items[i] = str_format("%.*s%s", (int)(value - variable), variable, safe);
        free(variable);
    }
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
    return session->on_terminal || (session->hosting && session->hosting->gates.count) ||
           agent_profile(session) || gates_any(session) || config->packages.min_age ||
           config->packages.deny.count || has_request_rules(decider_policy(session->decider)) ||
           decider_denies_some_request(session->decider);
}

static void add_configured(struct session *session, struct strings *names)
{
    const struct strings *configured = &session->config->session.gates;
    const char *machine = session->record.options.machine;
    for (size_t i = 0; i < configured->count; i++) {
        const struct gate_config *own = config_gate(session->config, configured->items[i]);
        if (!machine || (own && !own->secret) || gate_may_be_lent(session, configured->items[i]))
            strings_add(names, configured->items[i]);
        else
            session_tell(session, "it goes without gate %s, which [machine.%s] gates does not list",
                         configured->items[i], machine);
    }
}

int gates_prepare(struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    strings_add_all(&names, session->record.options.gates.items);
    if (!session_is_builder(session) && !session->fork.checks)
        add_configured(session, &names);
    const struct profile *profile = agent_profile(session);
    if (names.count || profile)
        secret_forbid_core_dumps();

    if (profile && open_provider_gates(session, agent_setup(session), &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (open_named_gate(session, names.items[i], err) < 0)
            return -1;
    keep_secrets_out_of_variables(session);
    return session_is_deputy(session) ? 0 : certificates_prepare(session, needs_authority(session), err);
}