/* Which sessions a command line means. */
#include "command.h"

int session_operand(const struct arguments *arguments, struct record *out, struct error *err)
{
    return client_find(operand(arguments, 0), out, err);
}

bool sessions_in_scope(bool all, struct session_views *out)
{
    struct error outside;
    AUTO_PROJECT struct project project = {0};
    all = all || project_find(NULL, &project, &outside) < 0;
    AUTO_STRINGS struct strings problems = {0};
    client_list(all ? NULL : &project, out, &problems);
    for (size_t i = 0; i < problems.count; i++)
        say("%s", problems.items[i]);
    return all;
}
