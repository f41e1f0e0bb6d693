/* One connection to a service: its filter, its server, and the calls that wait for the developer. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "state.h"

enum { MAX_PIPELINES = 64, END_MS = 3000 };

struct waiting_call {
    LIST_ENTRY(waiting_call) link;
    struct pipeline *pipeline;
    int64_t call;
    struct ask *ask;
};

static void forget_calls(struct pipeline *pipeline)
{
    for (struct waiting_call *next, *waiting = LIST_FIRST(&pipeline->calls); waiting; waiting = next) {
        next = LIST_NEXT(waiting, link);
        network_cancel_ask(waiting->ask);
        free(waiting);
    }
    LIST_INIT(&pipeline->calls);
}

void pipeline_close(struct pipeline *pipeline)
{
    struct session *session = pipeline->session;
    forget_calls(pipeline);
    LIST_REMOVE(pipeline, link);
    session->services->pipeline_count--;
    if (pipeline->server_end)
        event_free(pipeline->server_end);
    event_free(pipeline->patience);
    process_signal(&pipeline->filter, SIGKILL);
    process_signal(&pipeline->server, SIGKILL);
    session_reap(session, &pipeline->filter);
    session_reap(session, &pipeline->server);
    if (pipeline->serving)
        call_cancel(pipeline->serving);
    channel_close(pipeline->to_filter);
    channel_close(pipeline->to_server);
    fd_close(&pipeline->socket);
    fd_close(&pipeline->errors);
    free(pipeline->gate);
    free(pipeline);
}

static void on_impatient(UNUSED evutil_socket_t fd, UNUSED short what, void *pipeline)
{
    pipeline_close(pipeline);
}

static void explain(struct session *session, const char *gate, const char *why)
{
    AUTO_FREE char *sentence = str_format("gate %s: %s.", gate, why);
    refusals_add(session, sentence);
}

void pipeline_server_ended(struct pipeline *pipeline, const char *failure)
{
    pipeline->server_has_ended = true;
    if (failure) {
        explain(pipeline->session, pipeline->gate, failure);
        session_tell(pipeline->session, "gate %s: %s", pipeline->gate, failure);
    }
    if (!pipeline->to_filter)
        pipeline_close(pipeline);
}

static void on_filter_ended(void *owner, UNUSED const struct error *why)
{
    struct pipeline *pipeline = owner;
    forget_calls(pipeline);
    channel_close(TAKE(pipeline->to_filter));
    timer_start(pipeline->patience, pipeline->server_has_ended ? 0 : END_MS);
}

static void on_filter_message(void *owner, struct message *message)
{
    struct pipeline *pipeline = owner;
    if (message->kind == &filter_asks)
        pipeline->hear(pipeline, message);
}

static void answer(struct pipeline *pipeline, int64_t call, const char *why)
{
    AUTO_FREE char *sentence = why ? str_format("weir refused %s", why) : NULL;
    pipeline->refused = why;
    if (why)
        explain(pipeline->session, pipeline->gate, sentence);
    channel_send(pipeline->to_filter,
                 for_call(why ? MESSAGE(any_error, sentence) : MESSAGE(filter_asks_reply), call));
}

void pipeline_permit(struct pipeline *pipeline, const struct message *call, const char *action,
                     const struct target *target)
{
    struct error err;
    answer(pipeline, call->call,
           network_permit(pipeline->session, pipeline->gate, action, target, &err) < 0 ? err.message : NULL);
}

static void on_answer(void *owner, const char *why)
{
    AUTO_FREE struct waiting_call *waiting = owner;
    LIST_REMOVE(waiting, link);
    answer(waiting->pipeline, waiting->call, why);
}

void pipeline_ask(struct pipeline *pipeline, const struct message *call, const struct asking *asking)
{
    struct waiting_call *waiting = NEW(struct waiting_call);
    *waiting =
        (struct waiting_call){.pipeline = pipeline,
                              call->call,
                              network_ask(pipeline->session, pipeline->gate, asking, on_answer, waiting)};
    LIST_INSERT_HEAD(&pipeline->calls, waiting, link);
}

static int start_filter(struct pipeline *pipeline, const struct filter_setup *setup, int server_fds[2],
                        struct error *err)
{
    static const struct channel_handlers handlers = {on_filter_message, on_filter_ended,
                                                     .protocol = &judge_reports};
    int up[2] = {-1, -1}, down[2] = {-1, -1};
    bool made = pipe2(up, O_CLOEXEC) == 0 && pipe2(down, O_CLOEXEC) == 0;
    AUTO_FD int input = up[0], to_server = up[1], from_server = down[0], output = down[1];
    int socket = made ? helper_spawn("judge", HELPER_BARE_ENVIRONMENT, &pipeline->filter, err)
                      : error_errno(err, "making a pipe");
    if (socket < 0)
        return -1;
    pipeline->to_filter = channel_open(pipeline->session->loop, socket, &handlers, pipeline);
    channel_send(pipeline->to_filter, with_fds(MESSAGE_OF(judge_filter, setup),
                                               (int[]){pipeline->socket, to_server, from_server}, 3));
    server_fds[0] = fd_take(&input);
    server_fds[1] = fd_take(&output);
    return 0;
}

struct pipeline *pipeline_open(struct session *session, const char *gate, int socket,
                               const struct filter_setup *setup, int server_fds[2])
{
    struct error err = {.message = "too many connections to it are open"};
    struct pipeline *pipeline = NEW(struct pipeline);
    *pipeline = (struct pipeline){.session = session,
                                  str_copy(gate),
                                  socket,
                                  .errors = -1,
                                  .patience = evtimer_new(session->loop, on_impatient, pipeline)};
    LIST_INSERT_HEAD(&session->services->pipelines, pipeline, link);
    if (session->services->pipeline_count++ < MAX_PIPELINES &&
        start_filter(pipeline, setup, server_fds, &err) == 0)
        return pipeline;
    explain(session, gate, err.message);
    pipeline_close(pipeline);
    return NULL;
}
