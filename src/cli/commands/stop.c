#include "../command.h"

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    if (!record_is_running(&record)) {
        say("%s is not running", record.name);
        return EXIT_DONE;
    }
    AUTO(ending_release) struct ending ending = {0};
    if (client_stop(&record, &ending, err) < 0)
        return -1;
    if (ending.farewell)
        say("%s", ending.farewell);
    return EXIT_DONE;
}

const struct command cmd_stop = {
    .name = "stop",
    .group = GROUP_SESSIONS,
    .rank = 50,
    .operands = "NAME",
    .summary = "end a session, and keep its work",
    .details = "The command gets SIGTERM, then SIGHUP, and after three seconds everything inside is killed.",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
