#include "../shared/outcome.h"
#include <unistd.h>

/* A row of --json. */
struct checkpoint_row {
    int64_t n;
    const char *time;
    struct work_id commit;
    int64_t files;
    const char *why;
};

SHAPE(checkpoint_row, REQUIRED(n), REQUIRED(time), REQUIRED_AS(commit, work_id), REQUIRED(files),
      REQUIRED(why))

static void print_as_json(const struct work_saved *saved)
{
    struct json_list rows = {0};
    for (size_t i = 0; i < saved->checkpoint_count; i++) {
        const struct work_checkpoint *each = &saved->checkpoints[i];
        const struct label time = time_label(each->time);
        JSON_ADD(&rows, checkpoint_row,
                 &(struct checkpoint_row){each->n, time.text, each->commit, each->files, each->why});
    }
    print_json(&rows);
}

static void print_as_table(const struct work_saved *saved)
{
    struct table table = {0};
    table_headings(&table, "N", "AGE", "COMMIT", "FILES", "WHY", NULL);
    for (size_t i = 0; i < saved->checkpoint_count; i++) {
        const struct work_checkpoint *checkpoint = &saved->checkpoints[i];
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
    AUTO_MESSAGE struct message reply = {0};
    bool for_script = flag_given(arguments, "json") || !isatty(STDOUT_FILENO);
    if (client_call(MESSAGE(service_work, operand_session(arguments), for_script), NULL, &reply, err) < 0)
        return -1;
    const struct work_saved *saved = reply.content;
    if (flag_given(arguments, "json"))
        print_as_json(saved);
    else if (saved->checkpoint_count)
        print_as_table(saved);
    else
        say("'%s' has no checkpoints", operand(arguments, 0));
    if (!for_script && saved->checkpoint_count)
        say("`weir diff %s --checkpoint N` shows one", operand(arguments, 0));
    return EXIT_DONE;
}

const struct command cmd_checkpoints = {
    .name = "checkpoints",
    .group = GROUP_WORK,
    .rank = 50,
    .operands = "NAME",
    .summary = "list the states that a session can be rewound to",
    .details = "A checkpoint is a snapshot of the session's files. One is taken whenever writes settle, for "
               "each commit, at the end, and before each sync and rewind. The FILES column counts the files "
               "that the session had changed at that point. `weir diff NAME --checkpoint N` shows one.\n\n"
               "With --json, or into a pipe, this also copies the checkpoints into your repository, with no "
               "ref, so that `git show COMMIT` works. They stay there until `git gc` prunes them.",
    .flags = (const struct flag[]){{"json", 0, NULL, "print JSON"}, {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
