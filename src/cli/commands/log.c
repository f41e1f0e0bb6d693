#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "../command.h"
#include "weir/client/log.h"

static void print_entry(const struct log_entry *entry)
{
    static const enum tone tones[] = {
        [LOG_ROUTINE] = TONE_FAINT,   [LOG_PLAIN] = TONE_PLAIN,  [LOG_GRANTED] = TONE_GOOD,
        [LOG_WAITING] = TONE_WARNING, [LOG_ALARMING] = TONE_BAD,
    };
    struct tm local;
    struct label when = {"-"};
    if (entry->time_ms && localtime_r(&(time_t){entry->time_ms / 1000}, &local))
        (void)strftime(when.text, sizeof when.text, "%Y-%m-%d %H:%M:%S", &local);
    print_toned(TONE_FAINT, "%-19s  ", when.text);
    print_toned(tones[entry->weight], "%s\n", entry->sentence);
}

/* weir writes only printable ASCII, so a true line comes out byte for byte, and still verifies. */
static void print_line(const struct log_entry *entry)
{
    for (size_t i = 0; i < entry->line.length; i++) {
        uint8_t byte = entry->line.data[i];
        putchar(byte >= ' ' && byte <= 0x7f ? byte : '?');
    }
    putchar('\n');
}

static int print_entries(struct log_cursor *cursor, bool json, struct error *err)
{
    for (;;) {
        AUTO_LOG_ENTRY struct log_entry entry = {0};
        int found = log_next(cursor, &entry, err);
        if (found <= 0)
            return found == 0 && fflush(stdout) != 0 ? error_errno(err, "printing the log") : found;
        (json ? print_line : print_entry)(&entry);
    }
}

static int show(const struct arguments *arguments, const char *dir, size_t count, struct error *err)
{
    if (flag_given(arguments, "path")) {
        AUTO_FREE char *path = log_path(dir);
        print_toned(TONE_PLAIN, "%s\n", path);
        return EXIT_DONE;
    }

    AUTO_LOG struct log_cursor *cursor = log_open(dir, count, err);
    if (!cursor && err->code == ENOENT && flag_given(arguments, "project")) {
        say("this project's log is empty: its mode and trust have never been changed");
        return EXIT_DONE;
    }
    int more = cursor ? 1 : -1;
    while (more > 0) {
        if (print_entries(cursor, flag_given(arguments, "json"), err) < 0)
            return -1;
        more = flag_given(arguments, "follow") ? log_wait(cursor, err) : 0;
    }
    return more;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = operand(arguments, 0);
    if ((name != NULL) == flag_given(arguments, "project"))
        return usage_error(arguments, "give either a session's name or --project");
    const char *lines = flag_value(arguments, "lines");
    int64_t last = 0;
    if (lines && !number_parse(lines, 0, INT32_MAX, &last))
        return usage_error(arguments, "--lines takes a number, not '%s'", lines);

    AUTO_RECORD struct record record = {0};
    AUTO_PROJECT struct project project = {0};
    if ((name ? client_find(name, &record, err) : project_find(NULL, &project, err)) < 0)
        return -1;
    return show(arguments, name ? record.dir : project.state, lines ? (size_t)last : SIZE_MAX, err);
}

const struct command cmd_log = {
    .name = "log",
    .group = GROUP_EVIDENCE,
    .rank = 20,
    .operands = "NAME",
    .summary = "show what a session was allowed, refused and did",
    .details = "The log stays after its session has ended or been removed. 'weir audit verify' checks it.",
    .flags =
        (const struct flag[]){
            {"json", 0, NULL, "print the signed lines as they are stored"},
            {"follow", 'f', NULL, "go on printing until the session ends"},
            {"lines", 'n', "COUNT", "start with the last COUNT entries"},
            {"path", 0, NULL, "print only where the log is"},
            {"project", 0, NULL, "instead of a session's log, the project's: mode and trust"},
            {0},
        },
    .most_operands = 1,
    .run = run,
};
