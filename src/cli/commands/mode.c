#include "../shared/rules.h"

#include <stdio.h>
#include <termios.h>
#include <unistd.h>

static const struct flag flags[] = {
    {"for", 0, "DURATION", "return to sandboxed after this long"},
    {"why", 0, "TEXT", "the reason, for the log"},
    {"yes", 'y', NULL, "do not ask"},
    {"running", 0, "leave|stop|resume",
     "when switching to sandboxed: what to do with trusted sessions that still run"},
    {0},
};

static int show(const struct project_status *project, struct error *err)
{
    if (project->mode_problem)
        return error_set(err, "%s", project->mode_problem);
    print_toned(project->mode == MODE_TRUSTED ? TONE_WARNING : TONE_GOOD, "%s", mode_name(project->mode));
    if (project->until)
        print_toned(TONE_PLAIN, " for another %s",
                    duration_label(project->until - clock_unix_ms() / 1000).text);
    if (project->why) {
        AUTO_FREE char *why = text_escape(project->why);
        print_toned(TONE_PLAIN, " (%s)", why);
    }
    print_toned(TONE_PLAIN, "\n");
    return EXIT_DONE;
}

static int switch_to_trusted(const struct arguments *arguments, const struct project_status *project,
                             int64_t seconds, struct error *err)
{
    AUTO_FREE char *question =
        str_format("new sessions of %s will run as you, in the real checkout, with your "
                   "files, keys and network. Switch to trusted mode?",
                   path_base(project->root));
    if (project->trusted_refusal)
        return error_set(err, "%s", project->trusted_refusal);
    if (confirm(arguments, question, err) < 0 ||
        client_call(
            MESSAGE(service_mode, {project->root}, MODE_TRUSTED, seconds, flag_value(arguments, "why")), NULL,
            NULL, err) < 0)
        return -1;
    if (seconds)
        say("sessions that start in the next %s are trusted, and unrestricted", duration_label(seconds).text);
    else
        say("new sessions are trusted, and unrestricted, until `weir mode sandboxed`");
    return EXIT_DONE;
}

/* 'l', 's' or 'r'. */
static int fate_of(const struct arguments *arguments, const struct session_status *session)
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

static int settle(const struct session_status *session, int fate, struct error *err)
{
    const struct about about = about_session(session);
    if (fate != 's' && fate != 'r') {
        say("%s still runs in trusted mode; `weir mode sandboxed --running stop` stops it, and `--running "
            "resume` "
            "moves it into a sandbox",
            session->name);
        return 0;
    }
    if (client_call(fate == 's' ? MESSAGE_OF(service_stop, &about)
                                : MESSAGE(service_start, about, .sandboxed = true, .restart = true),
                    NULL, NULL, err) < 0)
        return -1;
    say(fate == 's' ? "stopped %s" : "%s now runs in a sandbox", session->name);
    return 0;
}

static int switch_to_sandboxed(const struct arguments *arguments, const struct project_status *project,
                               struct error *err)
{
    if (client_call(
            MESSAGE(service_mode, {project->root}, MODE_SANDBOXED, .why = flag_value(arguments, "why")), NULL,
            NULL, err) < 0)
        return -1;
    say("new sessions are sandboxed");
    AUTO_SESSION_LIST struct session_list list = {0};
    if (list_sessions((struct list_request){{project->root}, .quick = true}, &list, err) < 0)
        return -1;
    int status = EXIT_DONE;
    for (size_t i = 0; i < list.count; i++) {
        const struct session_status *session = &list.items[i];
        if (session->mode == MODE_TRUSTED && session->state != STATE_STOPPED &&
            settle(session, fate_of(arguments, session), err) < 0) {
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

    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_project), NULL, &reply, err) < 0)
        return -1;
    const struct project_status *project = reply.content;
    if (!word)
        return show(project, err);
    return mode == MODE_TRUSTED ? switch_to_trusted(arguments, project, seconds, err)
                                : switch_to_sandboxed(arguments, project, err);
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
