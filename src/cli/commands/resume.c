#include "../shared/launch.h"

static const struct flag flags[] = {
    {"all", 0, NULL, "resume, in the background, every session of this project that was stopped or killed"},
    {"detach", 'd', NULL, "run in the background, and print the session's name"},
    {"sandboxed", 0, NULL, "go on in the sandbox, though it ran trusted"},
    {"sudo", 0, NULL, "with sudo from now on; a session that runs is stopped first"},
    {"docker", 0, NULL, "likewise, with a Docker engine of its own"},
    {0},
};

static int resume(const struct arguments *arguments, struct about about, bool detach, struct error *err)
{
    return launch(
        (struct launch_request){about, .command = arguments->tail, flag_given(arguments, "sandboxed"),
                                .powers = {flag_given(arguments, "sudo"), flag_given(arguments, "docker")}},
        detach, err);
}

static int resume_all(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION_LIST struct session_list list = {0};
    if (list_sessions((struct list_request){.quick = true}, &list, err) < 0)
        return -1;
    int status = EXIT_DONE;
    size_t stopped = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i].state != STATE_STOPPED)
            continue;
        stopped++;
        if (list.items[i].finished && !arguments->tail.count) {
            say("%s is skipped, since its command ended by itself; `weir resume %s` runs it again",
                list.items[i].name, list.items[i].name);
            continue;
        }
        int result = resume(arguments, about_session(&list.items[i]), true, err);
        if (result < 0)
            say("%s: %s", list.items[i].name, err->message);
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
    return resume(arguments, operand_session(arguments), flag_given(arguments, "detach"), err);
}

const struct command cmd_resume = {
    .name = "resume",
    .group = GROUP_SESSIONS,
    .rank = 60,
    .basic = true,
    .operands = "NAME|--all [-- COMMAND...]",
    .summary = "start a stopped session again",
    .details = "The session keeps its files, home folder, options and network answers. A COMMAND replaces "
               "the session's own for this run. A session that took trusted mode from its project resumes "
               "sandboxed if the project is now sandboxed.",
    .flags = flags,
    .most_operands = 1,
    .tail = TAIL_COMMAND,
    .run = run,
};
