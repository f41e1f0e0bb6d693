#include "../shared/rules.h"

#include "weir/proto/rules.h"

static const struct flag flags[] = {
    {"session", 's', "NAME", "leave the other sessions' rules out"},
    {"json", 0, NULL, "print JSON"},
    {0},
};

/* A row of --json. */
struct rule_row {
    struct rule_entry rule;
    const char *session;
};

SHAPE(rule_row, INLINE(rule, rule_entry), NULLABLE(session))

struct listing {
    bool as_json;
    struct json_list json;
    struct table table;
};

static void add_row(struct table *table, const struct rule *rule, const char *session)
{
    char pattern[PATTERN_TEXT_SIZE];
    AUTO_FREE char *value = rule_value(rule), *source = rule_source(rule);
    bool denies = rule->verdict == VERDICT_DENY;
    if (table->count == 0)
        table_headings(table, "RULE", "DECISION", "FROM", NULL);
    table_add(table, TONE_STRONG, "%s", pattern_format(&rule->pattern, pattern));
    table_add(table, denies ? TONE_BAD : TONE_GOOD, "%s%s",
              !rule->limited ? ""
              : denies       ? "deny "
                             : "only ",
              value);
    if (!session)
        table_add(table, TONE_PLAIN, "%s", source);
    else if (rule->via || rule->file)
        table_add(table, TONE_PLAIN, "session %s: %s", session, source);
    else
        table_add(table, TONE_PLAIN, "session %s", session);
}

static void add_rules(struct listing *listing, const struct rule_entries *entries, const char *session)
{
    for (size_t i = 0; i < entries->count; i++) {
        AUTO(rule_clear) struct rule rule = {0};
        if (rule_from_entry(&entries->items[i], &rule, &(struct error){0}) < 0)
            continue;
        struct rule_row row = {entries->items[i], session};
        row.rule.requests = rule.limited ? &rule.requests : NULL;
        if (listing->as_json)
            JSON_ADD(&listing->json, rule_row, &row);
        else
            add_row(&listing->table, &rule, session);
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    const struct policy_report *report = load_policy(flagged_session(arguments), true, &reply, err);
    if (!report)
        return -1;
    struct listing listing = {flag_given(arguments, "json")};
    add_rules(&listing, &report->rules, NULL);
    for (size_t i = 0; i < report->session_count; i++) {
        const struct named_rules *each = &report->sessions[i];
        add_rules(&listing, &each->own.rules, each->session);
        add_rules(&listing, &each->own.answers, each->session);
        if (each->own.open)
            say("%s is open to every public host that no rule denies", each->session);
    }
    if (listing.as_json)
        print_json(&listing.json);
    else if (listing.table.count)
        table_print(&listing.table);
    else
        say("there are no rules, so every host is a question; `weir init` proposes some");
    say_notices(report);
    return EXIT_DONE;
}

const struct command cmd_rules = {
    .name = "rules",
    .group = GROUP_NETWORK,
    .rank = 40,
    .summary = "list the rules in force, and where each comes from",
    .flags = flags,
    .run = run,
};
