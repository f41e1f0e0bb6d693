#include "../shared/outcome.h"

static int run(const struct arguments *arguments, struct error *err)
{
    int status = EXIT_DONE;
    for (size_t i = 0; i < arguments->operands.count; i++) {
        AUTO_SESSION struct session_status session = {0};
        if (find_session(operand(arguments, i), &session, err) < 0 ||
            client_call(MESSAGE(service_remove, about_session(&session), flag_given(arguments, "force")),
                        NULL, NULL, err) < 0) {
            say("%s", err->message);
            status = EXIT_REFUSED;
        } else if (session.retired) {
            say("%s has ended and left nothing to remove", session.name);
        }
    }
    return status;
}

const struct command cmd_rm = {
    .name = "rm",
    .group = GROUP_SESSIONS,
    .rank = 80,
    .basic = true,
    .operands = "NAME...",
    .summary = "stop a session and remove its worktree and branch",
    .details = "It refuses while the session has work that has not landed. The session's log stays.",
    .flags = (const struct flag[]){{"force", 'f', NULL, "drop work that has not landed"}, {0}},
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
