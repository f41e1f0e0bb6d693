#include "weir/policy.h"

static const char *const origin_names[] = {"admin", "user", "project", "profile", "gate", "session"};

const char *origin_name(enum origin origin)
{
    return origin_names[origin];
}

static const char *const scope_names[] = {"once", "session", "project", "always"};

const char *scope_name(enum scope scope)
{
    return scope_names[scope];
}

const char *scope_phrase(enum scope scope)
{
    static const char *const phrases[] = {"once", "for this session", "for this project",
                                          "for every project"};
    return phrases[scope];
}

int scope_parse(const char *text, enum scope *out, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LENGTH(scope_names); i++) {
        if (str_equal(text, scope_names[i])) {
            *out = (enum scope)i;
            return 0;
        }
    }
    return error_set(err, "'%s' is not once, session, project or always", text);
}

void rule_clear(struct rule *rule)
{
    strings_release(&rule->requests);
}

char *rule_value(const struct rule *rule)
{
    if (!rule->limited)
        return str_copy(verdict_name(rule->verdict));
    return rule->requests.count ? strings_join(&rule->requests, ", ") : str_copy("no requests");
}

char *rule_describe(const struct rule *rule)
{
    char pattern[PATTERN_TEXT_SIZE];
    pattern_format(&rule->pattern, pattern);
    const char *verb = rule->verdict == VERDICT_ASK ? "limit" : verdict_name(rule->verdict);
    if (!rule->limited)
        return str_format("%s %s", verb, pattern);
    AUTO_FREE char *value = rule_value(rule);
    return str_format("%s %s (%s)", verb, pattern, value);
}

char *rule_source(const struct rule *rule)
{
    struct buffer text = {0};
    if (rule->file)
        buffer_addf(&text, rule->line ? "%s:%u" : "%s", rule->file, rule->line);
    else if (rule->origin == ORIGIN_SESSION)
        buffer_add_text(&text, "this session");

    bool bundled = rule->origin == ORIGIN_PROFILE || rule->origin == ORIGIN_GATE;
    if (rule->via)
        buffer_addf(&text, "%s%s %s", text.length ? ", " : "", bundled ? origin_name(rule->origin) : "preset",
                    rule->via);
    if (text.length == 0)
        buffer_add_text(&text, origin_name(rule->origin));
    return buffer_take(&text);
}
