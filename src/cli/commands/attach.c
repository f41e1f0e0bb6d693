#include <unistd.h>

#include "../shared/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session_status session = {0};
    if (find_session(operand(arguments, 0), &session, err) < 0)
        return -1;
    if (session.state == STATE_STOPPED)
        return error_set(err, "'%s' is not running; `weir resume %s` starts it again", session.name,
                         session.name);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(err, "attaching needs a terminal; from a script, use `weir exec %s -- COMMAND`",
                         session.name);
    return dashboard_exec(session.id, err);
}

const struct command cmd_attach = {
    .name = "attach",
    .group = GROUP_SESSIONS,
    .rank = 30,
    .basic = true,
    .operands = "NAME",
    .summary = "open a running session's terminal",
    .details =
        "Every key goes to the session except Ctrl-], which gives the next key to weir: Ctrl-] q leaves "
        "it running, Ctrl-] [ opens the scrollback, and Ctrl-] ? lists the rest. When the command ends, "
        "weir attach exits with its status.",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
