#include "weir/client/rules.h"

#include "weir/client/log.h"
#include "weir/proto/rules.h"

#include <errno.h>
#include <stdlib.h>

static void add_answers(const struct doc *array, struct policy *answers)
{
    for (size_t i = 0; i < doc_length(array); i++) {
        const struct doc *doc = doc_at(array, i);
        AUTO(rule_clear) struct rule rule = {0};
        struct error ignored;
        if (rule_decode(doc, &rule, &ignored) < 0)
            continue;
        rule.limited = true;
        if (doc_string(doc, "detail", NULL))
            strings_add(&rule.requests, doc_string(doc, "detail", ""));
        else
            strings_addf(&rule.requests, "%s %s", doc_string(doc, "method", ""), doc_string(doc, "path", ""));
        policy_add(answers, &rule);
    }
}

static int add_session(struct rulebook *book, const struct record *record, struct error *err)
{
    AUTO_DOC struct doc *request = doc_message("rules"), *reply = client_request(record, request, err);
    if (!reply)
        return -1;
    struct session_rules *session = ARRAY_PUSH(book->sessions, book->session_count);
    record_copy(record, &session->record);
    session->policy = policy_new();
    session->answers = policy_new();
    session->open = doc_bool(reply, "open");
    add_answers(doc_get(reply, "answers"), session->answers);
    return policy_decode(doc_get(reply, "rules"), session->policy, err);
}

static int load_sessions(const struct project *project, const struct record *only, struct rulebook *book,
                         struct error *err)
{
    if (only)
        return add_session(book, only, err);
    AUTO_RECORDS struct records records = {0};
    records_list(project, RECORDS_LISTED, &records, NULL);
    for (size_t i = 0; i < records.count; i++) {
        const struct record *record = &records.items[i];
        if (record->mode == MODE_SANDBOXED && record_is_running(record) &&
            add_session(book, record, err) < 0 && err->code != ESRCH)
            return -1;
    }
    return 0;
}

int rulebook_load(const struct project *project, const struct record *only, struct rulebook *out,
                  struct error *err)
{
    if (only)
        project = &only->project;
    *out = (struct rulebook){.config = config_load(project ? project->root : NULL, err)};
    if (!out->config)
        return -1;
    return project ? load_sessions(project, only, out, err) : 0;
}

void rulebook_release(struct rulebook *book)
{
    for (size_t i = 0; i < book->session_count; i++) {
        record_release(&book->sessions[i].record);
        policy_free(book->sessions[i].policy);
        policy_free(book->sessions[i].answers);
    }
    free(book->sessions);
    config_free(book->config);
    *book = (struct rulebook){0};
}

struct policy *rulebook_policy(const struct rulebook *book, const struct session_rules *session)
{
    struct policy *policy = policy_new();
    if (book->config)
        policy_add_all(policy, book->config->policy);
    if (session) {
        policy_add_all(policy, session->policy);
        policy_set_open(policy, session->open);
    }
    return policy;
}

/* Sessions watch the files too; asking them only makes sure that they are through. NULL means every project.
 */
static void reload_sessions(const struct project *project)
{
    AUTO_RECORDS struct records records = {0};
    records_list(project, RECORDS_LISTED, &records, NULL);
    AUTO_DOC struct doc *request = doc_message("reload");
    struct error told_in_the_session;
    for (size_t i = 0; i < records.count; i++)
        if (record_is_running(&records.items[i]))
            doc_free(client_request(&records.items[i], request, &told_in_the_session));
    store_announce();
}

static const struct rule *deny_over(const struct policy *policy, const struct pattern *allowed)
{
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *rule = policy_rule(policy, i);
        if (rule->verdict == VERDICT_DENY && pattern_denies_all_of(&rule->pattern, allowed))
            return rule;
    }
    return NULL;
}

static int check_useful(const struct rulebook *book, const struct session_rules *session,
                        const struct rule_change *change, const struct pattern *pattern, struct error *err)
{
    AUTO_POLICY struct policy *policy = rulebook_policy(book, session);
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

static int too_many_sessions(const struct rulebook *book, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < book->session_count; i++)
        strings_add(&names, book->sessions[i].record.name);
    AUTO_FREE char *list = strings_join(&names, ", ");
    return error_set(err, "more than one session is running (%s); choose one with --session NAME", list);
}

/* It needs no valid file: a deny must be possible while one is broken. */
static int add_to_session(const struct rule_change *change, const struct pattern *pattern, char **done,
                          struct error *err)
{
    const struct project *project = change->session ? &change->session->project : change->project;
    AUTO_RULEBOOK struct rulebook book = {.config = config_load(project ? project->root : NULL, err)};
    if (load_sessions(project, change->session, &book, err) < 0)
        return -1;
    if (book.session_count == 0)
        return error_set(err, "no sandboxed session is running here; to keep the rule for later ones, add "
                              "--for project or --for always");
    if (book.session_count > 1)
        return too_many_sessions(&book, err);
    if (check_useful(&book, &book.sessions[0], change, pattern, err) < 0)
        return -1;

    AUTO_DOC struct doc *request = doc_message("add_rule");
    doc_set_string(request, "rule", change->rule);
    doc_set_string(request, "verdict", verdict_name(change->verdict));
    doc_set_string(request, "scope", scope_name(change->scope));
    AUTO_DOC struct doc *reply = client_request(&book.sessions[0].record, request, err);
    if (!reply)
        return -1;
    *done = str_format("%s (%s)", doc_string(reply, "done", "added"), book.sessions[0].record.name);
    return 0;
}

static int add_to_file(const struct rule_change *change, const struct pattern *pattern, char **done,
                       struct error *err)
{
    const struct project *project = change->session ? &change->session->project : change->project;
    bool for_project = change->scope == SCOPE_PROJECT;
    if (for_project && !project)
        return error_set(err, "--for project needs a project; run this inside a git repository");
    const char *root = for_project ? project->root : NULL;
    AUTO_RULEBOOK struct rulebook book = {.config = config_load(root, err)};
    if (!book.config || check_useful(&book, NULL, change, pattern, err) < 0)
        return -1;

    char key[PATTERN_TEXT_SIZE];
    struct config_edit edit = {for_project ? ORIGIN_PROJECT : ORIGIN_USER, root, "hosts",
                               pattern_format(pattern, key), verdict_name(change->verdict)};
    if (config_add(&edit, err) < 0)
        return -1;
    reload_sessions(for_project ? project : NULL);
    AUTO_FREE char *path = config_path(edit.origin, root);
    *done = str_format("%s %s %s (%s)", change->verdict == VERDICT_ALLOW ? "allowed" : "denied", key,
                       scope_phrase(change->scope), path);
    return 0;
}

int rulebook_add(const struct rule_change *change, char **done, struct error *err)
{
    struct pattern pattern;
    if (pattern_parse(change->rule, change->verdict, &pattern, err) < 0)
        return -1;
    if (change->scope >= SCOPE_PROJECT)
        return add_to_file(change, &pattern, done, err);
    return add_to_session(change, &pattern, done, err);
}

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

static int revoke_in_session(const struct rulebook *book, const struct unwanted *unwanted,
                             struct strings *done, struct error *err)
{
    const struct record *holder = NULL;
    for (size_t i = 0; i < book->session_count; i++) {
        const struct session_rules *session = &book->sessions[i];
        if (!find_unwanted(session->policy, unwanted, true) &&
            !find_unwanted(session->answers, unwanted, true))
            continue;
        if (holder)
            return too_many_sessions(book, err);
        holder = &session->record;
    }
    if (!holder)
        return 0;
    AUTO_DOC struct doc *request = doc_message("revoke");
    doc_set_string(request, unwanted->preset ? "preset" : "rule", unwanted->text);
    AUTO_DOC struct doc *reply = client_request(holder, request, err);
    if (!reply)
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

static int cannot_revoke(const struct rulebook *book, const struct unwanted *unwanted, struct error *err)
{
    AUTO_POLICY struct policy *all = rulebook_policy(book, NULL);
    for (size_t i = 0; i < book->session_count; i++)
        policy_add_all(all, book->sessions[i].policy);
    const struct rule *rule = find_unwanted(all, unwanted, false);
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
static bool names_a_rule(const struct rulebook *book, const struct unwanted *unwanted)
{
    for (size_t i = 0; i < book->session_count; i++)
        if (find_unwanted(book->sessions[i].policy, unwanted, true) ||
            find_unwanted(book->sessions[i].answers, unwanted, true))
            return true;
    return book->config && find_unwanted(book->config->policy, unwanted, false);
}

int rulebook_revoke(const struct project *project, const struct record *session, const char *rule,
                    unsigned places, struct strings *done, struct error *err)
{
    struct unwanted unwanted = {0};
    if (pattern_parse(rule, VERDICT_DENY, &unwanted.pattern, err) < 0)
        return -1;
    pattern_format(&unwanted.pattern, unwanted.text);
    AUTO_RULEBOOK struct rulebook book = {.config = config_load(project ? project->root : NULL, err)};
    if ((project || session) && load_sessions(project, session, &book, err) < 0)
        return -1;

    AUTO_STRINGS struct strings presets = {0};
    preset_names(&presets);
    unwanted.preset = strings_contain(&presets, unwanted.text) && !names_a_rule(&book, &unwanted);
    size_t before = done->count;
    if ((places & PLACE_SESSION && revoke_in_session(&book, &unwanted, done, err) < 0) ||
        (places & PLACE_PROJECT && project && revoke_in_file(project, &unwanted, done, err) < 0) ||
        (places & PLACE_USER && revoke_in_file(NULL, &unwanted, done, err) < 0))
        return -1;
    return done->count > before ? 0 : cannot_revoke(&book, &unwanted, err);
}

int rulebook_trust(const struct project *project, const struct config *config, struct error *err)
{
    AUTO_DOC struct doc *event = doc_event("trust");
    doc_set_int(event, "allowances", (int64_t)config->untrusted.count);
    doc_set_int(event, "lifted", (int64_t)config->lifted.count);
    if (project_create(project, err) < 0 || log_record_project(project, event, err) < 0 ||
        config_trust(config, err) < 0)
        return -1;
    reload_sessions(project);
    return 0;
}

int rulebook_open(const struct record *session, int64_t seconds, const char *why, struct error *err)
{
    AUTO_DOC struct doc *request = doc_message("open");
    doc_set_int(request, "seconds", seconds);
    doc_set_string(request, "why", why);
    AUTO_DOC struct doc *reply = client_request(session, request, err);
    return reply ? 0 : -1;
}
