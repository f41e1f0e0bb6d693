#include <stdlib.h>

#include "../shared/command.h"

static void print_remedy(const char *remedy)
{
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, remedy, "\n");
    for (size_t i = 0; i < lines.count; i++)
        print_toned(TONE_ACCENT, "%*s%s\n", i ? 16 : 14, "", lines.items[i]);
}

static void print_list(const char *heading, const struct strings *items, const char *otherwise)
{
    for (size_t i = 0; i < (items->count ?: 1); i++) {
        AUTO_FREE char *item = text_escape(items->count ? items->items[i] : otherwise);
        print_toned(TONE_FAINT, "  %-10s", i ? "" : heading);
        print_toned(TONE_PLAIN, "%s\n", item);
    }
}

static void print_report(const struct setup_report *report)
{
    print_toned(TONE_STRONG, "%s\n", report->agent);
    if (report->problem)
        print_toned(TONE_BAD, "  It cannot start: %s\n", report->problem);
    else
        print_list("provider", &report->providers, "none; its host would be a question");
    print_list("comes in", &report->brought, "nothing of yours");
    for (size_t i = 0; i < report->left_count; i++) {
        AUTO_FREE char *what = text_escape(report->left[i].what);
        print_toned(TONE_FAINT, "  %-10s", i ? "" : "stays out");
        print_toned(TONE_WARNING, "%s", what);
        print_toned(TONE_PLAIN, ": %s\n", report->left[i].why);
        print_remedy(report->left[i].remedy ?: "");
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    struct json_list rows = {0};
    if (client_call(MESSAGE(service_agents, .text = operand(arguments, 0) ?: ""), NULL, &reply, err) < 0)
        return -1;
    const struct setup_reports *reports = BODY(&reply, service_agents_reply);
    bool as_json = flag_given(arguments, "json");
    for (size_t i = 0; i < reports->count; i++) {
        if (as_json) {
            JSON_ADD(&rows, setup_report, &reports->items[i]);
            continue;
        }
        print_toned(TONE_PLAIN, "%s", i ? "\n" : "");
        print_report(&reports->items[i]);
    }
    if (as_json)
        print_json(&rows);
    else if (!reports->count)
        say("no agent with a profile is on your PATH; name one, as in `weir agents claude`");
    return EXIT_DONE;
}

const struct command cmd_agents = {
    .name = "agents",
    .group = GROUP_SETUP,
    .rank = 28,
    .operands = "[AGENT]",
    .summary = "show which of your agents' settings a session gets",
    .details = "For each agent on your PATH, or the one named, this shows its provider and credential, which "
               "of your settings a session here gets, and which stay outside and what to do about them.\n\n"
               "No secret is copied. A [gate.NAME] in your config.ini adds a secret to the requests for a "
               "host. An [mcp.NAME] runs an MCP server, with its secrets, outside the session.",
    .flags = (const struct flag[]){{"json", 0, NULL, "print JSON"}, {0}},
    .most_operands = 1,
    .run = run,
};
