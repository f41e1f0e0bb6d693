/* An MCP server that is a program: on the host, or with `hosts` in a session of its own. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "private.h"
#include "weir/channel.h"
#include "weir/parse/mask.h"
#include "weir/proto/control.h"
#include "weir/sys.h"

enum { READ_BYTES = 64 << 10, TAIL_BYTES = 600, END_MS = 2000 };

/* Returns the socket to its supervisor. The session stops when that closes. */
static int start_in_sandbox(const struct server_order *order, const struct strings *command,
                            const int streams[3], struct error *err)
{
    AUTO_STRINGS struct strings variables = {0};
    if (order->variable)
        strings_add(&variables, order->variable);
    struct run_options options = {
        *command,        order->hosts,   .env = variables,          .ask = -1, .mode = "sandboxed",
        .agent = "none", .remove = true, .build.kind = BUILD_SERVER};
    return session_start_own(&(struct start_request){&options, .directory = order->directory}, streams, err);
}

static int start_on_host(const struct strings *command, const int streams[3], struct process *out,
                         struct error *err)
{
    AUTO_FREE char *home = path_home();
    const struct fd_move fds[] = {
        {streams[0], STDIN_FILENO}, {streams[1], STDOUT_FILENO}, {streams[2], STDERR_FILENO}};
    return process_spawn(&(struct spawn){.argv = command->items, .directory = home, fds, ARRAY_LENGTH(fds)},
                         out, err);
}

/* Copies its output until that ends, and keeps the end of its errors. */
static void relay(int output, int errors, int to, struct mask *mask, struct buffer *tail)
{
    struct pollfd waits[] = {{output, POLLIN}, {errors, POLLIN}};
    uint8_t data[READ_BYTES];
    while (poll(waits, ARRAY_LENGTH(waits), waits[0].fd < 0 ? 0 : -1) > 0) {
        bool is_output = waits[0].revents;
        ssize_t length = read(waits[!is_output].fd, data, sizeof data);
        const struct bytes piece = {data, length > 0 ? (size_t)length : 0};
        if (length <= 0)
            waits[!is_output].fd = -1;
        if (is_output && fd_write_all(to, mask_feed(mask, piece, length <= 0)) < 0)
            return;
        if (is_output || length <= 0)
            continue;
        buffer_add(tail, piece.data, piece.length);
        mask_in_place(mask, tail->data, tail->length);
        buffer_drop(tail, tail->length > TAIL_BYTES ? tail->length - TAIL_BYTES : 0);
    }
}

static int await_session(int socket, struct error *err)
{
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        if (message_receive(socket, &control_reports, END_MS, &message, err) < 0)
            return 0;
        if (message_failure(&message, err) < 0)
            return -1;
        if (message.kind == &session_says_ended)
            return BODY(&message, session_says_ended)->ending.status;
    }
}

int mcp_serve_local(const struct server_order *order, const char *secret, int *fds, struct error *err)
{
    int output[2], errors[2];
    if (pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0)
        return error_errno(err, "making a pipe");
    AUTO_STRINGS struct strings command = {0};
    strings_from_command_line(&command, order->command);
    if (secret && order->variable)
        setenv(order->variable, secret, 1);

    int streams[] = {fd_take(&fds[MCP_IN]), output[1], errors[1]};
    struct process process = {0};
    int started = order->hosts.count ? start_in_sandbox(order, &command, streams, err)
                                     : start_on_host(&command, streams, &process, err);
    for (size_t i = 0; i < ARRAY_LENGTH(streams); i++)
        fd_close(&streams[i]);
    if (started < 0)
        return -1;

    AUTO(mask_release) struct mask mask = {0};
    AUTO_BUFFER struct buffer tail = {0};
    mask_add(&mask, secret);
    relay(output[0], errors[0], fds[MCP_OUT], &mask, &tail);
    int status = order->hosts.count ? await_session(started, err) : process_finish(&process, END_MS);
    return status > 0 ? error_set(err, "it ended with status %d%s%s", status, tail.length ? ": " : "",
                                  buffer_text(&tail))
                      : status;
}
