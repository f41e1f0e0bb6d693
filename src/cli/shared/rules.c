#include "rules.h"

#include <errno.h>
#include <string.h>

struct about flagged_session(const struct arguments *arguments)
{
    return (struct about){.session = flag_value(arguments, "session")};
}

const struct policy_report *load_policy(struct about about, bool with_sessions, struct message *reply,
                                        struct error *err)
{
    return client_call(MESSAGE(service_policy, about, with_sessions), NULL, reply, err) < 0 ? NULL
                                                                                            : reply->content;
}

bool is_question_id(const char *word)
{
    return word[0] && !word[strspn(word, "0123456789")];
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

int rule_command_run(const struct arguments *arguments, enum verdict verdict, struct error *err)
{
    struct answer answer = {.id = operand(arguments, 0), .verdict = verdict, .scope = SCOPE_SESSION};
    if (flag_given(arguments, "for") && scope_parse(flag_value(arguments, "for"), &answer.scope, err) < 0)
        return usage_error(arguments, "%s", err->message);

    bool is_id = is_question_id(answer.id);
    bool wildcard = flag_given(arguments, "wildcard");
    bool preset = verdict == VERDICT_ALLOW && flag_given(arguments, "preset");
    answer.read = verdict == VERDICT_ALLOW && flag_given(arguments, "read");
    if ((wildcard && preset) || (!is_id && (wildcard || preset)))
        return usage_error(arguments,
                           "--wildcard or --preset widens the answer to one question, given by its id");
    answer.reach = wildcard ? REACH_WILDCARD : preset ? REACH_PRESET : REACH_EXACT;

    if (!is_id)
        warn_if_preset(answer.id, verdict);
    const struct about about = flagged_session(arguments);
    return call_and_say(
        is_id ? MESSAGE(service_answer, about, answer)
              : MESSAGE(service_add_rule, about, {answer.id, verdict, answer.scope, answer.read}),
        err);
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

void say_notices(const struct policy_report *report)
{
    for (size_t i = 0; i < report->notices.count; i++)
        say("%s", report->notices.items[i]);
}
