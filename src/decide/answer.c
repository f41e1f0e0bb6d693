/* What an answer does, and how it is undone. */
#include "state.h"

#include <errno.h>
#include <stdlib.h>

/* An answer to a question, or a rule given without one. */
struct choice {
    enum verdict verdict;
    enum scope scope;
    struct pattern pattern;
    char *preset;  /* instead of the pattern */
    char *request; /* the rule lists only this one */
    const struct open_question *question;
    bool read;
};

static void choice_release(struct choice *choice)
{
    free(choice->request);
    free(choice->preset);
}

static void answered_release(struct answered *answered)
{
    free(answered->id);
    free(answered->command);
    subject_release(&answered->subject);
    free(answered->summary);
    policy_free(answered->added);
    free(answered->section);
    free(answered->key);
    free(answered->value);
    *answered = (struct answered){0};
}

void answers_release(struct decider *decider)
{
    for (size_t i = 0; i < MAX_ANSWERS_KEPT; i++)
        answered_release(&decider->answers[i]);
}

static int check_verdict(const struct choice *choice, struct error *err)
{
    if (choice->read && (choice->verdict != VERDICT_ALLOW || choice->scope == SCOPE_ONCE))
        return error_set(err, "reading is allowed for the session or longer, and not once");
    return choice->verdict == VERDICT_ASK ? error_set(err, "an answer is allow or deny") : 0;
}

/* For a web port, the rule that a person would write: the name alone. As a deny, that covers every port, so
 * it is not used where it would cut off a port that is allowed. */
static void usual_pattern(struct decider *decider, const struct subject *subject, struct choice *choice)
{
    struct target target = subject_target(subject);
    pattern_from_target(&target, &choice->pattern);
    if (choice->pattern.kind != PATTERN_NAME || choice->scope == SCOPE_ONCE ||
        (target.port != 80 && target.port != 443))
        return;
    struct decision elsewhere =
        policy_decide(decider_policy(decider), &(struct query){.target.host = target.host});
    if (choice->verdict == VERDICT_ALLOW || elsewhere.verdict != VERDICT_ALLOW)
        choice->pattern.ports = PORTS_UNSTATED;
}

static int choose_request(struct decider *decider, const struct subject *subject, struct choice *choice,
                          struct error *err)
{
    if (choice->scope == SCOPE_ONCE)
        return 0;
    if (choice->verdict == VERDICT_ALLOW && subject->method && !subject->detail)
        choice->request = request_pattern_exact(subject->method, subject->path);
    if (!choice->request && choice->scope != SCOPE_SESSION)
        return error_set(err, "no rule can say that about this request; answer once, or for the session");

    const struct rule *limit = policy_decide(decider_policy(decider), &subject->query).rule;
    if (choice->request && limit && limit->pattern.kind == PATTERN_NAME)
        choice->pattern = limit->pattern;
    else if (!choice->request && subject->query.target.port != 443)
        pattern_from_target(&subject->query.target, &choice->pattern);
    return 0;
}

/* Dialled bare, a wholly allowed address would be a way around the request rules of the name that led to it.
 * A list of requests lets the name through just the same. */
static void limit_address(struct decider *decider, const struct subject *subject, struct choice *choice)
{
    if (choice->verdict == VERDICT_ALLOW && choice->scope != SCOPE_ONCE &&
        policy_decide(decider_policy(decider), &subject->query).inspect)
        choice->request = str_copy("HEAD /");
}

static int choose_rule(struct decider *decider, enum reach reach, struct choice *choice, struct error *err)
{
    const struct open_question *question = choice->question;
    usual_pattern(decider, &question->subject, choice);
    if (question->subject.ground == GROUND_ADDRESS)
        limit_address(decider, &question->subject, choice);
    if (choice->read && question->subject.ground != GROUND_NO_RULE &&
        (question->subject.ground != GROUND_REQUEST || !question->subject.query.reads ||
         question->subject.detail))
        return error_set(err, "question %s is not about reading a host", question->id);
    if (choice->read && reach != REACH_PRESET)
        choice->request = str_copy(REQUEST_READ);
    if (reach == REACH_EXACT)
        return question->subject.ground == GROUND_REQUEST && !choice->read
                   ? choose_request(decider, &question->subject, choice, err)
                   : 0;
    if (choice->scope == SCOPE_ONCE)
        return error_set(err, "a wildcard or a preset cannot be given once; give it for the session");
    if (reach == REACH_WILDCARD && question->wildcard)
        return pattern_parse(question->wildcard, choice->verdict, &choice->pattern, err);
    if (reach != REACH_PRESET || !question->preset || choice->verdict != VERDICT_ALLOW)
        return error_set(err, "question %s offers no such answer", question->id);
    choice->preset = str_format("%s%s", question->preset, choice->read ? PRESET_READ : "");
    return 0;
}

static char *rule_text(const struct choice *choice)
{
    char pattern[PATTERN_TEXT_SIZE];
    pattern_format(&choice->pattern, pattern);
    const struct subject *subject = choice->question ? &choice->question->subject : NULL;
    if (choice->preset)
        return str_format("the %s preset", choice->preset);
    if (choice->read)
        return str_format("reading %s", pattern);
    if (subject && subject->detail)
        return str_format("%s (%.200s)", pattern, subject->detail);
    if (subject && subject->method)
        return str_format("%s (%s %.200s)", pattern, subject->method, subject->path);
    return str_copy(pattern);
}

static int log_answer(const struct decider *decider, const struct choice *choice, const char *rule,
                      struct error *err)
{
    struct answer_event event = {.rule = rule,
                                 .decision = choice->verdict,
                                 .scope = choice->scope,
                                 .by = ruled_by_name(RULED_BY_USER)};
    if (choice->question) {
        event.id = choice->question->id;
        event.target = choice->question->subject.query.target;
    }
    if (decider_log(decider, MESSAGE_OF(event_answer, &event)) < 0)
        return error_set(err, "the answer cannot be written to the session's log, so it does not count");
    return 0;
}

static void grant(struct decider *decider, const struct choice *choice)
{
    struct grant grant = {
        .pattern = choice->pattern, .verdict = choice->verdict, .once = choice->scope == SCOPE_ONCE};
    if (choice->question) {
        const struct subject *subject = &choice->question->subject;
        grant.id = choice->question->id;
        grant.method = subject->method;
        grant.path = subject->path;
        grant.detail = subject->detail;
        grant.size = subject->size;
        grant.digest = subject->digest;
    }
    grant_add(decider, &grant);
}

static int keep_for_session(struct decider *decider, const struct choice *choice, struct policy *added,
                            struct error *err)
{
    AUTO(preset_release) struct preset preset = {0};
    if (choice->preset)
        return decider->world.preset_load(choice->preset, &preset, err) < 0
                   ? -1
                   : own_rules_add(decider, preset.policy, added, err);

    AUTO(rule_clear)
    struct rule rule = {choice->pattern, choice->verdict, .limited = choice->request != NULL};
    if (choice->request)
        strings_add(&rule.requests, choice->request);
    AUTO_POLICY struct policy *one = policy_new();
    policy_add(one, &rule);
    return own_rules_add(decider, one, added, err);
}

static struct config_edit edit_of(const struct answered *answered)
{
    return (struct config_edit){answered->scope == SCOPE_PROJECT ? ORIGIN_PROJECT : ORIGIN_USER,
                                NULL,
                                answered->section,
                                answered->key,
                                answered->value,
                                answered->copy_only};
}

static void spell_rule(const struct choice *choice, char **section, char **key, char **value)
{
    char pattern[PATTERN_TEXT_SIZE];
    *section = str_copy(choice->preset ? "network" : "hosts");
    *key = str_copy(choice->preset ? "presets" : pattern_format(&choice->pattern, pattern));
    *value = str_copy(choice->preset ?: choice->request ?: verdict_name(choice->verdict));
}

static int keep_in_file(struct decider *decider, const struct choice *choice, struct answered *answered,
                        struct error *err)
{
    spell_rule(choice, &answered->section, &answered->key, &answered->value);
    int changed = decider->world.config_add(decider->world.owner, edit_of(answered), err);
    answered->copy_only = changed == 0;
    return changed < 0 ? -1 : 0;
}

static int keep(struct decider *decider, const struct choice *choice, struct answered *answered,
                struct error *err)
{
    if (choice->scope >= SCOPE_PROJECT)
        return keep_in_file(decider, choice, answered, err);
    if (choice->scope == SCOPE_SESSION &&
        (choice->request || choice->question->subject.ground != GROUND_REQUEST)) {
        answered->added = policy_new();
        return keep_for_session(decider, choice, answered->added, err);
    }
    answered->granted = choice->scope == SCOPE_SESSION || TAILQ_EMPTY(&choice->question->holds);
    if (answered->granted)
        grant(decider, choice);
    return 0;
}

/* One approval of a request lets one request through. Those behind it are a new question. */
static void settle(struct decider *decider, struct open_question *question, const struct choice *choice)
{
    struct hold *first = TAILQ_FIRST(&question->holds);
    if (first && choice->scope == SCOPE_ONCE && choice->verdict == VERDICT_ALLOW &&
        question->subject.ground == GROUND_REQUEST) {
        hold_settle(decider, first, VERDICT_ALLOW, RULED_BY_USER);
        if (!TAILQ_EMPTY(&question->holds)) {
            question_announce(decider, question);
            return;
        }
    }
    question_close(decider, question, choice->verdict, RULED_BY_USER);
}

static char *confirmation(const struct choice *choice, const char *rule)
{
    return str_format("%s %s %s", choice->verdict == VERDICT_ALLOW ? "allowed" : "denied", rule,
                      scope_phrase(choice->scope));
}

int decider_answer(struct decider *decider, const struct answer *answer, char **done, struct error *err)
{
    const char *id = answer->id;
    struct open_question *question = question_find(decider, id);
    if (!question)
        return error_set(err, "question %s is no longer open; `weir pending` lists those that are", id);
    AUTO(choice_release)
    struct choice choice = {answer->verdict, answer->scope, .question = question, answer->read};
    if (question->subject.once_only && choice.verdict == VERDICT_ALLOW && choice.scope == SCOPE_SESSION)
        choice.scope = SCOPE_ONCE;
    if (check_verdict(&choice, err) < 0 || choose_rule(decider, answer->reach, &choice, err) < 0)
        return -1;

    AUTO(answered_release)
    struct answered answered = {.id = str_copy(id),
                                .command = str_copy(question->command),
                                .scope = choice.scope,
                                .summary = rule_text(&choice)};
    subject_copy(&question->subject, &answered.subject);
    if (log_answer(decider, &choice, answered.summary, err) < 0 || keep(decider, &choice, &answered, err) < 0)
        return -1;
    *done = confirmation(&choice, answered.summary);
    /* Only an answer makes a host known, so an agent cannot make one look familiar by asking. */
    decider->world.make_known(decider->world.owner, &question->subject.query.target.host);
    settle(decider, question, &choice);

    struct answered *slot = &decider->answers[decider->answer_count++ % MAX_ANSWERS_KEPT], oldest = *slot;
    *slot = answered;
    answered = oldest;
    questions_review(decider, RULED_BY_USER);
    return 0;
}

int decider_rule_for(struct decider *decider, const struct question *question, const struct answer *answer,
                     struct saved_rule *out, struct error *err)
{
    const struct open_question asked = question_of_another(question);
    AUTO(choice_release)
    struct choice choice = {answer->verdict, answer->scope, .question = &asked, answer->read};
    if (check_verdict(&choice, err) < 0 || choose_rule(decider, answer->reach, &choice, err) < 0)
        return -1;
    AUTO_FREE char *rule = rule_text(&choice);
    spell_rule(&choice, &out->section, &out->key, &out->value);
    out->done = confirmation(&choice, rule);
    return 0;
}

void saved_rule_release(struct saved_rule *rule)
{
    free(rule->section);
    free(rule->key);
    free(rule->value);
    free(rule->done);
    *rule = (struct saved_rule){0};
}

/* Serves the questions that are open under the pattern, or else waits for the next. */
static void give_once(struct decider *decider, const struct choice *choice)
{
    bool served = false;
    for (struct open_question *next, *question = TAILQ_FIRST(&decider->questions); question;
         question = next) {
        next = TAILQ_NEXT(question, link);
        struct target target = subject_target(&question->subject);
        if (question->subject.ground == GROUND_REQUEST ||
            !pattern_matches(&choice->pattern, choice->verdict, &target))
            continue;
        served |= !TAILQ_EMPTY(&question->holds);
        question_close(decider, question, choice->verdict, RULED_BY_USER);
    }
    if (!served)
        grant(decider, choice);
}

int decider_add_rule(struct decider *decider, const struct rule_request *request, char **done,
                     struct error *err)
{
    AUTO(choice_release)
    struct choice choice = {request->verdict, request->scope,
                            .request = request->read ? str_copy(REQUEST_READ) : NULL, .read = request->read};
    if (check_verdict(&choice, err) < 0 ||
        pattern_parse(request->rule, choice.verdict, &choice.pattern, err) < 0)
        return -1;
    if (choice.scope > SCOPE_SESSION)
        return error_set(err, "a session keeps a rule once, or for itself");

    AUTO_FREE char *rule = rule_text(&choice);
    if (log_answer(decider, &choice, rule, err) < 0)
        return -1;
    if (choice.scope == SCOPE_ONCE)
        give_once(decider, &choice);
    else if (keep_for_session(decider, &choice, NULL, err) < 0)
        return -1;
    *done = confirmation(&choice, rule);
    questions_review(decider, RULED_BY_USER);
    return 0;
}

static int undo(struct decider *decider, const struct answered *answered, struct error *err)
{
    if (answered->section)
        return decider->world.config_remove(decider->world.owner, edit_of(answered), err) < 0 ? -1 : 0;
    if (answered->added) {
        own_rules_remove(decider, answered->added);
        return 0;
    }
    for (size_t i = 0; answered->granted && i < decider->grant_count; i++) {
        if (str_equal(decider->grants[i].id, answered->id)) {
            grant_remove(decider, i);
            return 0;
        }
    }
    return error_set(err, "that answer has been used, and left no rule to take back");
}

void answers_ask_again(struct decider *decider)
{
    for (size_t i = 0; i < MAX_ANSWERS_KEPT; i++) {
        struct answered *answered = &decider->answers[i];
        if (!answered->taken_back)
            continue;
        enum verdict verdict = policy_decide(decider_policy(decider), &answered->subject.query).verdict;
        if (verdict == VERDICT_ASK || (verdict == VERDICT_ALLOW && answered->subject.detail))
            question_open(decider, &answered->subject, answered->command);
        answered_release(answered);
    }
}

int decider_take_back(struct decider *decider, const char *id, struct error *err)
{
    struct answered *answered = NULL;
    for (size_t i = 0; i < MAX_ANSWERS_KEPT; i++)
        if (str_equal(decider->answers[i].id, id) && !decider->answers[i].taken_back)
            answered = &decider->answers[i];
    if (!answered)
        return error_coded(
            err, ENOENT, "the answer to %s cannot be taken back any more; `weir revoke` removes a rule", id);

    if (undo(decider, answered, err) < 0)
        return -1;
    decider_log(decider, MESSAGE(event_revoke, id, answered->summary));
    answered->taken_back = true;
    if (!answered->section) { /* else the rules change with the next decider_configure() */
        questions_review(decider, RULED_BY_USER);
        answers_ask_again(decider);
    }
    return 0;
}
