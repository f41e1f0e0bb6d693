#include "../shared/command.h"

static const struct {
    const char *word;
    enum tone tone;
} results[] = {
    [CHECK_HOLDS] = {"ok", TONE_GOOD},
    [CHECK_FAILED] = {"failed", TONE_BAD},
    [CHECK_SKIPPED] = {"skipped", TONE_WARNING},
};

static void print_as_table(const struct checks *checks)
{
    struct table table = {0};
    table_headings(&table, "RESULT", "AREA", "CHECK", NULL);
    for (size_t i = 0; i < checks->count; i++) {
        const struct check *check = &checks->items[i];
        table_add(&table, results[check->result].tone, "%s", results[check->result].word);
        table_add(&table, TONE_PLAIN, "%s", check->area);
        table_add(&table, TONE_PLAIN, "%s%s%s", check->claim, check->detail ? ": " : "",
                  check->detail ? check->detail : "");
    }
    table_print(&table);
}

static void print_as_json(const struct checks *checks)
{
    struct json_list rows = {0};
    for (size_t i = 0; i < checks->count; i++)
        JSON_ADD(&rows, check, &checks->items[i]);
    print_json(&rows);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    options.runtime = str_copy(flag_value(arguments, "runtime"));
    options.image = str_copy(flag_value(arguments, "image"));
    options.powers = (struct powers){flag_given(arguments, "sudo"), flag_given(arguments, "docker")};

    AUTO_MESSAGE struct message reply = {0};
    if (call_at_console(-1, MESSAGE(service_verify, .options = &options), &reply, err) < 0)
        return -1;
    const struct checks *checks = reply.content;

    (flag_given(arguments, "json") ? print_as_json : print_as_table)(checks);
    size_t failed = 0;
    for (size_t i = 0; i < checks->count; i++)
        failed += checks->items[i].result == CHECK_FAILED;
    if (failed)
        return error_set(err,
                         "%zu of %zu checks failed; do not rely on the sandbox here, and run 'weir doctor'",
                         failed, checks->count);
    return EXIT_DONE;
}

const struct command cmd_verify = {
    .name = "verify",
    .group = GROUP_EVIDENCE,
    .rank = 10,
    .summary = "test from inside that the sandbox holds",
    .details =
        "Starts a real session under this project's policy, and tries files, git, variables, processes, "
        "sockets, DNS, TCP, UDP and privileges from inside it. It aims only at marker files and "
        "listeners that it makes itself, and leaves nothing behind.",
    .flags =
        (const struct flag[]){
            {"json", 0, NULL, "print the checks as JSON"},
            {"runtime", 0, "bubblewrap|gvisor|microvm", "try this runtime"},
            {"image", 0, "REF", "try this image"},
            {"sudo", 0, NULL, "run the tests as root too"},
            {"docker", 0, NULL, "run the tests as root and from a Docker container too"},
            {0},
        },
    .run = run,
};
