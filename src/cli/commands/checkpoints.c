#include "../outcome.h"

static void print_as_json(const struct work_stored *stored)
{
    AUTO_DOC struct doc *all = doc_array();
    for (size_t i = 0; i < stored->checkpoint_count; i++) {
        const struct work_checkpoint *checkpoint = &stored->checkpoints[i];
        struct doc *each = doc_append_object(all);
        doc_set_int(each, "n", checkpoint->n);
        doc_set_string(each, "time", time_label(checkpoint->time).text);
        doc_set_string(each, "commit", checkpoint->commit.hex);
        doc_set_int(each, "files", checkpoint->files);
        doc_set_string(each, "why", checkpoint->why);
    }
    print_json(all);
}

static void print_as_table(const struct work_stored *stored)
{
    struct table table = {0};
    table_headings(&table, "N", "AGE", "COMMIT", "FILES", "WHY", NULL);
    for (size_t i = 0; i < stored->checkpoint_count; i++) {
        const struct work_checkpoint *checkpoint = &stored->checkpoints[i];
        table_add(&table, TONE_STRONG, "%lld", (long long)checkpoint->n);
        table_add(&table, TONE_PLAIN, "%s", duration_label((clock_unix_ms() - checkpoint->time) / 1000).text);
        table_add(&table, TONE_FAINT, "%.12s", checkpoint->commit.hex);
        table_add(&table, TONE_PLAIN, "%lld", (long long)checkpoint->files);
        table_add(&table, TONE_PLAIN, "%s", checkpoint->why);
    }
    table_print(&table);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    AUTO_WORK_STORED struct work_stored stored = {0};
    if (session_operand(arguments, &record, err) < 0 || work_stored_load(record.dir, &stored, err) < 0)
        return -1;
    if (flag_given(arguments, "json"))
        print_as_json(&stored);
    else if (stored.checkpoint_count)
        print_as_table(&stored);
    else
        say("'%s' has no checkpoints", record.name);
    return EXIT_DONE;
}

const struct command cmd_checkpoints = {
    .name = "checkpoints",
    .group = GROUP_WORK,
    .rank = 50,
    .operands = "NAME",
    .summary = "list the states that a session can be rewound to",
    .details =
        "One is taken whenever writes settle, for each commit, at the end, and before each sync and rewind. "
        "FILES counts the files that then differed from the base. `git show COMMIT` shows one.",
    .flags = (const struct flag[]){{"json", 0, NULL, "print JSON"}, {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
