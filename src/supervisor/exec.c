/* Further commands in a running session, each tied to the client that asked for it. */
#include "core.h"

#include <signal.h>

static void on_exited(void *owner, int status)
{
    struct peer *peer = owner;
    peer->exec = NULL;
    AUTO_DOC struct doc *ended = doc_message("ended");
    doc_set_int(ended, "status", status);
    channel_send_doc(peer->channel, ended, NULL);
}

int exec_start(struct session *session, struct request *request, struct error *err)
{
    const struct message *message = request->message;
    AUTO_STRINGS struct strings argv = {0};
    doc_strings(message->body, "command", &argv);
    if (argv.count == 0 || request->peer->exec)
        return error_set(err, "a connection runs one command");

    bool detached = doc_bool(message->body, "detached");
    bool has_streams = message->fd_count == STREAM_COUNT;
    const int *streams = has_streams ? message->fds : (int[]){-1, -1, -1};
    const struct sandbox_command command = {
        .argv = argv.items,
        .terminal = !has_streams && !detached,
        .rows = terminal_extent(message->body, "rows", DEFAULT_ROWS),
        .columns = terminal_extent(message->body, "columns", DEFAULT_COLUMNS),
        .stdio = {streams[0], streams[1], streams[2]},
    };
    AUTO_FD int master = -1;
    struct runtime_process *process =
        runtime_spawn(session, &command, &master, detached ? NULL : on_exited, request->peer, err);
    if (!process)
        return -1;
    AUTO_DOC struct doc *event = doc_event("exec");
    doc_set_strings(event, "command", &argv);
    session_record(session, event);
    if (!detached)
        request->peer->exec = process;
    peer_reply(request->peer, request->reply, &(struct attachment){.fds = &master, .fd_count = master >= 0});
    return REQUEST_DEFERRED;
}

int exec_signal(struct session *session, struct request *request, struct error *err UNUSED)
{
    struct runtime_process *process =
        request->peer == session->core->starter ? session->core->command : request->peer->exec;
    int64_t number = doc_int(request->message->body, "signal", 0);
    if (process && number > 0 && number < NSIG)
        runtime_signal(process, (int)number);
    return REQUEST_DEFERRED;
}

void exec_hang_up(struct peer *peer)
{
    if (!peer->exec)
        return;
    runtime_signal(peer->exec, SIGHUP);
    runtime_forget(TAKE(peer->exec));
}
