#include <stdlib.h>

#include "../relay.h"

static const struct flag flags[] = {
    {"detach", 'd', NULL, "start it and return; its output is dropped"},
    {0},
};

static int run_detached(const struct record *record, const struct strings *command, struct error *err)
{
    AUTO_FD int terminal = -1;
    AUTO_FD int socket =
        client_exec(record, &(struct exec){.command = command, .detached = true}, &terminal, err);
    return socket < 0 ? relay_failure_status(err) : EXIT_DONE;
}

static int run_attached(const struct record *record, const struct strings *command, struct error *err)
{
    struct exec exec = {.command = command};
    AUTO_RELAY struct relay relay;
    if (relay_open(&relay, err) < 0)
        return -1;
    if (!relay_terminal_size(&exec.rows, &exec.columns)) {
        if (relay_join_streams(&relay, err) < 0)
            return -1;
        exec.streams = relay.streams;
    }
    int terminal = -1;
    AUTO_FD int socket = client_exec(record, &exec, &terminal, err);
    if (socket < 0)
        return relay_failure_status(err);
    if (terminal >= 0 && relay_join_terminal(&relay, terminal, err) < 0)
        return -1;
    return relay_run(&relay, socket, err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (arguments->tail.count == 0)
        return usage_error(arguments, "name a command to run, as in `weir exec %s -- bash`",
                           operand(arguments, 0));
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    return flag_given(arguments, "detach") ? run_detached(&record, &arguments->tail, err)
                                           : run_attached(&record, &arguments->tail, err);
}

const struct command cmd_exec = {
    .name = "exec",
    .group = GROUP_SESSIONS,
    .rank = 40,
    .operands = "NAME -- COMMAND...",
    .summary = "run another command in a running session",
    .details = "It has the session's files, network and confinement. Exits with the command's status.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .tail = TAIL_COMMAND,
    .run = run,
};
