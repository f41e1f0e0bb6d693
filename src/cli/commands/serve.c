#include "../shared/command.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* As process 1 of a container. It collects the sessions' orphans, and at SIGTERM lets the sessions end in
 * order. */
static int keep_container(struct error *err)
{
    sigset_t signals;
    if (getpid() != 1)
        return error_set(err, "--wait is for the first process of a container");
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    while (sigwaitinfo(&signals, NULL) != SIGTERM)
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    AUTO_SESSION_LIST struct session_list list = {0};
    int result = list_sessions((struct list_request){.all = true, .quick = true}, &list, err);
    for (size_t i = 0; i < list.count && result == 0; i++)
        result = client_call(MESSAGE(service_stop, list.items[i].project, list.items[i].id), NULL, NULL, err);
    return result;
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (flag_given(arguments, "wait"))
        return keep_container(err);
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
    .summary = "let another weir control this machine's sessions",
    .details =
        "This is what `weir run --on` starts on another machine. A weir whose environment "
        "has " CLIENT_TRANSPORT_VARIABLE "='COMMAND' runs that command, and sends every "
        "request to the `weir serve --stdio` at its far end. The project is that of the folder in which the "
        "server runs. Whoever holds the streams can do all that you can do with weir.",
    .flags = (const struct flag[]){{"stdio", 0, NULL, "speak on standard input and output"},
                                   {"wait", 0, NULL, "only keep a pod alive, as its first process"},
                                   {0}},
    .run = run,
};
