#include "../command.h"
#include "weir/client/log.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    bool markdown = str_equal(flag_value(arguments, "format"), "markdown");
    AUTO_FREE char *receipt = log_receipt(&record, markdown ? RECEIPT_MARKDOWN : RECEIPT_JSON, err);
    if (!receipt)
        return -1;
    print_toned(TONE_PLAIN, "%s", receipt);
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
