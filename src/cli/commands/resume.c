#include "../launch.h"

static const struct flag flags[] = {
    {"all", 0, NULL, "every stopped session of this project, detached"},
    {"detach", 'd', NULL, "print the name and return"},
    {"sandboxed", 0, NULL, "go on in the sandbox, though it ran trusted"},
    {0},
};

static int resume(const struct arguments *arguments, const struct record *record, bool detach,
                  struct error *err)
{
    const struct start start = {
        .resume = record,
        .command = &arguments->tail,
        .sandboxed = flag_given(arguments, "sandboxed"),
    };
    return launch(start, detach, err);
}

static int resume_all(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION_VIEWS struct session_views views = {0};
    sessions_in_scope(false, &views);
    int status = EXIT_DONE;
    size_t stopped = 0;
    for (size_t i = 0; i < views.count; i++) {
        if (views.items[i].state != STATE_STOPPED)
            continue;
        stopped++;
        int result = resume(arguments, &views.items[i].record, true, err);
        if (result < 0)
            say("%s: %s", views.items[i].record.name, err->message);
        if (result != EXIT_DONE)
            status = EXIT_REFUSED;
    }
    if (stopped == 0)
        say("no session is stopped");
    return status;
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (flag_given(arguments, "all") == (operand(arguments, 0) != NULL))
        return usage_error(arguments, "give a session's name, or --all");
    if (flag_given(arguments, "all"))
        return resume_all(arguments, err);
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    return resume(arguments, &record, flag_given(arguments, "detach"), err);
}

const struct command cmd_resume = {
    .name = "resume",
    .group = GROUP_SESSIONS,
    .rank = 60,
    .operands = "NAME|--all [-- COMMAND...]",
    .summary = "start a stopped session again",
    .details =
        "It has the files, home, options and answers that it had. A COMMAND replaces the session's own "
        "for this run. A session that was trusted only because its project was goes on sandboxed if the "
        "project now is.",
    .flags = flags,
    .most_operands = 1,
    .tail = TAIL_COMMAND,
    .run = run,
};
