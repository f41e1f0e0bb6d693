#include "../shared/command.h"

#include <unistd.h>

static int run(const struct arguments *arguments, struct error *err)
{
    if (!flag_given(arguments, "stdio"))
        return usage_error(arguments, "give --stdio: weir opens no port");
    if (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))
        return error_set(err, "this speaks to another weir, not to a terminal; see `weir help serve`");
    return client_offer_service(err);
}

const struct command cmd_serve = {
    .name = "serve",
    .group = GROUP_SETUP,
    .rank = 60,
    .summary = "offer this machine's sessions to a weir on the standard streams",
    .details =
        "A weir whose environment has " CLIENT_TRANSPORT_VARIABLE
        "='COMMAND' runs that command, and sends every "
        "request to the `weir serve --stdio` at its far end. The project is that of the folder in which the "
        "server runs. Whoever holds the streams can do all that you can do with weir.",
    .flags = (const struct flag[]){{"stdio", 0, NULL, "speak on standard input and output"}, {0}},
    .run = run,
};
