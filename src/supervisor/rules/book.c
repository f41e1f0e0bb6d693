#include "state.h"

#include "weir/proto/rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BOOK_FILE "rules.json"
enum { BOOK_VERSION = 1 };

const struct policy *rules_policy(struct session *session)
{
    struct rules *rules = session->rules;
    if (!rules->in_force) {
        rules->in_force = policy_new();
        policy_add_all(rules->in_force, session->config->policy);
        policy_add_all(rules->in_force, rules->added);
        policy_add_all(rules->in_force, rules->own);
        policy_set_open(rules->in_force, rules->open_until_ms != 0);
    }
    return rules->in_force;
}

void rules_add(struct session *session, const struct rule *rule)
{
    policy_add(session->rules->added, rule);
    policy_free(TAKE(session->rules->in_force));
}

static bool has_rule(const struct policy *policy, const struct rule *rule)
{
    AUTO_FREE char *value = rule_value(rule);
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *other = policy_rule(policy, i);
        AUTO_FREE char *other_value =
            pattern_equal(&other->pattern, &rule->pattern) ? rule_value(other) : NULL;
        if (str_equal(other_value, value))
            return true;
    }
    return false;
}

int book_add(struct rules *rules, const struct policy *more, struct policy *added, struct error *err)
{
    if (policy_count(rules->own) + policy_count(more) > MAX_SESSION_RULES)
        return error_set(err, "a session may have at most %d rules of its own", MAX_SESSION_RULES);
    for (size_t i = 0; i < policy_count(more); i++) {
        struct rule rule = *policy_rule(more, i);
        rule.origin = ORIGIN_SESSION;
        if (has_rule(rules->own, &rule))
            continue;
        policy_add(rules->own, &rule);
        if (added)
            policy_add(added, &rule);
    }
    policy_free(TAKE(rules->in_force));
    return 0;
}

void book_remove(struct rules *rules, const struct policy *unwanted)
{
    struct policy *kept = policy_new();
    for (size_t i = 0; i < policy_count(rules->own); i++)
        if (!has_rule(unwanted, policy_rule(rules->own, i)))
            policy_add(kept, policy_rule(rules->own, i));
    policy_free(rules->own);
    rules->own = kept;
    policy_free(TAKE(rules->in_force));
}

void book_add_grant(struct rules *rules, const struct grant *grant)
{
    if (rules->grant_count == MAX_GRANTS)
        book_remove_grant(rules, 0);
    rules->grants = mem_resize(rules->grants, rules->grant_count + 1, sizeof(struct grant));
    struct grant *copy = &rules->grants[rules->grant_count++];
    *copy = *grant;
    copy->owned = (struct strings){0};
    const char **texts[] = {&copy->method, &copy->path, &copy->detail, &copy->id};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        if (*texts[i]) {
            strings_add(&copy->owned, *texts[i]);
            *texts[i] = copy->owned.items[copy->owned.count - 1];
        }
    }
}

void book_remove_grant(struct rules *rules, size_t index)
{
    struct grant *grant = &rules->grants[index];
    strings_release(&grant->owned);
    memmove(grant, grant + 1, (--rules->grant_count - index) * sizeof(*grant));
}

const struct grant *book_find_grant(const struct rules *rules, const struct subject *subject)
{
    const struct grant *found = NULL;
    struct target target = subject_target(subject);
    for (size_t i = 0; i < rules->grant_count; i++) {
        const struct grant *grant = &rules->grants[i];
        if (pattern_matches(&grant->pattern, grant->verdict, &target) &&
            str_equal(grant->method, subject->method) && str_equal(grant->path, subject->path) &&
            str_equal(grant->detail, subject->detail) &&
            (!grant->once || !grant->method || grant->size == subject->size) &&
            (!found || grant->verdict == VERDICT_DENY))
            found = grant;
    }
    return found;
}

static bool denies_a_request(const struct grant *grant)
{
    return grant->verdict == VERDICT_DENY && grant->method && !grant->once && !grant->detail;
}

bool book_denies_request(const struct rules *rules, const struct query *query)
{
    for (size_t i = 0; i < rules->grant_count; i++) {
        const struct grant *grant = &rules->grants[i];
        bool meant = !query->method ||
                     (str_equal(grant->method, query->method) && str_equal(grant->path, query->path));
        if (denies_a_request(grant) && meant &&
            pattern_matches(&grant->pattern, VERDICT_DENY, &query->target))
            return true;
    }
    return false;
}

bool rules_deny_some_request(const struct session *session)
{
    for (size_t i = 0; i < session->rules->grant_count; i++)
        if (denies_a_request(&session->rules->grants[i]))
            return true;
    return false;
}

static struct doc *encode_grants(const struct rules *rules)
{
    struct doc *array = doc_array();
    for (size_t i = 0; i < rules->grant_count; i++) {
        const struct grant *grant = &rules->grants[i];
        if (grant->once)
            continue;
        struct rule rule = {.pattern = grant->pattern, .verdict = grant->verdict, .origin = ORIGIN_SESSION};
        struct doc *doc = rule_encode(&rule);
        doc_set_string(doc, "method", grant->method);
        doc_set_string(doc, "path", grant->path);
        doc_set_string(doc, "detail", grant->detail);
        doc_append(array, doc);
    }
    return array;
}

static int decode_grants(struct rules *rules, const struct doc *array, struct error *err)
{
    for (size_t i = 0; i < doc_length(array); i++) {
        const struct doc *doc = doc_at(array, i);
        AUTO(rule_clear) struct rule rule = {0};
        if (rule_decode(doc, &rule, err) < 0)
            return -1;
        book_add_grant(rules, &(struct grant){.pattern = rule.pattern,
                                              .verdict = rule.verdict,
                                              .method = doc_string(doc, "method", NULL),
                                              .path = doc_string(doc, "path", NULL),
                                              .detail = doc_string(doc, "detail", NULL)});
    }
    return 0;
}

static int add_flags(struct rules *rules, const struct strings *flags, enum verdict verdict,
                     struct error *err)
{
    for (size_t i = 0; i < flags->count; i++) {
        struct rule rule = {.verdict = verdict, .origin = ORIGIN_SESSION};
        if (pattern_parse(flags->items[i], verdict, &rule.pattern, err) < 0)
            return error_wrap(err, "--%s", verdict_name(verdict));
        policy_add(rules->own, &rule);
    }
    return 0;
}

/* The file appears with the first change, and from then on stands for the flags too. */
int book_open(struct session *session, struct error *err)
{
    struct rules *rules = session->rules;
    rules->own = policy_new();
    rules->added = policy_new();

    AUTO_FREE char *path = path_join(session->record.dir, BOOK_FILE);
    AUTO_DOC struct doc *kept = versioned_load(path, RECORD_FORMAT(BOOK_VERSION), err);
    if (!kept && err->code == ENOENT) {
        const struct run_options *options = &session->record.options;
        err->code = 0;
        if (add_flags(rules, &options->allow, VERDICT_ALLOW, err) < 0)
            return -1;
        return add_flags(rules, &options->deny, VERDICT_DENY, err);
    }
    if (!kept || policy_decode(doc_get(kept, "rules"), rules->own, err) < 0 ||
        decode_grants(rules, doc_get(kept, "answers"), err) < 0)
        return error_wrap(err, "reading the session's answers from %s", path);
    return 0;
}

void book_changed(struct session *session)
{
    AUTO_FREE char *path = path_join(session->record.dir, BOOK_FILE);
    AUTO_DOC struct doc *kept = doc_object();
    doc_set(kept, "rules", policy_encode(session->rules->own));
    doc_set(kept, "answers", encode_grants(session->rules));
    struct error err;
    if (versioned_save(path, RECORD_FORMAT(BOOK_VERSION), kept, DURABLE_ACROSS_KILL, &err) < 0) {
        AUTO_FREE char *text =
            str_format("this session's answers will not survive a resume: %s", err.message);
        rules_alert(session, "answers", text);
    }
    session_replace_config(session, session->config);
}

void book_release(struct rules *rules)
{
    while (rules->grant_count)
        book_remove_grant(rules, rules->grant_count - 1);
    free(rules->grants);
    doc_free(rules->logged);
    policy_free(rules->own);
    policy_free(rules->added);
    policy_free(rules->in_force);
}

/* A variable's value and a shell line can hold secrets, and the user's tastes are not policy. */
static void add_settings(const struct config *config, struct doc *event)
{
    static const char *const sections[] = {"network", "resolve", "files", "limits", "tripwires", "commands"};
    struct doc *array = doc_child_array(event, "settings");
    for (size_t i = 0; i < config->in_force.count; i++) {
        const struct setting *setting = &config->in_force.items[i];
        bool wanted = str_equal(setting->section, "session") && str_equal(setting->key, "env");
        int length = (int)strcspn(setting->value, wanted ? "=" : "");
        for (size_t j = 0; j < ARRAY_LENGTH(sections); j++)
            wanted |= str_equal(setting->section, sections[j]);
        AUTO_FREE char *text =
            str_format("%s.%s = %.*s", setting->section, setting->key, length, setting->value);
        if (wanted)
            doc_append(array, doc_of_string(text));
    }
}

int book_record_policy(struct session *session)
{
    AUTO_DOC struct doc *event = doc_event("policy");
    struct doc *array = doc_child_array(event, "rules");
    if (session->record.mode == MODE_TRUSTED) {
        doc_set_bool(event, "unrestricted", true);
    } else {
        const struct policy *policy = rules_policy(session);
        for (size_t i = 0; i < policy_count(policy); i++) {
            AUTO_FREE char *text = rule_describe(policy_rule(policy, i));
            doc_append(array, doc_of_string(text));
        }
        doc_set_int(event, "ask", (int64_t)hold_seconds(session));
    }
    add_settings(session->config, event);

    /* One edit is heard of several times: from each file that it touches, and from its command. */
    struct rules *rules = session->rules;
    if (rules->logged && doc_equal(rules->logged, event))
        return 0;
    if (session_record(session, event) < 0)
        return -1;
    doc_free(rules->logged);
    rules->logged = TAKE(event);
    return 0;
}

int book_handle_list(struct session *session, struct request *request, struct error *err UNUSED)
{
    AUTO_POLICY struct policy *own = policy_new();
    policy_add_all(own, session->rules->added);
    policy_add_all(own, session->rules->own);
    doc_set(request->reply, "rules", policy_encode(own));
    doc_set(request->reply, "answers", encode_grants(session->rules));
    doc_set_bool(request->reply, "open", session->rules->open_until_ms != 0);
    return 0;
}

int book_handle_revoke(struct session *session, struct request *request, struct error *err)
{
    struct rules *rules = session->rules;
    const char *text = doc_string(request->message->body, "rule", "");
    const char *preset = doc_string(request->message->body, "preset", NULL);
    struct pattern pattern = {0};
    if (!preset && pattern_parse(text, VERDICT_DENY, &pattern, err) < 0)
        return -1;

    AUTO_DOC struct doc *event = doc_event("revoke");
    doc_set_string(event, "rule", preset ? preset : text);
    session_record(session, event); /* if that fails, the network is closed anyway */

    AUTO_POLICY struct policy *unwanted = policy_new();
    for (size_t i = 0; i < policy_count(rules->own); i++) {
        const struct rule *rule = policy_rule(rules->own, i);
        if (preset ? str_equal(rule->via, preset) : pattern_equal(&rule->pattern, &pattern))
            policy_add(unwanted, rule);
    }
    book_remove(rules, unwanted);
    for (size_t i = rules->grant_count; !preset && i-- > 0;)
        if (pattern_equal(&rules->grants[i].pattern, &pattern))
            book_remove_grant(rules, i);
    book_changed(session);
    return 0;
}
