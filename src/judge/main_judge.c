/* weir-judge: see weir/proto/judge.h. It can read weir's own data, and reach nothing but its descriptors. */
#include <signal.h>
#include <unistd.h>

#include "judge.h"
#include "weir/channel.h"
#include "weir/proto/gateway.h"
#include "weir/sys.h"

static int answer(const struct message *request, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_MESSAGE struct message reply = message_reply_to(request->kind);
    int result = request->fd_count == 1 && lseek(request->fds[0], 0, SEEK_SET) == 0
                     ? fd_read_all(request->fds[0], 2 * (size_t)GATEWAY_BODY_MAX_BYTES, &text, err)
                     : error_set(err, "there is nothing to judge");
    if (result == 0)
        judge_message(BODY(request, judge_body), buffer_bytes(&text), BODY(&reply, judge_body_reply));
    return message_answer(HELPER_FD, request, result, message_again(&reply), err);
}

int main(void)
{
    struct error err;
    AUTO_FREE char *services = data_path("config/services");
    signal(SIGPIPE, SIG_IGN);
    if (confine_self(&(struct confinement){CONFINE_READ_FILES, (const char *[]){services, NULL}}, &err) < 0) {
        say("judge: %s", err.message);
        return 1;
    }
    for (;;) {
        AUTO_MESSAGE struct message request = {0};
        if (message_receive(HELPER_FD, &judge_orders, -1, &request, &err) < 0)
            return 0;
        const struct filter_setup *setup = BODY_IF(&request, judge_filter);
        if (setup && request.fd_count == 3)
            setup->is_git ? filter_git(setup->pushes, request.fds)
                          : filter_mcp(setup->labels_lines, request.fds);
        if (request.kind != &judge_body || answer(&request, &err) < 0)
            return 1;
    }
}
