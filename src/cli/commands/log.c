#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "../shared/command.h"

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
static void print_stored(struct bytes lines)
{
    for (size_t i = 0; i < lines.length; i++) {
        uint8_t byte = lines.data[i];
        putchar((byte >= ' ' && byte <= 0x7f) || byte == '\n' ? byte : '?');
    }
}

/* Once nobody reads any more, there is no point in following. */
static void print_entries(void *request, const struct message *report)
{
    const struct log_entries *entries = BODY_IF(report, service_says_entries);
    print_stored(buffer_bytes(&report->payload));
    for (size_t i = 0; entries && !((const struct log_request *)request)->stored && i < entries->count; i++)
        print_entry(&entries->items[i]);
    if (fflush(stdout) != 0) {
        say("printing the log: %m");
        _exit(EXIT_REFUSED);
    }
}

static int print_path(struct about about, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE_OF(service_log_path, &about), NULL, &reply, err) < 0)
        return -1;
    print_toned(TONE_PLAIN, "%s\n", BODY(&reply, service_log_path_reply)->text);
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *name = operand(arguments, 0);
    if ((name != NULL) == flag_given(arguments, "project"))
        return usage_error(arguments, "give either a session's name or --project");
    const char *lines = flag_value(arguments, "lines");
    int64_t last = -1;
    if (lines && !number_parse(lines, 0, INT32_MAX, &last))
        return usage_error(arguments, "--lines takes a number, not '%s'", lines);

    if (flag_given(arguments, "path"))
        return print_path(operand_session(arguments), err);

    struct log_request request = {operand_session(arguments), last, .follow = flag_given(arguments, "follow"),
                                  .stored = flag_given(arguments, "json")};
    if (client_call(MESSAGE_OF(service_log, &request),
                    &(struct interim){&service_reports, print_entries, &request}, NULL, err) == 0)
        return EXIT_DONE;
    if (name || err->code != ENODATA)
        return -1;
    say("this project's log is empty: its mode and trust have never been changed");
    return EXIT_DONE;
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
            {"project", 0, NULL, "show the project's log of mode and trust changes instead"},
            {0},
        },
    .most_operands = 1,
    .run = run,
};
