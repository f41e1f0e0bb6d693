#include "verdict.h"

#include "weir/client/inbox.h"
#include "weir/client/rules.h"

#include <errno.h>
#include <string.h>

int place_find(const struct arguments *arguments, struct place *out, struct error *err)
{
    const char *name = flag_value(arguments, "session");
    if (name) {
        if (client_find(name, &out->named, err) < 0)
            return -1;
        out->session = &out->named;
        out->project = &out->named.project;
    } else if (project_find(NULL, &out->found, err) == 0) {
        out->project = &out->found;
    } else if (err->code != ENOENT) {
        return -1;
    }
    return 0;
}

void place_release(struct place *place)
{
    project_release(&place->found);
    record_release(&place->named);
}

bool is_question_id(const char *word)
{
    return word[0] && !word[strspn(word, "0123456789")];
}

static int answer_question(const struct arguments *arguments, const struct answer *answer, char **done,
                           struct error *err)
{
    AUTO(inboxes_release) struct inboxes inboxes = {0};
    inboxes_load(&inboxes);
    const struct record *session = inboxes_find(&inboxes, answer->id);
    if (!session)
        return error_set(err, "there is no open question %s; `weir pending` lists those that are",
                         answer->id);
    const char *name = flag_value(arguments, "session");
    if (name && !str_equal(name, session->name) && !str_equal(name, session->id))
        return error_set(err, "question %s is from %s, not from %s", answer->id, session->name, name);
    return inbox_answer(session, answer, done, err);
}

void warn_if_preset(const char *rule, enum verdict verdict)
{
    if (strchr(rule, '.') || preset_check_name(rule, &(struct error){0}) < 0)
        return;
    if (verdict == VERDICT_ALLOW)
        say("'%s' is taken as the name of one host; for the preset, put `presets = %s` under [network]", rule,
            rule);
    else
        say("'%s' is taken as the name of one host, and none of the preset's is denied", rule);
}

static int add_rule(const struct arguments *arguments, const struct answer *answer, char **done,
                    struct error *err)
{
    AUTO_PLACE struct place place = {0};
    if (place_find(arguments, &place, err) < 0)
        return -1;
    warn_if_preset(answer->id, answer->verdict);
    struct rule_change change = {place.project, place.session, answer->id, answer->verdict, answer->scope};
    return rulebook_add(&change, done, err);
}

int verdict_run(const struct arguments *arguments, enum verdict verdict, struct error *err)
{
    struct answer answer = {.id = operand(arguments, 0), .verdict = verdict, .scope = SCOPE_SESSION};
    if (flag_given(arguments, "for") && scope_parse(flag_value(arguments, "for"), &answer.scope, err) < 0)
        return usage_error(arguments, "%s", err->message);

    bool is_id = is_question_id(answer.id);
    bool wildcard = flag_given(arguments, "wildcard");
    bool preset = verdict == VERDICT_ALLOW && flag_given(arguments, "preset");
    if ((wildcard && preset) || (!is_id && (wildcard || preset)))
        return usage_error(arguments,
                           "--wildcard or --preset widens the answer to one question, given by its id");
    answer.reach = wildcard ? REACH_WILDCARD : preset ? REACH_PRESET : REACH_EXACT;

    AUTO_FREE char *done = NULL;
    if ((is_id ? answer_question : add_rule)(arguments, &answer, &done, err) < 0)
        return -1;
    say("%s", done);
    return EXIT_DONE;
}

bool duration_flag(const struct arguments *arguments, int64_t *seconds)
{
    const char *text = flag_value(arguments, "for");
    if (!text || (duration_parse(text, seconds) && *seconds > 0))
        return true;
    usage_error(arguments, "'%s' is not a length of time; write 90s, 15m or 2h", text);
    return false;
}

char *setting_text(const struct setting *setting)
{
    return str_format("[%s] %s = %s", setting->section, setting->key, setting->value);
}

void say_notices(const struct config *config)
{
    for (size_t i = 0; i < config->notices.count; i++)
        say("%s", config->notices.items[i]);
}
