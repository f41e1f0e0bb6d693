#include "../verdict.h"

#include "weir/client/rules.h"

static const struct flag flags[] = {
    {"session", 's', "NAME", "as that session decides it"},
    {0},
};

static void print_rule(const char *lead, const struct rule *rule)
{
    AUTO_FREE char *text = rule_describe(rule), *source = rule_source(rule);
    print_toned(TONE_PLAIN, "  %s %s (%s)\n", lead, text, source);
}

static void print_others(const struct policy *policy, const struct target *target,
                         const struct decision *decision)
{
    const struct target any_port = {.host = target->host};
    for (size_t i = 0; i < policy_count(policy); i++) {
        const struct rule *rule = policy_rule(policy, i);
        if (rule == decision->rule)
            continue;
        if (pattern_matches(&rule->pattern, rule->verdict, target))
            print_rule(decision->verdict == VERDICT_DENY && rule->verdict != VERDICT_DENY ? "which beats"
                                                                                          : "also",
                       rule);
        else if (decision->verdict == VERDICT_ASK && rule->verdict == VERDICT_ALLOW &&
                 pattern_matches(&rule->pattern, rule->verdict, &any_port))
            print_rule("another port is covered by", rule);
    }
}

static void explain(const struct policy *policy, const struct target *target, const char *session)
{
    static const enum tone tones[] = {TONE_WARNING, TONE_GOOD, TONE_BAD};

    char text[PATTERN_TEXT_SIZE];
    struct decision decision = policy_decide(policy, &(struct query){.target = *target});
    print_toned(TONE_STRONG, "%s%s%s: ", target_format(target, text), session ? " in " : "",
                session ? session : "");
    print_toned(tones[decision.verdict], "%s%s\n", verdict_name(decision.verdict),
                decision.verdict == VERDICT_ALLOW && decision.inspect ? ", for the listed requests" : "");
    if (decision.rule)
        print_rule("by", decision.rule);
    else
        print_toned(TONE_PLAIN,
                    decision.ground == GROUND_OPEN ? "  by `weir open`\n" : "  no rule covers it\n");
    print_others(policy, target, &decision);
}

static bool would_allow(const struct setting *setting, const struct target *target)
{
    struct error ignored;
    struct pattern pattern;
    if (str_equal(setting->section, "hosts"))
        return pattern_parse(setting->key, VERDICT_ALLOW, &pattern, &ignored) == 0 &&
               pattern_matches(&pattern, VERDICT_ALLOW, target);
    AUTO(preset_release) struct preset preset = {0};
    return str_equal(setting->key, "presets") && preset_load(setting->value, &preset, &ignored) == 0 &&
           policy_decide(preset.policy, &(struct query){.target = *target}).verdict == VERDICT_ALLOW;
}

static void print_untrusted(const struct config *config, const struct target *target)
{
    for (size_t i = 0; i < config->untrusted.count; i++) {
        const struct setting *setting = &config->untrusted.items[i];
        AUTO_FREE char *text = would_allow(setting, target) ? setting_text(setting) : NULL;
        if (text)
            print_toned(TONE_WARNING, "  %s (%s:%u) does not count until `weir trust`\n", text, setting->file,
                        setting->line);
    }
}

static bool has_a_say(const struct session_rules *session, const struct target *target)
{
    struct decision own = policy_decide(session->policy, &(struct query){.target = *target});
    return session->open || own.verdict != VERDICT_ASK;
}

static int run(const struct arguments *arguments, struct error *err)
{
    struct target target;
    AUTO_PLACE struct place place = {0};
    AUTO_RULEBOOK struct rulebook book = {0};
    if (target_parse(operand(arguments, 0), &target, err) < 0 || place_find(arguments, &place, err) < 0 ||
        rulebook_load(place.project, place.session, &book, err) < 0)
        return -1;

    if (!place.session) {
        explain(book.config->policy, &target, NULL);
        print_untrusted(book.config, &target);
    }
    for (size_t i = 0; i < book.session_count; i++) {
        if (!place.session && !has_a_say(&book.sessions[i], &target))
            continue;
        AUTO_POLICY struct policy *policy = rulebook_policy(&book, &book.sessions[i]);
        explain(policy, &target, book.sessions[i].record.name);
    }
    return EXIT_DONE;
}

const struct command cmd_explain = {
    .name = "explain",
    .group = GROUP_NETWORK,
    .rank = 60,
    .operands = "HOST[:PORT]",
    .summary = "show which rule decides a host",
    .details =
        "First for a new session, then for each running one that has a rule of its own. The port is 443 "
        "unless given. Nothing is looked up.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
