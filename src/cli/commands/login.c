#include "../shared/command.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* Returns the status of `weir run`, which has this terminal meanwhile. */
static int run_session(const char *agent, const struct scratch *scratch, int signals, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};

    STRINGS_ADD(&argv, "run", "--name", LOGIN_SESSION, "--mode", "sandboxed", "--rm", "--agent");
    strings_addf(&argv, "%s" LOGIN_AGENT_SUFFIX, agent);
    strings_add(&argv, "--");
    strings_add_all(&argv, scratch->command.items);

    struct process process;
    if (spawn_weir(&argv, scratch->root, &process, err) < 0)
        return -1;
    struct pollfd waits[] = {{.fd = process.pidfd, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    while (poll(waits, ARRAY_LENGTH(waits), -1) < 0 && errno == EINTR)
        continue;
    if (waits[1].revents)
        process_signal(&process, SIGTERM);
    int status = process_finish(&process, -1);
    if (status == EXIT_NOT_FOUND)
        return error_set(err, "nothing has changed; install %s, then log in again",
                         scratch->command.items[0]);
    return status;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *agent = operand(arguments, 0);
    if (flag_given(arguments, "forget"))
        return call_and_say(MESSAGE(service_forget_login, .text = agent), err);

    AUTO_MESSAGE struct message reply = {0};
    AUTO_FD int signals = hold_signals(err);
    if (signals < 0 || client_call(MESSAGE(service_login, .text = agent), NULL, &reply, err) < 0)
        return -1;
    const struct scratch *scratch = reply.content;
    int status =
        run_session(agent, scratch, signals, err) < 0
            ? -1
            : call_and_say(
                  MESSAGE(service_keep_login, {scratch->root}, agent, flag_given(arguments, "inside")), err);
    client_call(MESSAGE(service_scrap, scratch->root), NULL, NULL, &(struct error){0});
    return status;
}

const struct command cmd_login = {
    .name = "login",
    .group = GROUP_SETUP,
    .rank = 30,
    .basic = true,
    .operands = "AGENT",
    .summary = "log an agent in, once for all sessions",
    .details =
        "Runs the agent's own login in an empty sandbox, opens its page in your browser, and keeps only "
        "the credential. The agent's login outside weir is neither read nor changed.",
    .flags = (const struct flag[]){{"inside", 0, NULL,
                                    "give sessions the token itself, and keep it out of weir's gateway"},
                                   {"forget", 0, NULL, "remove the stored credential"},
                                   {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
