#include "../shared/clearing.h"

static int run(const struct arguments *arguments, struct error *err)
{
    const struct clearing_request request = {.all = flag_given(arguments, "all"),
                                             .dry = flag_given(arguments, "dry-run")};
    return clear_away(&service_gc, &request, "there is no stopped session whose work has landed", err);
}

const struct command cmd_gc = {
    .name = "gc",
    .group = GROUP_WORK,
    .rank = 70,
    .summary = "remove the stopped sessions whose work has landed",
    .details = "Their logs stay. It also removes the spare checkouts that a big project keeps for its next "
               "sessions.",
    .flags = (const struct flag[]){{"dry-run", 0, NULL, "only say what would be removed"},
                                   {"all", 'a', NULL, "in every project"},
                                   {0}},
    .run = run,
};
