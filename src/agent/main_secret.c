/* weir-secret reads one secret and exits, so that a slow source does not hold up the supervisor. Or it runs
 * an MCP server with one. */
#include <signal.h>
#include <sys/prctl.h>

#include "private.h"
#include "weir/channel.h"
#include "weir/sys.h"

static int read_secret(const struct message *message, struct error *err)
{
    const struct secret_request *request = BODY(message, secret_order_read);
    /* A renewal that is cut short loses a single-use token, so it outlives a session that ends. */
    if (str_starts_with(request->source, "login:"))
        prctl(PR_SET_PDEATHSIG, 0);

    AUTO_SECRET struct secret secret = {0};
    secret_leave_project(request->directory);
    int result = secret_read(request->source, request->rejected, request->directory, &secret, err);
    return message_answer(HELPER_FD, message, result, MESSAGE_OF(secret_order_read_reply, &secret), err);
}

static int serve(struct message *message, struct error *err)
{
    const struct server_order *order = BODY(message, secret_order_serve);
    AUTO_SECRET struct secret secret = {0};
    signal(SIGPIPE, SIG_IGN);
    secret_leave_project(order->directory);
    int result =
        order->source && secret_read(order->source, NULL, order->directory, &secret, err) < 0
            ? error_wrap(err, "its secret")
            : (order->url ? mcp_serve_remote : mcp_serve_local)(order, secret.value, message->fds, err);
    return message_answer(HELPER_FD, message, result, MESSAGE(secret_order_serve_reply), err);
}

int main(void)
{
    struct error err;
    AUTO_MESSAGE struct message message = {0};
    secret_forbid_core_dumps();
    if (message_receive(HELPER_FD, &secret_orders, -1, &message, &err) < 0)
        return 1;
    if (message.kind == &secret_order_serve && message.fd_count == 2)
        return serve(&message, &err) < 0;
    return message.kind != &secret_order_read || read_secret(&message, &err) < 0;
}
