#include "../shared/command.h"
#include <stdio.h>

static void add_row(struct table *table, const struct machine_status *machine)
{
    AUTO_FREE char *gates = strings_join(&machine->gates, ", ");
    table_add(table, TONE_STRONG, "%s", machine->name);
    if (machine->problem)
        table_add(table, TONE_BAD, "unreachable");
    else
        table_add(table, TONE_GOOD, "ready%s%.20s", machine->release ? ", weir " : "",
                  machine->release ?: "");
    table_add(table, TONE_PLAIN, "%zu", machine->sessions);
    table_add(table, TONE_PLAIN, "%s %s", machine->ssh ? "ssh" : "kubernetes",
              machine->ssh ?: machine->kubernetes);
    table_add(table, TONE_PLAIN, "%s", *gates ? gates : "none");
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    struct json_list rows = {0};
    struct table table = {0};
    bool as_json = flag_given(arguments, "json"), all_ready = true;
    if (call_at_console(-1, MESSAGE(service_machines), &reply, err) < 0)
        return -1;
    const struct machine_list *list = BODY(&reply, service_machines_reply);
    if (!as_json && list->count)
        table_headings(&table, "NAME", "STATE", "SESSIONS", "REACHED BY", "LENT GATES", NULL);
    for (size_t i = 0; i < list->count; i++) {
        all_ready &= !list->items[i].problem;
        if (as_json)
            JSON_ADD(&rows, machine_status, &list->items[i]);
        else
            add_row(&table, &list->items[i]);
    }
    if (as_json)
        print_json(&rows);
    else if (list->count)
        table_print(&table);
    else
        say("no machines; `weir help machines` says how to add one");
    fflush(stdout);
    for (size_t i = 0; !as_json && i < list->count; i++)
        if (list->items[i].problem)
            say("%s%s%s", list->items[i].ssh ? "" : list->items[i].name, list->items[i].ssh ? "" : ": ",
                list->items[i].problem);
    return all_ready ? EXIT_DONE : EXIT_REFUSED;
}

const struct command cmd_machines = {
    .name = "machines",
    .group = GROUP_SETUP,
    .rank = 55,
    .summary = "list your other machines, and test the connection to each",
    .details = "`weir run --on NAME` and `weir new --on NAME` start a session there. A machine is a section "
               "of your config.ini:\n\n"
               "  [machine.big]\n"
               "  ssh   = me@big.example.com\n"
               "  gates = anthropic\n\n"
               "The machine needs weir installed, and ssh must reach it without asking. A gate that you list "
               "under `gates` gives that machine the whole credential. For a cluster, write `kubernetes = "
               "CONTEXT/NAMESPACE` and `image = REF` in place of `ssh`.\n\n"
               "Exits with 1 if one of them cannot be used.",
    .flags = (const struct flag[]){{"json", 0, NULL, "print JSON"}, {0}},
    .run = run,
};
