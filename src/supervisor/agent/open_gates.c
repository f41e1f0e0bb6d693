#include "open_gates.h"

#include <stdlib.h>
#include <string.h>

#include "../container/container.h"
#include "../network/network.h"
#include "../services/services.h"
#include "secret_source.h"

struct open_gate {
    char *name, *placeholder;
    struct secret_source *source; /* or NULL */
    char *spelling;               /* of that */
    char *section; /* the user's [gate.NAME] as it was last applied; NULL while there is none */
    bool is_closed;
    struct lent_gate lent; /* a deputy's, without its secret */
};

struct gates {
    struct open_gate *items;
    size_t count;
};

static struct open_gate *open_gate_named(const struct session *session, const char *name)
{
    for (size_t i = 0; session->gates && i < session->gates->count; i++)
        if (str_equal(session->gates->items[i].name, name))
            return &session->gates->items[i];
    return NULL;
}

bool gate_is_open(const struct session *session, const char *name)
{
    return open_gate_named(session, name);
}

bool gates_any(const struct session *session)
{
    return session->gates;
}

void gates_add_stand_ins(const struct session *session, struct stand_ins *out)
{
    AUTO_STRINGS struct strings servers = {0}, secrets = {0};
    for (size_t i = 0; session->gates && i < session->gates->count; i++) {
        AUTO(secret_wipe) char *secret = secret_at_hand(session->gates->items[i].spelling);
        stand_ins_add(out, secret, session->gates->items[i].placeholder);
    }
    services_mcp_names(session, &servers);
    gate_secrets_at_hand(session->config, &servers, &secrets);
    for (size_t i = 0; i < secrets.count; i++)
        stand_ins_add(out, secrets.items[i], "");
}

static bool secret_ready(struct session *session, const char *name)
{
    const struct open_gate *gate = open_gate_named(session, name);
    return !gate || !gate->source || secret_source_ready(gate->source);
}

static void secret_rejected(struct session *session, const char *name)
{
    const struct open_gate *gate = open_gate_named(session, name);
    if (gate && gate->source)
        secret_source_rejected(gate->source);
}

static void set_source(struct session *session, struct open_gate *gate, const char *spelling,
                       uint64_t refresh)
{
    if (str_equal(gate->spelling, spelling))
        return;
    if (gate->source)
        secret_source_free(gate->source);
    gate->source = spelling ? secret_source_new(session, gate->name, spelling, refresh) : NULL;
    secret_wipe(&gate->spelling);
    gate->spelling = str_copy(spelling);
}

static int tell_network(struct session *session, struct open_gate *gate, const struct gate_spec *spec,
                        const char *git_path, struct error *err)
{
    const char *placeholder = gate->source && !gate->is_closed ? gate->placeholder : NULL;
    AUTO_FREE char *ref = git_path ? services_own_ref(session) : NULL;
    if (session_log(session, MESSAGE(event_gate, gate->name, spec->hosts)) < 0 &&
        session->phase == PHASE_STARTING)
        return error_set(err, "the audit log cannot be written");
    if (session_is_deputy(session)) {
        const struct lent_gate lent = {gate->name,          spec->hosts,      spec->allow,
                                       (char *)placeholder, spec->header,     spec->other_credentials,
                                       spec->plain,         spec->form,       spec->service,
                                       spec->repository,    (char *)git_path, spec->host_port};
        RELEASE(lent_gate, &gate->lent);
        COPY(lent_gate, &lent, &gate->lent);
        session->gates_changed = true;
        return 0;
    }
    const struct network_gate given = {
        gate->name, &spec->hosts,  &spec->allow,     placeholder, spec->header,    spec->other_credentials,
        spec->form, spec->service, spec->repository, spec->plain, spec->host_port, git_path,
        ref,        secret_ready,  secret_rejected};
    return network_set_gate(session, &given, err);
}

static char *section_text(const struct gate_config *section)
{
    if (!section)
        return NULL;
    AUTO_FREE char *hosts = strings_join(&section->hosts, ","), *allow = strings_join(&section->allow, ",");
    return str_format("%s\n%s\n%s\n%s\n%d", hosts, allow, section->secret ?: "", section->header ?: "",
                      section->other_credentials);
}

bool gate_may_be_lent(const struct session *session, const char *name)
{
    const struct machine_config *machine =
        config_machine(session->config, session->record.options.machine, &(struct error){0});
    return machine && lent_gate_is_listed(&machine->gates, name);
}

static int check_lending(const struct session *session, const struct gate_spec *spec, struct error *err)
{
    const char *machine = session->record.options.machine, *source = gate_spec_source(spec);
    if (!machine || !source)
        return 0;
    if (str_starts_with(source, "login:"))
        return error_set(err, LOGIN_IS_NOT_LENT);
    return gate_may_be_lent(session, spec->name)
               ? 0
               : error_set(err,
                           "it is not lent to %s; `gates = %s` under [machine.%s] gives that machine its "
                           "whole credential",
                           machine, spec->name, machine);
}

int gate_open(struct session *session, const struct gate_spec *spec, const char *known, const char *git_path,
              struct error *err)
{
    if (check_lending(session, spec, err) < 0)
        return -1;
    struct gates *gates = session->gates = session->gates ?: NEW(struct gates);
    struct open_gate *gate = ARRAY_PUSH(gates->items, gates->count);
    *gate = (struct open_gate){str_copy(spec->name),
                               gate_placeholder(session->record.id, spec->name, spec->prefix),
                               .section = section_text(config_gate(session->config, spec->name))};
    set_source(session, gate, gate_spec_source(spec), spec->refresh);
    if (tell_network(session, gate, spec, git_path, err) < 0)
        return -1;
    for (size_t i = 0; i < spec->variables.count; i++)
        container_setenv(session, spec->variables.items[i], gate->placeholder);
    strings_add_all(&container_plan(session)->variables, spec->settings.items);

    /* A variable is read here and now: that costs nothing, and a bad one stops the start. */
    AUTO_SECRET struct secret secret = {0};
    if (!known && gate->spelling && str_starts_with(gate->spelling, "env:") &&
        secret_read(gate->spelling, NULL, NULL, &secret, err) < 0)
        return error_wrap(err, "reading the secret %s", gate->spelling);
    if (gate->source && (known || secret.value))
        secret_source_set(gate->source, known ?: secret.value);
    return 0;
}

/* A gate whose section is deleted closes, even where weir has one of that name, which may be wider. A login
 * keeps its secret under a section that names none. */
static void follow_section(struct session *session, struct open_gate *gate, const struct gate_config *section)
{
    struct error err;
    AUTO_GATE_SPEC struct gate_spec spec = {0};
    gate->is_closed = !section || gate_spec_find(session->config, gate->name, &spec, &err) < 0;
    spec.other_credentials |= gate->is_closed;
    if (section && (section->secret || !str_starts_with(gate->spelling ?: "", "login:")))
        set_source(session, gate, section->secret, section->refresh);
    if (tell_network(session, gate, &spec, NULL, &err) < 0)
        session_fail(session, &err);
    else
        session_tell(session, "gate %s %s", gate->name,
                     gate->is_closed ? "is closed: its section is gone" : "follows its new section");
    session_changed(session);
}

void gates_follow_config(struct session *session)
{
    for (size_t i = 0; session->gates && i < session->gates->count; i++) {
        struct open_gate *gate = &session->gates->items[i];
        const struct gate_config *section = config_gate(session->config, gate->name);
        AUTO_FREE char *text = section_text(section);
        if (str_equal(text, gate->section))
            continue;
        str_replace(&gate->section, text);
        follow_section(session, gate, section);
    }
}

void gates_describe(const struct session *session, struct live_status *status)
{
    for (size_t i = 0; session->gates && i < session->gates->count; i++)
        if (!session->gates->items[i].is_closed)
            strings_add(&status->gates, session->gates->items[i].name);
}

void gates_hear(struct session *session, const struct message *event)
{
    if (event->kind != &event_rename)
        return;
    AUTO_FREE char *ref = services_own_ref(session);
    network_set_gate_ref(session, GATE_GIT, ref);
}

void gates_lend(const struct session *session, struct lent_gates *out)
{
    const struct machine_config *machine =
        config_machine(session->config, session->record.options.machine, &(struct error){0});
    *out = (struct lent_gates){0};
    if (machine)
        strings_copy(&out->lendable, &machine->gates);
    for (size_t i = 0; session->gates && i < session->gates->count; i++) {
        const struct open_gate *gate = &session->gates->items[i];
        bool has_secret = gate->source && !gate->is_closed;
        if (has_secret &&
            (!gate_may_be_lent(session, gate->name) || str_starts_with(gate->spelling, "login:")))
            continue;
        struct lent_gate *lent = ARRAY_PUSH(out->items, out->count);
        COPY(lent_gate, &gate->lent, lent);
        lent->secret = has_secret ? str_copy(secret_source_value(gate->source)) : NULL;
    }
}

void gates_wipe(struct lent_gates *gates)
{
    for (size_t i = 0; i < gates->count; i++)
        secret_wipe(&gates->items[i].secret);
    RELEASE(lent_gates, gates);
}

bool gates_tend(struct session *session)
{
    bool any = false;
    for (size_t i = 0; session->gates && i < session->gates->count; i++) {
        const struct open_gate *gate = &session->gates->items[i];
        if (gate->source)
            secret_source_tend(gate->source);
        any |= gate->source && !str_starts_with(gate->spelling, "env:");
    }
    return any;
}

bool gates_are_reading(const struct session *session)
{
    for (size_t i = 0; session->gates && i < session->gates->count; i++)
        if (session->gates->items[i].source && secret_source_is_reading(session->gates->items[i].source))
            return true;
    return false;
}

void gates_rejected(struct session *session, const char *name)
{
    secret_rejected(session, name);
    secret_ready(session, name);
}

void gates_release(struct session *session)
{
    if (!session->gates)
        return;
    for (size_t i = 0; i < session->gates->count; i++) {
        struct open_gate *gate = &session->gates->items[i];
        set_source(session, gate, NULL, 0);
        free(gate->name);
        free(gate->placeholder);
        free(gate->section);
        RELEASE(lent_gate, &gate->lent);
    }
    free(session->gates->items);
    free(TAKE(session->gates));
}
