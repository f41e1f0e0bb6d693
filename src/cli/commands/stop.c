#include "../shared/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session_status session = {0};
    if (find_session(operand(arguments, 0), &session, err) < 0)
        return -1;
    if (session.state == STATE_STOPPED) {
        say("%s is not running", session.name);
        return EXIT_DONE;
    }
    AUTO_MESSAGE struct message reply = {0};
    if (call_at_console(-1, MESSAGE(service_stop, session.project, session.id), &reply, err) < 0)
        return -1;
    const struct ending *ending = reply.content;
    if (ending->exit_summary)
        say("%s", ending->exit_summary);
    return EXIT_DONE;
}

const struct command cmd_stop = {
    .name = "stop",
    .group = GROUP_SESSIONS,
    .rank = 50,
    .basic = true,
    .operands = "NAME",
    .summary = "end a session, and keep its work",
    .details = "The command gets SIGTERM, then SIGHUP, and after three seconds everything inside is killed.",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
