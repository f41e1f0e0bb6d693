/* One end of a bridge. */
#include "weir/channel/bridge.h"

#include "weir/channel/streams.h"

#include <signal.h>
#include <unistd.h>

enum { FROM_PEER = STDIN_FILENO, TO_PEER = STDOUT_FILENO, CHANNEL = HELPER_FD };

static bool has_unwritten(const struct streams *streams)
{
    for (size_t i = 0; i < streams->count; i++) {
        const struct stream *stream = streams->items[i];
        if (stream->waiting.length || stream->taken < stream->sent)
            return true;
    }
    return false;
}

static void run(void)
{
    struct streams streams = {FROM_PEER, TO_PEER, BRIDGE_MAX_STREAMS, .carry_descriptors = true};
    streams_join(&streams, 0, CHANNEL, STREAM_BOTH_WAYS);
    while (streams.count || (!streams.peer_gone && streams.to_send.length)) {
        bool busy = streams_find(&streams, 0) || has_unwritten(&streams);
        if (streams_turn(&streams, NULL, 0, busy ? -1 : BRIDGE_LINGER_MS) == 0)
            break;
        streams_receive(&streams, NULL, NULL);
        streams_tidy(&streams);
        streams_flush(&streams);
    }
    streams_release(&streams);
}

int bridge_start(int from_peer, int to_peer, struct process *out, struct error *err)
{
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    if (process_fork((const int[]){from_peer, to_peer, STDERR_FILENO, theirs}, 4, out, err) < 0)
        return -1;
    if (out->pid)
        return fd_take(&ours);

    /* Ctrl-C is for its owner, who may have more to say to the far end. */
    signal(SIGINT, SIG_IGN);
    signal(SIGQUIT, SIG_IGN);
    fd_raise_limit();
    fd_set_nonblocking(TO_PEER, true);
    run();
    _exit(0);
}
