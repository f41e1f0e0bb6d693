#include "../network/network.h"
#include "state.h"

#include <stdlib.h>
#include <unistd.h>

struct shell {
    struct process helper;
    struct channel *channel;
    struct inside_command *command;
};

void shell_release(struct session *session)
{
    AUTO_FREE struct shell *shell = TAKE(session->shell);
    if (!shell)
        return;
    if (shell->command)
        container_forget(shell->command);
    channel_close(shell->channel);
    session_reap(session, &shell->helper);
}

static void on_exited(void *owner, UNUSED int status)
{
    struct session *session = owner;
    session->shell->command = NULL;
    shell_release(session);
    session_changed(session);
}

static void on_started(void *owner, int master, const struct error *failure)
{
    struct session *session = owner;
    if (failure) {
        session_tell(session, "the shell did not start: %s", failure->message);
        on_exited(session, 0);
        return;
    }
    channel_send(session->shell->channel, with_fd(MESSAGE(term_order_pty), &master));
    close(master);
}

static void on_report(void *session, struct message *message)
{
    if (message->kind == &term_report_output)
        network_notice_activity(session);
}

/* Its pty has closed with it, which hangs the shell up. */
static void on_helper_gone(void *session, UNUSED const struct error *why)
{
    shell_release(session);
    session_changed(session);
}

static int start(struct session *session, struct terminal_extent extent, struct error *err)
{
    static const struct channel_handlers reports = {on_report, on_helper_gone, .protocol = &term_reports};
    static const struct inside_handlers handlers = {on_started, on_exited};
    AUTO_STRINGS struct strings argv = {0};
    struct process helper;
    if (session->frozen || container_is_paused(session))
        return error_set(err, "%s is frozen or paused", session->record.name);
    int socket = helper_spawn("term", HELPER_BARE_ENVIRONMENT, &helper, err);
    if (socket < 0)
        return -1;
    struct shell *shell = session->shell = NEW(struct shell);
    *shell = (struct shell){helper, channel_open(session->loop, socket, &reports, session)};
    channel_send(shell->channel, MESSAGE(term_order_size, extent.rows, extent.columns));

    STRINGS_ADD(&argv, "sh", "-c",
                "export TERM=xterm-256color; if [ -x \"$SHELL\" ]; then exec \"$SHELL\"; else exec sh; fi");
    const struct sandbox_command command = {argv.items, NULL, true, extent, {-1, -1, -1}};
    if (!(shell->command = container_spawn(session, &command, &handlers, session, err))) {
        shell_release(session);
        return -1;
    }
    session_log(session, MESSAGE(event_exec, argv));
    session_changed(session);
    return 0;
}

int shell_on_view(struct session *session, struct request *request, struct error *err)
{
    if (request->message->fd_count != 1)
        return error_set(err, "a request to view a terminal must bring a socket");
    if (!session->shell && start(session, extent_or_default(*BODY(request->message, control_shell)), err) < 0)
        return -1;
    channel_send(session->shell->channel, with_fd(MESSAGE(term_order_viewer), &request->message->fds[0]));
    return 0;
}
