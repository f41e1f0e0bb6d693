#include "../shared/rules.h"

static const struct flag flags[] = {
    {"session", 's', "NAME", "show the decision for that session"},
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

static void print_untrusted(const struct policy_report *report, const struct target *target)
{
    for (size_t i = 0; i < report->untrusted.count; i++) {
        const struct setting *setting = &report->untrusted.items[i];
        AUTO_FREE char *text = would_allow(setting, target) ? setting_text(setting) : NULL;
        if (text)
            print_toned(TONE_WARNING, "  %s (%s:%u) does not count until `weir trust`\n", text, setting->file,
                        setting->line);
    }
}

static int explain_session(const struct policy *files, const struct named_rules *session, bool always,
                           const struct target *target, struct error *err)
{
    AUTO_POLICY struct policy *own = policy_new(), *all = policy_new();
    if (policy_add_entries(own, &session->own.rules, err) < 0)
        return -1;
    policy_add_all(all, files);
    policy_add_all(all, own);
    policy_set_open(all, !session->own.open          ? OPEN_NOT
                         : session->own.open_to_read ? OPEN_TO_READ
                                                     : OPEN_FULLY);
    if (always || session->own.open ||
        policy_decide(own, &(struct query){.target = *target}).verdict != VERDICT_ASK)
        explain(all, target, session->session);
    return 0;
}

static int run(const struct arguments *arguments, struct error *err)
{
    struct target target;
    const struct about about = flagged_session(arguments);
    AUTO_MESSAGE struct message reply = {0};
    AUTO_POLICY struct policy *files = policy_new();
    if (target_parse(operand(arguments, 0), &target, err) < 0 ||
        client_call(MESSAGE(service_policy, about, true, &target), NULL, &reply, err) < 0)
        return -1;
    const struct policy_report *report = BODY(&reply, service_policy_reply);
    if (policy_add_entries(files, &report->rules, err) < 0)
        return -1;
    if (!about.session) {
        explain(files, &target, NULL);
        print_untrusted(report, &target);
    }
    for (size_t i = 0; i < report->session_count; i++)
        if (explain_session(files, &report->sessions[i], about.session, &target, err) < 0)
            return -1;
    return EXIT_DONE;
}

const struct command cmd_explain = {
    .name = "explain",
    .group = GROUP_NETWORK,
    .rank = 60,
    .operands = "HOST[:PORT]",
    .summary = "show which rule decides a host",
    .details = "Shows the decision for a new session, and then for each running session that has a rule of "
               "its own. The port is 443 unless given. No DNS query is made.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
