/* Which handler serves each request, and the three ways in which a request can come. */
#include "handlers.h"
#include "weir/channel/bridge.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { HELLO_TIMEOUT_MS = 60 * 1000, BEAT_TIMEOUT_MS = 60 * 1000 };

/* What is looked up before the handler runs. What it takes may be absent. */
enum lookup {
    TAKES_SESSION = 1 << 0,
    NEEDS_SESSION = 1 << 1,
    TAKES_PROJECT = 1 << 2,
    NEEDS_PROJECT = 1 << 3,
    NEEDS_CHECKOUT = 1 << 4, /* which a session of another machine's does not have here */
    NEEDS_HOSTED = 1 << 5,
};

static const struct row {
    const struct message_kind *kind;
    service_handler *serve;
    unsigned needs;
    service_handler *serve_far; /* in its place, for a session on another machine */
} rows[] = {
    {&service_find, serve_find, NEEDS_SESSION},
    {&service_list, serve_list, TAKES_PROJECT},
    {&service_start, serve_start},
    {&service_exec, serve_exec},
    {&service_stop, serve_stop, NEEDS_SESSION},
    {&service_rename, serve_rename, NEEDS_SESSION},
    {&service_remove, serve_remove, NEEDS_SESSION},
    {&service_freeze, serve_freeze, TAKES_SESSION},
    {&service_thaw, serve_freeze, TAKES_SESSION},
    {&service_view, serve_view, NEEDS_SESSION},
    {&service_screen, serve_screen, NEEDS_SESSION},
    {&service_shell, serve_shell, NEEDS_SESSION},
    {&service_seen, serve_seen, NEEDS_SESSION},
    {&service_send, serve_send, NEEDS_SESSION},
    {&service_put, serve_put, NEEDS_SESSION, serve_far_put},
    {&service_files, serve_files, NEEDS_SESSION, serve_far_files},
    {&service_get, serve_get, NEEDS_SESSION, serve_far_get},
    {&service_project, serve_project, NEEDS_PROJECT},
    {&service_mode, serve_mode, NEEDS_PROJECT},
    {&service_init, serve_init, NEEDS_PROJECT},
    {&service_answer, serve_answer},
    {&service_take_back, serve_take_back, TAKES_SESSION},
    {&service_dismiss, serve_dismiss, NEEDS_SESSION},
    {&service_open, serve_open, NEEDS_SESSION},
    {&service_network, serve_network, NEEDS_SESSION},
    {&service_forward, serve_forward, NEEDS_SESSION},
    {&service_policy, serve_policy, TAKES_SESSION | TAKES_PROJECT},
    {&service_add_rule, serve_add_rule, TAKES_SESSION | TAKES_PROJECT},
    {&service_revoke, serve_revoke, TAKES_SESSION | TAKES_PROJECT},
    {&service_trust, serve_trust, NEEDS_PROJECT},
    {&service_work, serve_work, NEEDS_SESSION},
    {&service_changes, serve_changes, NEEDS_SESSION},
    {&service_patch, serve_patch, NEEDS_SESSION},
    {&service_preview, serve_preview, NEEDS_SESSION},
    {&service_looked, serve_looked, NEEDS_SESSION},
    {&service_remark, serve_remark, NEEDS_SESSION},
    {&service_send_remarks, serve_send_remarks, NEEDS_SESSION},
    {&service_check, serve_check, NEEDS_SESSION | NEEDS_CHECKOUT},
    {&service_start_fork, serve_fork, NEEDS_SESSION | NEEDS_CHECKOUT},
    {&service_push, serve_push, NEEDS_SESSION | NEEDS_CHECKOUT},
    {&service_land, serve_land, NEEDS_SESSION | NEEDS_CHECKOUT},
    {&service_sync, serve_sync, NEEDS_SESSION | NEEDS_CHECKOUT},
    {&service_discard, serve_discard, NEEDS_SESSION},
    {&service_rewind, serve_rewind, NEEDS_SESSION},
    {&service_undo, serve_undo, NEEDS_PROJECT},
    {&service_drift, serve_drift, NEEDS_SESSION},
    {&service_gc, serve_gc, TAKES_PROJECT},
    {&service_log, serve_log, TAKES_SESSION | NEEDS_PROJECT},
    {&service_log_path, serve_log_path, TAKES_SESSION | NEEDS_PROJECT},
    {&service_check_log, serve_check_log},
    {&service_key, serve_key},
    {&service_receipt, serve_receipt, NEEDS_SESSION},
    {&service_images, serve_images},
    {&service_pull, serve_pull},
    {&service_prune, serve_prune},
    {&service_doctor, serve_doctor, TAKES_PROJECT},
    {&service_verify, serve_verify, NEEDS_PROJECT},
    {&service_names, serve_names},
    {&service_agents, serve_agents, TAKES_PROJECT},
    {&service_login, serve_login},
    {&service_keep_login, serve_keep_login, NEEDS_PROJECT},
    {&service_forget_login, serve_forget_login},
    {&service_demo, serve_demo},
    {&service_scrap, serve_scrap},
    {&service_machines, serve_machines},
    {&host_greet, serve_greet},
    {&host_mirror, serve_mirror},
    {&host_ship, serve_ship},
    {&host_fetch, serve_fetch, NEEDS_SESSION | NEEDS_HOSTED},
    {&host_screen, serve_saved_screen, NEEDS_SESSION | NEEDS_HOSTED},
    {&host_clear, serve_clear, NEEDS_SESSION | NEEDS_HOSTED},
};

static int look_up(struct service_call *call, unsigned needs, struct record *session, struct project *project,
                   struct error *err)
{
    const struct about *about = call->request.body;
    if (needs & NEEDS_SESSION || (needs & TAKES_SESSION && about->session)) {
        call->session = session;
        call->project = &session->project;
        if (!about->session || session_find(about, session, err) < 0)
            return about->session ? -1 : error_set(err, "the request names no session");
        if (needs & NEEDS_CHECKOUT && session->inside)
            return error_set(err, "%s belongs to another machine, which has its checkout; do that there",
                             session->name);
        return needs & NEEDS_HOSTED && !session->inside
                   ? error_coded(err, ENOENT, "%s is this machine's own", session->name)
                   : 0;
    }
    if (!(needs & (TAKES_PROJECT | NEEDS_PROJECT)))
        return 0;
    if (project_find(about->project, project, err) < 0)
        return needs & NEEDS_PROJECT ? -1 : 0;
    call->project = project;
    return 0;
}

int service_call(struct outgoing request, const struct interim *interim, int interrupt, struct message *reply,
                 struct error *err)
{
    const struct row *row = rows;
    while (row < rows + ARRAY_LENGTH(rows) && row->kind != request.kind)
        row++;
    if (row == rows + ARRAY_LENGTH(rows))
        return error_coded(err, EOPNOTSUPP, "weir " WEIR_VERSION " does not serve that request; upgrade it");
    AUTO_RECORD struct record session = {0};
    AUTO_PROJECT struct project project = {0};
    struct service_call call = {request, message_reply_to(request.kind), interim, interrupt};
    int result = look_up(&call, row->needs, &session, &project, err);
    if (result == 0)
        result = (row->serve_far && session.options.machine ? row->serve_far : row->serve)(&call, err);
    *reply = call.reply;
    return result < 0 ? -1 : 0;
}

/* In a process of its own */

/* The work goes on when nobody listens any more. */
static void pass_on(void *call, const struct message *report)
{
    struct outgoing message = {report->kind, report->content, buffer_bytes(&report->payload)};
    message_send(HELPER_FD, for_call(message, ((const struct message *)call)->call), &(struct error){0});
}

static void serve_request(struct message *request)
{
    struct error err = {0};
    AUTO_MESSAGE struct message reply = {0};
    const struct interim interim = {&service_reports, pass_on, request};
    int result = service_call(message_again(request), &interim, HELPER_FD, &reply, &err);
    /* A reply can be too large to send. */
    if (result < 0 || message_send(HELPER_FD, for_call(message_again(&reply), request->call), &err) < 0)
        message_send(HELPER_FD, for_call(FAILURE(&err), request->call), &(struct error){0});
}

/* A command that is interrupted takes its writer along. From afar, the closing of its socket stands for that.
 */
static void end_with_client(void)
{
    pid_t server = getpid();
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == server && fd_wait(HELPER_FD, POLLRDHUP, -1) > 0)
        kill(0, SIGTERM);
    _exit(0);
}

static int receive_request(struct message *request, struct error *err)
{
    if (message_receive(HELPER_FD, &service_requests, -1, request, err) < 0)
        return -1;
    if (request->kind != &service_tie)
        return 0;
    end_with_client();
    message_release(request);
    return message_receive(HELPER_FD, &service_requests, -1, request, err);
}

static void serve_socket(void)
{
    struct error err;
    AUTO_MESSAGE struct message request = {0};
    if (receive_request(&request, &err) < 0) {
        message_send(HELPER_FD, FAILURE(&err), &(struct error){0});
    } else if (request.kind == &host_supervise || request.kind == &host_join) {
        host_socket(HELPER_FD, &request);
    } else if (request.kind != &service_watch) {
        serve_request(&request);
    } else {
        struct event_base *loop = event_base_new();
        struct service_watch *watch = service_watch_open(loop, HELPER_FD, &err);
        if (!watch)
            return;
        watch_hear(watch, &request);
        event_base_dispatch(loop);
    }
}

int service_fork(int socket, struct error *err)
{
    struct process child;
    if (process_fork((const int[]){-1, -1, -1, socket}, HELPER_FD + 1, &child, err) < 0)
        return -1;
    if (child.pid)
        return process_finish(&child, -1) == 0 ? 0 : error_set(err, "cannot start a process");
    setsid();
    pid_t grandchild = fork();
    if (grandchild == 0)
        serve_socket();
    _exit(grandchild < 0);
}

/* Over a byte stream */

static int greet(int channel, struct error *err)
{
    AUTO_MESSAGE struct message hello = {0}, reply = message_reply_to(&service_hello);
    if (message_receive(channel, &service_requests, HELLO_TIMEOUT_MS, &hello, err) < 0 ||
        hello.kind != &service_hello)
        return error_set(err, "no weir has said hello on the standard input; see `weir help serve`");
    hello_of(&service_requests, BODY(&reply, service_hello_reply));
    return message_answer(channel, &hello, 0, message_again(&reply), NULL);
}

int service_serve_stream(int from_client, int to_client, struct error *err)
{
    struct process bridge;
    AUTO_FD int channel = bridge_start(from_client, to_client, &bridge, err);
    if (channel < 0)
        return -1;
    int result = greet(channel, err), patience_ms = -1;
    for (struct message message = {0}; result == 0; message_release(&message)) {
        if (message_receive(channel, &service_requests, patience_ms, &message, err) < 0)
            result = err->code == EPIPE ? 1 : -1;
        else if (message.kind == &service_beat)
            patience_ms = message_answer(channel, &message, 0, MESSAGE(service_beat_reply), NULL) < 0
                              ? 0
                              : BEAT_TIMEOUT_MS;
        else if (message.kind == &service_connect && message.fd_count == 1 &&
                 service_fork(message.fds[0], err) < 0)
            message_send(message.fds[0], FAILURE(err), &(struct error){0});
    }
    fd_close(&channel);
    process_finish(&bridge, result < 0 ? 0 : -1);
    return result < 0 ? -1 : 0;
}
