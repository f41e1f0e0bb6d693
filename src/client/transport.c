#include "transport.h"

#include "weir/channel/bridge.h"
#include "weir/service.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Time enough for ssh to ask for a passphrase. */
enum { HELLO_TIMEOUT_MS = 120 * 1000 };

/* One byte stream serves all of this process's calls, from the first on. */
static struct {
    int channel;
    struct hello hello;
} far = {-1};

static const char *transport_command(void)
{
    const char *command = getenv(CLIENT_TRANSPORT_VARIABLE);
    return command && *command ? command : NULL;
}

bool client_is_remote(void)
{
    return transport_command() != NULL;
}

/* The command ends by itself when its input does. It is not waited for, since it may still be passing output
 * on. */
static int start_transport(struct error *err)
{
    int down[2] = {-1, -1}, up[2] = {-1, -1};
    bool made = pipe2(down, O_CLOEXEC) == 0 && pipe2(up, O_CLOEXEC) == 0;
    AUTO_FD int its_input = down[0], our_output = down[1], our_input = up[0], its_output = up[1];
    if (!made)
        return error_errno(err, "making a pipe");
    AUTO_STRINGS struct strings argv = {0}, environment = {0};
    AUTO_FREE char *script =
        str_format("trap '' INT QUIT; %s", transport_command()); /* Ctrl-C is for the session */
    STRINGS_ADD(&argv, "/bin/sh", "-c", script);
    strings_add_all(&environment, environ);
    strings_set_variable(&environment, CLIENT_TRANSPORT_VARIABLE, NULL);
    const struct fd_move streams[] = {{its_input, STDIN_FILENO}, {its_output, STDOUT_FILENO}};
    const struct spawn spawn = {.argv = argv.items,
                                .environment = environment.items,
                                .fds = streams,
                                .fd_count = ARRAY_LENGTH(streams),
                                .outlives_parent = true};
    struct process command, bridge;
    return process_spawn(&spawn, &command, err) < 0 ? -1 : bridge_start(our_input, our_output, &bridge, err);
}

static int reach_far_service(struct error *err)
{
    if (far.channel >= 0)
        return 0;
    struct hello own;
    AUTO_MESSAGE struct message reply = {0};
    AUTO_FD int channel = start_transport(err);
    hello_of(&service_reports, &own);
    int result = channel < 0 ? -1
                             : message_call(channel, MESSAGE_OF(service_hello, &own), NULL, HELLO_TIMEOUT_MS,
                                            &reply, err);
    RELEASE(hello, &own);
    if (result < 0)
        return error_coded(
            err, 0, "no `weir serve --stdio` answers through `%s` ($" CLIENT_TRANSPORT_VARIABLE "): %s",
            transport_command(), err->message);
    COPY(hello, BODY(&reply, service_hello_reply), &far.hello);
    far.channel = fd_take(&channel);
    return 0;
}

int transport_open(struct outgoing request, struct error *err)
{
    int pair[2];
    if ((client_is_remote() && (reach_far_service(err) < 0 || hello_check(&far.hello, request, err) < 0)) ||
        socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    if (!client_is_remote())
        return service_fork(theirs, err) < 0 ? -1 : fd_take(&ours);
    if (message_send(far.channel, with_fd(MESSAGE(service_connect), &theirs), err) < 0)
        return error_wrap(err, "the service cannot be reached any more");
    return fd_take(&ours);
}

int client_offer_service(struct error *err)
{
    return service_serve_stream(STDIN_FILENO, STDOUT_FILENO, err);
}
