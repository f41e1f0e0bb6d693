/* Between git inside and the user's ssh. A push waits, after its commands, until the supervisor has allowed
 * them. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "judge.h"
#include "weir/channel.h"
#include "weir/parse/git_push.h"
#include "weir/sys.h"

enum { AGENT, TO_SERVER, FROM_SERVER, READ_BYTES = 64 << 10 };

struct flow {
    int from, to;
    struct buffer data;
    bool ended, held;
};

static struct pollfd wait_of(const struct flow *flow)
{
    if (flow->data.length && !flow->held)
        return (struct pollfd){flow->to, POLLOUT};
    return (struct pollfd){flow->ended ? -1 : flow->from, POLLIN};
}

static bool advance(struct flow *flow, short wanted)
{
    ssize_t moved = wanted == POLLOUT ? write(flow->to, flow->data.data, flow->data.length)
                                      : read(flow->from, buffer_reserve(&flow->data, READ_BYTES), READ_BYTES);
    if (moved < 0)
        return errno == EAGAIN;
    if (wanted == POLLOUT)
        buffer_drop(&flow->data, (size_t)moved);
    else
        buffer_commit(&flow->data, (size_t)moved);
    flow->ended |= wanted == POLLIN && moved == 0;
    return true;
}

/* Returns false when the push may not go on. */
static bool judge_push(struct flow *up, struct git_push *push)
{
    struct error err;
    AUTO_MESSAGE struct message reply = {0};
    enum parse parse = git_push_parse(buffer_bytes(&up->data), push, &err);
    if (parse != PARSE_DONE)
        return parse == PARSE_MORE && !up->ended;
    up->held = false;
    const struct filtered_call call = {
        .digest = push->commits.data, .refs = push->refs, push->deleted, push->has_options};
    return message_call(HELPER_FD, for_call(MESSAGE_OF(filter_asks, &call), 1), NULL, -1, &reply, &err) == 0;
}

void filter_git(bool pushes, const int fds[3])
{
    struct flow up = {fds[AGENT], fds[TO_SERVER], .held = pushes}, down = {fds[FROM_SERVER], fds[AGENT]};
    struct git_push push = {0};
    for (int i = AGENT; i <= FROM_SERVER; i++)
        fd_set_nonblocking(fds[i], true);
    while (!down.ended || down.data.length) {
        struct pollfd waits[] = {wait_of(&up), wait_of(&down)};
        if (poll(waits, ARRAY_LENGTH(waits), -1) < 0 ||
            (waits[0].revents && !advance(&up, waits[0].events)) ||
            (waits[1].revents && !advance(&down, waits[1].events)) || (up.held && !judge_push(&up, &push)))
            break;
        if (up.ended && !up.data.length)
            fd_close(&up.to);
    }
    _exit(0);
}
