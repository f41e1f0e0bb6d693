#include "../shared/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *text = text_argument(arguments, 1, SEND_MAX_BYTES, err);
    return !text || client_call(MESSAGE(service_send, operand_session(arguments), text), NULL, NULL, err) < 0
               ? -1
               : EXIT_DONE;
}

const struct command cmd_send = {
    .name = "send",
    .group = GROUP_SESSIONS,
    .rank = 32,
    .operands = "NAME TEXT...|-",
    .summary = "send an agent a follow-up message",
    .details = "Pastes the text without its control characters, and presses Enter. A text of - is read from "
               "standard input. It is refused while the agent is blocked, which means waiting for you, since "
               "the same keys would answer its dialog.",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .run = run,
};
