/* weir-secret reads one secret and exits, so that a slow source does not hold up the supervisor. */
#include <sys/prctl.h>

#include "weir/agent.h"
#include "weir/channel.h"
#include "weir/sys.h"

int main(void)
{
    struct error err;
    AUTO_MESSAGE struct message message = {0};
    secret_forbid_core_dumps();
    if (message_receive(HELPER_FD, &secret_orders, -1, &message, &err) < 0 ||
        message.kind != &secret_order_read)
        return 1;
    const struct secret_request *request = BODY(&message, secret_order_read);

    /* A renewal that is cut short loses a single-use token, so it outlives a session that ends. */
    if (str_starts_with(request->source, "login:"))
        prctl(PR_SET_PDEATHSIG, 0);

    AUTO_SECRET struct secret secret = {0};
    int result = secret_read(request->source, request->rejected, request->directory, &secret, &err);
    return message_answer(HELPER_FD, &message, result, MESSAGE_OF(secret_order_read_reply, &secret), &err) <
           0;
}
