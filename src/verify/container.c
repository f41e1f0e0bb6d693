/* Tries the real thing, for `weir doctor`. */
#include <arpa/inet.h>
#include <errno.h>
#include <event2/event.h>
#include <poll.h>

#include "container.h"
#include "weir/sys.h"

#define SOME_OUTSIDE_ADDRESS "198.18.0.9"

enum { SOME_PORT = 443, ARRIVAL_MS = 5000 };

/* A connection made inside must arrive at the listener, and still name its destination. */
static int try_steering(const struct sandbox_network *network, struct error *err)
{
    struct sockaddr_in wanted = {.sin_family = AF_INET, .sin_port = htons(SOME_PORT)}, seen = {0};
    inet_pton(AF_INET, SOME_OUTSIDE_ADDRESS, &wanted.sin_addr);
    if (sandbox_socket_ask(network->factory, AF_INET, err) < 0)
        return -1;
    fd_wait(network->factory, POLLIN, SANDBOX_REPLY_MS);
    AUTO_FD int client = sandbox_socket_take(network->factory, err);
    if (client < 0)
        return -1;
    bool arrived =
        (connect(client, (struct sockaddr *)&wanted, sizeof wanted) == 0 || errno == EINPROGRESS) &&
        fd_wait(network->tcp4, POLLIN, ARRIVAL_MS) > 0;
    AUTO_FD int accepted = arrived ? accept4(network->tcp4, NULL, NULL, SOCK_CLOEXEC) : -1;
    socklen_t length = sizeof seen;
    if (accepted < 0 || getsockname(accepted, (struct sockaddr *)&seen, &length) < 0 ||
        seen.sin_addr.s_addr != wanted.sin_addr.s_addr || seen.sin_port != wanted.sin_port)
        return error_set(err,
                         "this kernel's tproxy does not bring connections to the gateway; use a newer one");
    return 0;
}

/* What becomes of the one command that is tried. */
struct tried_command {
    bool over;
    int status;
};

static void on_ended(void *owner, UNUSED int id, int status)
{
    *(struct tried_command *)owner = (struct tried_command){true, status};
}

static void on_gone(void *owner)
{
    on_ended(owner, 0, -1);
}

static void on_spawned(void *owner, UNUSED int id, UNUSED int master, const struct error *failure)
{
    if (failure)
        on_gone(owner);
}

/* Init under the name `sudo` is the one program that every container has. */
static int try_command(struct event_base *loop, struct sandbox *sandbox, struct tried_command *tried,
                       struct error *err)
{
    const struct sandbox_command command = {
        .argv = (char *[]){SANDBOX_PROGRAMS "/sudo", NULL}, .directory = "/", .stdio = {-1, -1, -1}};
    if (sandbox_spawn(sandbox, &command, on_spawned, tried, err) < 0)
        return -1;
    event_base_loopexit(loop, &(struct timeval){SANDBOX_REPLY_MS / 1000});
    while (!tried->over && event_base_loop(loop, EVLOOP_ONCE) == 0 && !event_base_got_exit(loop))
        continue;
    if (tried->status != 1)
        return error_set(err, "the container starts, but a command in it does not run to its end");
    AUTO_AWAITED struct awaited paused = {0};
    return call_await(loop, sandbox_pause(sandbox, awaited_done, &paused), &paused, NULL, err);
}

int container_try(const struct keeper_opening *opening, const struct sandbox_plan *plan,
                  struct sandbox_limits *limits, struct error *err)
{
    struct event_base *loop = event_base_new();
    struct tried_command tried = {0};
    struct sandbox *sandbox =
        sandbox_open(loop, opening, &(struct sandbox_handlers){on_ended, on_gone, &tried}, err);
    struct sandbox_network network;
    int result = sandbox ? sandbox_take_network(sandbox, &network, err) : -1;
    if (result == 0) {
        if (try_steering(&network, err) < 0 || sandbox_launch(sandbox, plan, limits, err) < 0 ||
            try_command(loop, sandbox, &tried, err) < 0)
            result = -1;
        sandbox_network_close(&network);
    }
    sandbox_close(sandbox);
    event_base_free(loop);
    return result;
}
