/* Seeing and changing the rules of a project and of its running sessions. Each change has reached the
 * sessions by the time that it is answered. */
#include "handlers.h"

#include <errno.h>
#include <stdlib.h>

struct own_rules {
    const struct record *record;
    struct session_rules sent;
    struct policy *policy;  /* its profile's, gates', flags' and answers' */
    struct policy *answers; /* about single requests, as rules that list that request */
};

struct all_rules {
    struct config *config; /* NULL while a file is broken */
    struct records running;
    struct own_rules *sessions;
    size_t session_count;
    struct error failure; /* of a session that could not be asked */
};

static void all_rules_release(struct all_rules *all)
{
    for (size_t i = 0; i < all->session_count; i++) {
        RELEASE(session_rules, &all->sessions[i].sent);
        policy_free(all->sessions[i].policy);
        policy_free(all->sessions[i].answers);
    }
    free(all->sessions);
    records_release(&all->running);
    config_free(all->config);
}

#define AUTO_ALL_RULES AUTO(all_rules_release)

static int add_session(struct all_rules *all, const struct record *record, const struct message *reply,
                       struct error *err)
{
    struct own_rules *own = ARRAY_PUSH(all->sessions, all->session_count);
    *own = (struct own_rules){record, .policy = policy_new(), policy_new()};
    COPY(session_rules, BODY(reply, control_rules_reply), &own->sent);
    return policy_add_entries(own->policy, &own->sent.rules, err) < 0
               ? -1
               : policy_add_entries(own->answers, &own->sent.answers, err);
}

static bool hear_rules(void *owner, size_t index, struct message *reply, const struct error *failure)
{
    struct all_rules *all = owner;
    const struct record *record = &all->running.items[index];
    if (record->mode == MODE_TRUSTED || (failure && failure->code == ESRCH))
        return false;
    if (failure)
        all->failure = *failure;
    return failure || add_session(all, record, reply, &all->failure) < 0;
}

static int compare_ages(const void *a, const void *b)
{
    const struct record *first = ((const struct own_rules *)a)->record,
                        *second = ((const struct own_rules *)b)->record;
    return (first > second) - (first < second);
}

/* Takes in the call's session, or without one all of the project's that run in a sandbox. */
static int load_sessions(const struct service_call *call, struct all_rules *all, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (call->session)
        return supervisor_ask(call, call->session, MESSAGE(control_rules), &reply, err) < 0
                   ? -1
                   : add_session(all, call->session, &reply, err);
    running_records(call->project, &all->running);
    supervisors_ask(&all->running, &(struct round){MESSAGE(control_rules), SUPERVISOR_TIMEOUT_MS,
                                                   .wakes = true, hear_rules, all});
    if (all->session_count > 1)
        qsort(all->sessions, all->session_count, sizeof *all->sessions, compare_ages);
    *err = all->failure;
    return *err->message ? -1 : 0;
}

static struct config *load_config(const struct service_call *call, struct error *err)
{
    return config_load(call->project ? call->project->root : NULL, err);
}

/* All that decides for a session, or for NULL for a new one. */
static struct policy *policy_for(const struct all_rules *all, const struct own_rules *session)
{
    struct policy *policy = policy_new();
    if (all->config)
        policy_add_all(policy, all->config->policy);
    if (session)
        policy_add_all(policy, session->policy);
    return policy;
}

/* Sessions watch the files too; asking them only makes sure that they are through. Each tells its own user of
 * a failure. NULL means every project. */
static void reload_sessions(const struct project *project)
{
    AUTO_RECORDS struct records records = {0};
    running_records(project, &records);
    supervisors_ask(&records, &(struct round){MESSAGE(control_reload), SUPERVISOR_TIMEOUT_MS});
    store_announce();
}

static void add_rules_for(const struct target *target, const struct policy *policy, struct rule_entries *out)
{
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *rule = policy_rule(policy, i);
        if (pattern_matches(&rule->pattern, rule->verdict, target) ||
            pattern_matches(&rule->pattern, rule->verdict, &(struct target){.host = target->host}))
            rule_entries_add(out, rule);
    }
}

int serve_policy(struct service_call *call, struct error *err)
{
    const struct policy_request *request = REQUEST(call, service_policy);
    struct policy_report *report = REPLY(call, service_policy);
    AUTO_ALL_RULES struct all_rules all = {.config = load_config(call, err)};
    if (!all.config || (request->chosen && call->project && load_sessions(call, &all, err) < 0))
        return -1;
    if (request->target) {
        add_rules_for(request->target, all.config->policy, &report->rules);
    } else {
        rule_entries_add_policy(&report->rules, all.config->policy);
        COPY(settings, &all.config->in_force, &report->in_force);
    }
    for (size_t i = 0; i < all.session_count; i++) {
        *ARRAY_PUSH(report->sessions, report->session_count) =
            (struct named_rules){str_copy(all.sessions[i].record->name), all.sessions[i].sent};
        all.sessions[i].sent = (struct session_rules){0};
    }
    COPY(settings, &all.config->untrusted, &report->untrusted);
    COPY(settings, &all.config->lifted, &report->lifted);
    strings_copy(&report->notices, &all.config->notices);
    strings_copy(&report->ignored, &all.config->ignored);
    report->file = call->project ? config_path(ORIGIN_PROJECT, call->project->root) : NULL;
    if (report->file && (path_exists(AT_FDCWD, report->file) || *config_project_text(all.config)))
        report->file_text = str_copy(config_project_text(all.config));
    return 0;
}

int serve_trust(struct service_call *call, struct error *err)
{
    AUTO_CONFIG struct config *config =
        config_load_with(call->project->root, REQUEST(call, service_trust)->text, err);
    if (!config ||
        log_for_project(call->project, MESSAGE(event_trust, config->untrusted.count, config->lifted.count),
                        err) < 0 ||
        config_trust(config, err) < 0)
        return -1;
    reload_sessions(call->project);
    return 0;
}

/* Adding */

static const struct rule *deny_over(const struct policy *policy, const struct pattern *allowed)
{
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *rule = policy_rule(policy, i);
        if (rule->verdict == VERDICT_DENY && pattern_denies_all_of(&rule->pattern, allowed))
            return rule;
    }
    return NULL;
}

static int check_useful(const struct all_rules *all, const struct own_rules *session,
                        const struct rule_request *change, const struct pattern *pattern, struct error *err)
{
    AUTO_POLICY struct policy *policy = policy_for(all, session);
    const struct rule *deny = change->verdict == VERDICT_ALLOW ? deny_over(policy, pattern) : NULL;
    if (!deny || (change->scope == SCOPE_ALWAYS && deny->origin == ORIGIN_PROJECT))
        return 0;
    char text[PATTERN_TEXT_SIZE];
    pattern_format(&deny->pattern, text);
    AUTO_FREE char *source = rule_source(deny);
    AUTO_FREE char *remedy = deny->origin == ORIGIN_ADMIN ? str_copy("ask your administrator")
                             : deny->origin == ORIGIN_PROFILE
                                 ? str_copy("change the agent's profile")
                                 : str_format("first run `weir revoke '%s'`", text);
    return error_set(err, "%s is denied (%s), and a deny beats an allow; %s", text, source, remedy);
}

static int too_many_sessions(const struct all_rules *all, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < all->session_count; i++)
        strings_add(&names, all->sessions[i].record->name);
    AUTO_FREE char *list = strings_join(&names, ", ");
    return error_set(err, "more than one session is running (%s); choose one with --session NAME", list);
}

/* It needs no valid file: a deny must be possible while one is broken. */
static int add_to_session(const struct service_call *call, const struct rule_request *change,
                          const struct pattern *pattern, char **done, struct error *err)
{
    AUTO_ALL_RULES struct all_rules all = {.config = load_config(call, err)};
    if (load_sessions(call, &all, err) < 0)
        return -1;
    if (all.session_count == 0)
        return error_set(err, "no sandboxed session is running here; to keep the rule for later ones, add "
                              "--for project or --for always");
    if (all.session_count > 1)
        return too_many_sessions(&all, err);
    if (check_useful(&all, &all.sessions[0], change, pattern, err) < 0)
        return -1;

    AUTO_MESSAGE struct message reply = {0};
    if (supervisor_ask(call, all.sessions[0].record, MESSAGE_OF(control_add_rule, change), &reply, err) < 0)
        return -1;
    *done = str_format("%s (%s)", BODY(&reply, control_add_rule_reply)->done, all.sessions[0].record->name);
    return 0;
}

static int add_to_file(const struct project *project, const struct rule_request *change,
                       const struct pattern *pattern, char **done, struct error *err)
{

    bool for_project = change->scope == SCOPE_PROJECT;
    if (for_project && !project)
        return error_set(err, "--for project needs a project; run this inside a git repository");
    const char *root = for_project ? project->root : NULL;
    AUTO_ALL_RULES struct all_rules all = {.config = config_load(root, err)};
    if (!all.config || check_useful(&all, NULL, change, pattern, err) < 0)
        return -1;

    char key[PATTERN_TEXT_SIZE];
    struct config_edit edit = {for_project ? ORIGIN_PROJECT : ORIGIN_USER, root, "hosts",
                               pattern_format(pattern, key),
                               change->read ? REQUEST_READ : verdict_name(change->verdict)};
    if (config_add(&edit, err) < 0)
        return -1;
    reload_sessions(for_project ? project : NULL);
    AUTO_FREE char *path = config_path(edit.origin, root);
    *done = str_format("%s %s %s (%s)",
                       change->read                       ? "allowed reading"
                       : change->verdict == VERDICT_ALLOW ? "allowed"
                                                          : "denied",
                       key, scope_phrase(change->scope), path);
    return 0;
}

/* Allowing a host whole does not lift a list of requests that it has. */
static void tell_of_limit(const struct service_call *call, const struct rule_request *change,
                          const struct pattern *pattern)
{
    AUTO_CONFIG struct config *config = load_config(call, &(struct error){0});
    if (!config || change->verdict != VERDICT_ALLOW || change->read || pattern->kind != PATTERN_NAME)
        return;
    const struct query query = {.target = {pattern->name, pattern->port ?: 443}};
    AUTO_FREE char *text = str_format("a rule still limits the requests to %s; `weir explain %s` shows it",
                                      change->rule, change->rule);
    if (policy_decide(config->policy, &query).inspect)
        call_notice(call, text);
}

int serve_add_rule(struct service_call *call, struct error *err)
{
    const struct rule_request *change = &REQUEST(call, service_add_rule)->rule;
    char **done = &REPLY(call, service_add_rule)->done;
    struct pattern pattern;
    if (pattern_parse(change->rule, change->verdict, &pattern, err) < 0)
        return -1;
    if ((change->scope >= SCOPE_PROJECT ? add_to_file(call->project, change, &pattern, done, err)
                                        : add_to_session(call, change, &pattern, done, err)) < 0)
        return -1;
    tell_of_limit(call, change, &pattern);
    return 0;
}

/* Revoking */

/* A rule by its pattern, or a whole preset. */
struct unwanted {
    char text[PATTERN_TEXT_SIZE];
    struct pattern pattern;
    bool preset;
};

static const struct rule *find_unwanted(const struct policy *policy, const struct unwanted *unwanted,
                                        bool only_own)
{
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *rule = policy_rule(policy, i);
        bool named = unwanted->preset ? str_equal(rule->via, unwanted->text)
                                      : pattern_equal(&rule->pattern, &unwanted->pattern);
        if (named && (!only_own || rule->origin == ORIGIN_SESSION))
            return rule;
    }
    return NULL;
}

static int revoke_in_session(const struct all_rules *all, const struct unwanted *unwanted,
                             struct strings *done, struct error *err)
{
    const struct record *holder = NULL;
    for (size_t i = 0; i < all->session_count; i++) {
        const struct own_rules *session = &all->sessions[i];
        if (!find_unwanted(session->policy, unwanted, true) &&
            !find_unwanted(session->answers, unwanted, true))
            continue;
        if (holder)
            return too_many_sessions(all, err);
        holder = session->record;
    }
    if (!holder)
        return 0;
    const struct revocation revocation = {unwanted->preset ? NULL : unwanted->text,
                                          unwanted->preset ? unwanted->text : NULL};
    if (supervisor_ask(NULL, holder, MESSAGE_OF(control_revoke, &revocation), NULL, err) < 0)
        return -1;
    strings_addf(done, "removed %s from session %s", unwanted->text, holder->name);
    return 0;
}

static int revoke_in_file(const struct project *project, const struct unwanted *unwanted,
                          struct strings *done, struct error *err)
{
    struct config_edit edit = {project ? ORIGIN_PROJECT : ORIGIN_USER, project ? project->root : NULL,
                               unwanted->preset ? "network" : "hosts",
                               unwanted->preset ? "presets" : unwanted->text,
                               unwanted->preset ? unwanted->text : NULL};
    int removed = config_remove(&edit, err);
    if (removed <= 0)
        return removed;
    reload_sessions(project);
    AUTO_FREE char *path = config_path(edit.origin, edit.project);
    strings_addf(done, "removed %s from %s", unwanted->text, path);
    return 0;
}

static int cannot_revoke(const struct all_rules *all, const struct unwanted *unwanted, struct error *err)
{
    AUTO_POLICY struct policy *every = policy_for(all, NULL);
    for (size_t i = 0; i < all->session_count; i++)
        policy_add_all(every, all->sessions[i].policy);
    const struct rule *rule = find_unwanted(every, unwanted, false);
    if (!rule)
        return error_set(err, "there is no rule %s; `weir rules` shows how each is written", unwanted->text);

    AUTO_FREE char *source = rule_source(rule);
    if (rule->origin == ORIGIN_ADMIN)
        return error_set(err, "%s comes from %s; ask your administrator", unwanted->text, source);
    if (rule->via && !unwanted->preset)
        return error_set(err, "%s comes with others (%s); `weir deny '%s'` overrules it", unwanted->text,
                         source, unwanted->text);
    return error_set(err, "%s is not a rule of that session, but of %s; leave --session out", unwanted->text,
                     source);
}

/* A host may have the name of a preset. */
static bool names_a_rule(const struct all_rules *all, const struct unwanted *unwanted)
{
    for (size_t i = 0; i < all->session_count; i++)
        if (find_unwanted(all->sessions[i].policy, unwanted, true) ||
            find_unwanted(all->sessions[i].answers, unwanted, true))
            return true;
    return all->config && find_unwanted(all->config->policy, unwanted, false);
}

int serve_revoke(struct service_call *call, struct error *err)
{
    const struct project *project = call->project;
    const char *rule = REQUEST(call, service_revoke)->rule;
    unsigned places = REQUEST(call, service_revoke)->places;
    struct strings *done = &REPLY(call, service_revoke)->items;
    struct unwanted unwanted = {0};
    if (pattern_parse(rule, VERDICT_DENY, &unwanted.pattern, err) < 0)
        return -1;
    pattern_format(&unwanted.pattern, unwanted.text);
    AUTO_ALL_RULES struct all_rules all = {.config = load_config(call, err)};
    if (project && load_sessions(call, &all, err) < 0)
        return -1;

    AUTO_STRINGS struct strings presets = {0};
    preset_names(&presets);
    unwanted.preset = strings_contain(&presets, unwanted.text) && !names_a_rule(&all, &unwanted);

    if ((places & PLACE_SESSION && revoke_in_session(&all, &unwanted, done, err) < 0) ||
        (places & PLACE_PROJECT && project && revoke_in_file(project, &unwanted, done, err) < 0) ||
        (places & PLACE_USER && revoke_in_file(NULL, &unwanted, done, err) < 0)) {
        for (size_t i = 0; i < done->count; i++)
            call_notice(call, done->items[i]);
        return -1;
    }
    return done->count ? 0 : cannot_revoke(&all, &unwanted, err);
}
