/* Real sessions and the real dashboard, with a state, a configuration and a web server of their own. */
#include "../shared/command.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DASHBOARD_EXIT_MS = 30 * 1000, PREFERRED_PORT = 8080, REQUEST_WAIT_MS = 1000, BACKLOG = 16 };

static const struct scene {
    const char *name, *task;
} scenes[] = {{"fix-totals", "Totals leave out VAT. Fix that."},
              {"write-docs", "Explain how to use total()."}};

/* These variables are removed: they would lead the demo to the user's own sessions, or away from its server.
 */
static const char *const private_places[][2] = {
    {"XDG_STATE_HOME", "state"},
    {"XDG_CONFIG_HOME", "config"},
    {"XDG_RUNTIME_DIR", "run"},
};
static const char *const proxy_variables[] = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
                                              "http_proxy", "https_proxy", "all_proxy"};

static int listen_on_loopback(uint16_t *port, struct error *err)
{
    AUTO_FD int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {AF_INET, htons(PREFERRED_PORT), {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    if (server >= 0)
        setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (server >= 0 && bind(server, (struct sockaddr *)&address, length) < 0) {
        address.sin_port = 0;
        if (bind(server, (struct sockaddr *)&address, length) < 0)
            fd_close(&server);
    }
    if (server < 0 || listen(server, BACKLOG) < 0 ||
        getsockname(server, (struct sockaddr *)&address, &length) < 0)
        return error_errno(err, "starting the demo's server");
    *port = ntohs(address.sin_port);
    return fd_take(&server);
}

/* Every page is the same one. */
static void serve_one(int server, const char *page)
{
    char request[4096];
    AUTO_FD int client = accept4(server, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0 || fd_wait(client, POLLIN, REQUEST_WAIT_MS) <= 0 ||
        read(client, request, sizeof(request)) <= 0)
        return;
    AUTO_FREE char *response = str_format(
        "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s", strlen(page), page);
    send(client, response, strlen(response), MSG_NOSIGNAL);
}

static int isolate(const struct scratch *scratch, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LENGTH(private_places); i++) {
        AUTO_FREE char *folder = path_join(scratch->folder, private_places[i][1]);
        if (dir_make(AT_FDCWD, folder, 0700, err) < 0)
            return -1;
        setenv(private_places[i][0], folder, true);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(proxy_variables); i++)
        unsetenv(proxy_variables[i]);

    return 0;
}

static int start_agent(const struct scratch *scratch, const struct scene *scene, struct error *err)
{
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    strings_take(&options.command, path_join(scratch->folder, "bin/agent"));
    options.task = str_copy(scene->task);
    return client_call(MESSAGE(service_start, {scratch->root}, &options, scene->name), NULL, NULL, err) < 0
               ? error_wrap(err, "starting the demo's agent (try `weir doctor`)")
               : 0;
}

static int show_dashboard(const struct scratch *scratch, int server, int signals, struct error *err)
{
    struct process dashboard;
    if (spawn_weir(&(struct strings){0}, scratch->root, &dashboard, err) < 0)
        return -1;

    struct pollfd waits[] = {{server, POLLIN}, {dashboard.pidfd, POLLIN}, {signals, POLLIN}};
    while (!waits[1].revents && !waits[2].revents)
        if (poll(waits, ARRAY_LENGTH(waits), -1) > 0 && waits[0].revents)
            serve_one(server, "DE 19\nFR 20\nIE 23\nNL 21\n");
    process_signal(&dashboard, SIGTERM);
    return process_finish(&dashboard, DASHBOARD_EXIT_MS) == 0 ? EXIT_DONE : EXIT_REFUSED;
}

static int play(const struct scratch *scratch, int server, int signals, struct error *err)
{
    if (isolate(scratch, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(scenes); i++)
        if (start_agent(scratch, &scenes[i], err) < 0)
            return -1;
    return show_dashboard(scratch, server, signals, err);
}

static int run(UNUSED const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *curl = path_find_program("curl", NULL);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(err, "the demo opens the dashboard, so run it on a terminal");
    if (!curl)
        return error_set(err, "the demo's agent uses curl; install it");

    unsetenv(CLIENT_TRANSPORT_VARIABLE); /* the server is on this machine */
    uint16_t port = 0;
    AUTO_FD int signals = hold_signals(err);
    AUTO_FD int server = signals < 0 ? -1 : listen_on_loopback(&port, err);
    AUTO_MESSAGE struct message reply = {0};
    if (server < 0 || client_call(MESSAGE(service_demo, .port = port), NULL, &reply, err) < 0)
        return -1;
    const struct scratch *scratch = reply.content;
    int status = play(scratch, server, signals, err);
    client_call(MESSAGE(service_scrap, scratch->root), NULL, NULL, &(struct error){0});
    if (status == EXIT_DONE)
        say("that was the demo, and nothing of it is kept. In a repository of yours, try: weir run -- "
            "claude");
    return status;
}

const struct command cmd_demo = {
    .name = "demo",
    .group = GROUP_SETUP,
    .rank = 10,
    .summary = "try weir, with no network and no API key",
    .details =
        "Opens the dashboard on a throwaway project. Two scripted agents in real sandboxes edit files and "
        "make requests to a server on this machine. Quitting removes it all.",
    .run = run,
};
