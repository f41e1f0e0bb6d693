#include "../shared/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_screen, operand_session(arguments),
                            .history = flag_given(arguments, "history"), .seen = true),
                    NULL, &reply, err) < 0)
        return -1;
    const struct last_screen *screen = BODY(&reply, service_screen_reply);
    if (!screen->text)
        return error_set(err, "'%s' left no screen: it ran on pipes, or was killed", screen->session.name);
    print_toned(TONE_PLAIN, "%s", screen->text);
    return EXIT_DONE;
}

const struct command cmd_screen = {
    .name = "screen",
    .group = GROUP_SESSIONS,
    .rank = 36,
    .operands = "NAME",
    .summary = "print a session's terminal as text",
    .details = "Works whether or not the session is running. Wrapped lines are joined. This counts as having "
               "seen the session, so one that has ended with nothing to land then leaves `weir ls`.",
    .flags = (const struct flag[]){{"history", 0, NULL, "with all the scrollback"}, {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
