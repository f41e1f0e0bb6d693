#include "../verdict.h"

#include "weir/client/rules.h"
#include "weir/proto/rules.h"

static const struct flag flags[] = {
    {"session", 's', "NAME", "leave the other sessions' rules out"},
    {"json", 0, NULL, "for scripts"},
    {0},
};

/* One of the two is filled. */
struct listing {
    struct doc *json;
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

static void add_policy(struct listing *listing, const struct policy *policy, const char *session)
{
    for (size_t i = 0; i < policy_count(policy); i++) {
        if (!listing->json) {
            add_row(&listing->table, policy_rule(policy, i), session);
            continue;
        }
        struct doc *doc = rule_encode(policy_rule(policy, i));
        doc_set_string(doc, "session", session);
        doc_append(listing->json, doc);
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_PLACE struct place place = {0};
    AUTO_RULEBOOK struct rulebook book = {0};
    if (place_find(arguments, &place, err) < 0 || rulebook_load(place.project, place.session, &book, err) < 0)
        return -1;

    AUTO_DOC struct doc *json = flag_given(arguments, "json") ? doc_array() : NULL;
    struct listing listing = {.json = json};
    add_policy(&listing, book.config->policy, NULL);
    for (size_t i = 0; i < book.session_count; i++) {
        const struct session_rules *session = &book.sessions[i];
        add_policy(&listing, session->policy, session->record.name);
        add_policy(&listing, session->answers, session->record.name);
        if (session->open)
            say("%s is open to every public host that no rule denies", session->record.name);
    }
    if (json)
        print_json(json);
    else if (listing.table.count)
        table_print(&listing.table);
    else
        say("there are no rules, so every host is a question; `weir init` proposes some");
    say_notices(book.config);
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
