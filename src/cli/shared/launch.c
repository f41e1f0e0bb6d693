#include "launch.h"

#include "relay.h"

enum { STATUS_LINE_ROWS = 1 };

static int launch_on_pipes(struct outgoing request, struct error *err)
{
    AUTO_RELAY struct relay relay;
    AUTO_MESSAGE struct message reply = {0};
    if (relay_open(&relay, err) < 0 || relay_join_streams(&relay, err) < 0)
        return -1;
    const struct outgoing start = with_fds(request, relay.streams, ARRAY_LENGTH(relay.streams));
    return call_at_console(relay.signals, start, &reply, err) < 0 ? relay_failure_status(err)
                                                                  : relay_run(&relay, &reply, err);
}

int launch_session(struct outgoing request, struct terminal_extent *extent, bool detach, struct error *err)
{
    if (!relay_terminal_size(extent) && !detach)
        return launch_on_pipes(request, err);
    if (extent->rows > STATUS_LINE_ROWS)
        extent->rows -= STATUS_LINE_ROWS;
    AUTO_MESSAGE struct message reply = {0};
    if (call_at_console(-1, request, &reply, err) < 0)
        return relay_failure_status(err);
    const struct session_status *session = reply.content;
    if (!detach)
        return dashboard_exec(session->id, err);
    print_toned(TONE_PLAIN, "%s\n", session->name);
    return EXIT_DONE;
}

int launch(struct launch_request request, bool detach, struct error *err)
{
    return launch_session(MESSAGE_OF(service_start, &request), &request.extent, detach, err);
}

int launch_inside(struct session_exec *request, struct error *err)
{
    AUTO_RELAY struct relay relay;
    AUTO_MESSAGE struct message reply = {0};
    bool on_pipes = !relay_terminal_size(&request->exec.extent);
    if (relay_open(&relay, err) < 0 || (on_pipes && relay_join_streams(&relay, err) < 0))
        return -1;
    const struct outgoing exec = with_fds(MESSAGE_OF(service_exec, request), relay.streams,
                                          on_pipes ? ARRAY_LENGTH(relay.streams) : 0);
    return client_call(exec, NULL, &reply, err) < 0 ? relay_failure_status(err)
                                                    : relay_run(&relay, &reply, err);
}
