#include "../verdict.h"

#include "weir/client/mode.h"

#include <stdio.h>
#include <termios.h>
#include <unistd.h>

static const struct flag flags[] = {
    {"for", 0, "DURATION", "return to sandboxed after this long"},
    {"why", 0, "TEXT", "the reason, for the log"},
    {"yes", 'y', NULL, "do not ask"},
    {"running", 0, "leave|stop|resume", "with sandboxed: what becomes of trusted sessions that still run"},
    {0},
};

static int show(const struct project *project, struct error *err)
{
    AUTO(project_mode_clear) struct project_mode mode = {0};
    if (mode_current(project, &mode, err) < 0)
        return -1;
    print_toned(mode.mode == MODE_TRUSTED ? TONE_WARNING : TONE_GOOD, "%s", mode_name(mode.mode));
    if (mode.until)
        print_toned(TONE_PLAIN, " for another %s", duration_label(mode.until - clock_unix_ms() / 1000).text);
    if (mode.why) {
        AUTO_FREE char *why = text_escape(mode.why);
        print_toned(TONE_PLAIN, " (%s)", why);
    }
    print_toned(TONE_PLAIN, "\n");
    return EXIT_DONE;
}

static int switch_to_trusted(const struct arguments *arguments, const struct project *project,
                             int64_t seconds, struct error *err)
{
    AUTO_FREE char *question =
        str_format("new sessions of %s will run as you, in the real checkout, with your "
                   "files, keys and network. Switch to trusted mode?",
                   project_name(project));
    if (mode_check(project, MODE_TRUSTED, err) < 0 || confirm(arguments, question, err) < 0 ||
        mode_switch(project, MODE_TRUSTED, seconds, flag_value(arguments, "why"), err) < 0)
        return -1;
    if (seconds)
        say("sessions that start in the next %s are trusted, and unrestricted", duration_label(seconds).text);
    else
        say("new sessions are trusted, and unrestricted, until `weir mode sandboxed`");
    return EXIT_DONE;
}

/* 'l', 's' or 'r'. */
static int fate_of(const struct arguments *arguments, const struct record *session)
{
    if (flag_given(arguments, "running"))
        return flag_value(arguments, "running")[0];
    if (flag_given(arguments, "yes") || !isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return 'l';
    tcflush(STDIN_FILENO, TCIFLUSH);
    fprintf(stderr, "weir: %s still runs trusted: [s]top it, [r]esume it sandboxed, or [L]eave it? ",
            session->name);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, stdin) < 0)
        return 'l';
    str_lower(line);
    return str_trim(line)[0];
}

static int settle(const struct record *session, int fate, struct error *err)
{
    AUTO(ending_release) struct ending ending = {0};
    if (fate != 's' && fate != 'r') {
        say("%s still runs in trusted mode; `weir mode sandboxed --running stop` stops it, and `--running "
            "resume` "
            "moves it into a sandbox",
            session->name);
        return 0;
    }
    if (fate == 's' ? client_stop(session, &ending, err) < 0 : mode_resume_sandboxed(session, NULL, err) < 0)
        return -1;
    say(fate == 's' ? "stopped %s" : "%s now runs in a sandbox", session->name);
    return 0;
}

static int switch_to_sandboxed(const struct arguments *arguments, const struct project *project,
                               struct error *err)
{
    if (mode_switch(project, MODE_SANDBOXED, 0, flag_value(arguments, "why"), err) < 0)
        return -1;
    say("new sessions are sandboxed");
    AUTO_RECORDS struct records trusted = {0};
    mode_trusted_sessions(project, &trusted);
    int status = EXIT_DONE;
    for (size_t i = 0; i < trusted.count; i++) {
        if (settle(&trusted.items[i], fate_of(arguments, &trusted.items[i]), err) < 0) {
            say("%s", err->message);
            status = EXIT_REFUSED;
        }
    }
    return status;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *word = operand(arguments, 0);
    enum mode mode = MODE_SANDBOXED;
    int64_t seconds = 0;
    if (word && mode_parse(word, &mode, err) < 0)
        return usage_error(arguments, "%s", err->message);
    if (!duration_flag(arguments, &seconds))
        return EXIT_USAGE;
    if (!word && arguments->flag_count)
        return usage_error(arguments, "name the mode to switch to");
    if (mode == MODE_TRUSTED ? flag_given(arguments, "running") : seconds != 0)
        return usage_error(arguments, "--for goes with trusted, and --running with sandboxed");

    AUTO_PROJECT struct project project = {0};
    if (project_find(NULL, &project, err) < 0)
        return -1;
    if (!word)
        return show(&project, err);
    return mode == MODE_TRUSTED ? switch_to_trusted(arguments, &project, seconds, err)
                                : switch_to_sandboxed(arguments, &project, err);
}

const struct command cmd_mode = {
    .name = "mode",
    .group = GROUP_PROJECT,
    .rank = 10,
    .operands = "[sandboxed|trusted]",
    .summary = "show or switch the project's mode",
    .details =
        "A trusted session is unrestricted: it runs as you, in the real checkout, with the real environment "
        "and network. A switch applies to new sessions, and is logged.",
    .flags = flags,
    .most_operands = 1,
    .run = run,
};
