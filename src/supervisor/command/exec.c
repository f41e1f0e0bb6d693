/* Further commands in a running session, each tied to the client that asked for it. */
#include "../network/network.h"
#include "state.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>

struct exec {
    LIST_ENTRY(exec) link;
    struct session *session;
    struct caller caller;
    struct inside_command *command;
    bool detached;
    int master; /* of its pty, for a client that cannot resize that itself; or -1 */
};

static struct exec *exec_of(const struct session *session, uint64_t peer)
{
    struct exec *exec = LIST_FIRST(&session->own_command->execs);
    while (exec && exec->caller.peer != peer)
        exec = LIST_NEXT(exec, link);
    return exec;
}

static void exec_free(struct exec *exec)
{
    container_forget(exec->command);
    LIST_REMOVE(exec, link);
    fd_close(&exec->master);
    free(exec);
}

static void on_started(void *owner, int master, const struct error *failure)
{
    struct exec *exec = owner;
    exec->master = master;
    peer_answer(exec->session, exec->caller, with_fd(MESSAGE(control_exec_reply), &master), failure);
    if (failure || exec->detached)
        exec_free(exec);
}

static void report_end(struct exec *exec, struct ending ending)
{
    peer_send(exec->session, (struct caller){exec->caller.peer}, MESSAGE(session_says_ended, ending));
    exec_free(exec);
}

static void on_exited(void *exec, int status)
{
    report_end(exec, (struct ending){status});
}

static int check(const struct session *session, const struct request *request, struct error *err)
{
    const char *name = session->record.name;
    if (BODY(request->message, control_exec)->command.count == 0 || exec_of(session, request->caller.peer))
        return error_set(err, "a connection runs one command");
    if (session->frozen)
        return error_set(err, "%s is frozen; `weir thaw %s` lets it go on", name, name);
    if (container_is_paused(session))
        return error_set(err, "%s is paused while its files change; try again in a moment", name);
    return 0;
}

int exec_on_start(struct session *session, struct request *request, struct error *err)
{
    static const struct inside_handlers handlers = {on_started, on_exited};
    const struct exec_request *wanted = BODY(request->message, control_exec);
    if (check(session, request, err) < 0)
        return -1;
    bool has_streams = request->message->fd_count == STREAM_COUNT;
    const int *streams = has_streams ? request->message->fds : (int[]){-1, -1, -1};
    const struct sandbox_command command = {wanted->command.items,
                                            NULL,
                                            !has_streams && !wanted->detached,
                                            extent_or_default(wanted->extent),
                                            {streams[0], streams[1], streams[2]}};

    AUTO_FREE struct exec *exec = NEW(struct exec);
    *exec = (struct exec){.session = session, request->caller, .detached = wanted->detached, .master = -1};
    if (!(exec->command = container_spawn(session, &command, &handlers, exec, err)))
        return -1;
    struct exec *kept = TAKE(exec);
    LIST_INSERT_HEAD(&session->own_command->execs, kept, link);
    session_log(session, MESSAGE(event_exec, wanted->command));
    network_notice_activity(session);
    return REPLY_LATER;
}

int exec_on_signal(struct session *session, struct request *request, UNUSED struct error *err)
{
    const struct exec *exec = exec_of(session, request->caller.peer);
    struct inside_command *command = request->caller.peer == STARTER ? session->own_command->running
                                     : exec                          ? exec->command
                                                                     : NULL;
    int number = BODY(request->message, control_signal)->signal;
    if (command && number > 0 && number < NSIG)
        container_signal(command, number);
    return 0;
}

int exec_on_resize(struct session *session, struct request *request, UNUSED struct error *err)
{
    const struct exec *exec = exec_of(session, request->caller.peer);
    struct terminal_extent extent = extent_or_default(*BODY(request->message, control_resize));
    if (exec && exec->master >= 0)
        ioctl(exec->master, TIOCSWINSZ, &(struct winsize){extent.rows, extent.columns});
    return 0;
}

void exec_peer_left(struct session *session, uint64_t peer)
{
    struct exec *exec = exec_of(session, peer);
    if (exec && !exec->detached)
        container_signal(exec->command, SIGHUP);
    if (exec)
        exec_free(exec);
}

void exec_end_all(struct session *session)
{
    for (struct exec *next, *exec = LIST_FIRST(&session->own_command->execs); exec; exec = next) {
        next = LIST_NEXT(exec, link);
        report_end(exec, (struct ending){128 + SIGKILL, "the session has ended, and this command with it"});
    }
}
