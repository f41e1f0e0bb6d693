#include "../shared/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    bool markdown = str_equal(flag_value(arguments, "format"), "markdown");
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_receipt, operand_session(arguments), markdown), NULL, &reply, err) < 0)
        return -1;
    print_toned(TONE_PLAIN, "%s", BODY(&reply, service_receipt_reply)->text);
    return EXIT_DONE;
}

const struct command cmd_receipt = {
    .name = "receipt",
    .group = GROUP_EVIDENCE,
    .rank = 40,
    .operands = "NAME",
    .summary = "print the signed statement of what a session landed, and under which policy",
    .details =
        "A receipt ties the landed tree and commits to the policy, the hosts reached and the head of the "
        "log. Each landing also stores one as a git note: see 'git notes --ref=weir show'.",
    .flags =
        (const struct flag[]){
            {"format", 0, "json|markdown", "a DSSE envelope (the default), or text for a pull request"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
