/* The gateway's process, and the talk with it. Loading it takes as long as making the namespaces, so it is
 * kept out of the session's start: it comes with the first packet or call, and otherwise a moment after the
 * container is up. Until then packets wait in the listeners, and orders in its socket. */
#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "network_state.h"
#include "runtime.h"

enum { CALL_MS = 10 * 1000, START_DELAY_MS = 50, LISTENER_COUNT = 4 };

struct gateway_end {
    struct channel *channel;
    struct channel *parting; /* the same, once it has been hung up */
    int socket;              /* the channel's */
    int answers;             /* to calls, apart so that no other message need be handled meanwhile */
    int64_t calls;
    struct process process;

    /* Until it is started */
    int far_end;
    struct sandbox_network sockets;
    struct event *knocks[LISTENER_COUNT];
};

static const char *const variable_names[] = {
    "HTTP_PROXY",         "http_proxy",   "HTTPS_PROXY",    "https_proxy",
    "ALL_PROXY",          "all_proxy",    "NO_PROXY",       "no_proxy",
    "SSL_CERT_FILE",      "SSL_CERT_DIR", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
};

bool gateway_is_open(const struct session *session)
{
    return session->network && session->network->gateway->channel;
}

void gateway_send(struct session *session, struct doc *message)
{
    if (gateway_is_open(session))
        channel_send_doc(session->network->gateway->channel, message, NULL);
    doc_free(message);
}

void gateway_kill(struct session *session)
{
    process_signal(&session->network->gateway->process, SIGKILL);
}

static void stop_waiting(struct gateway_end *gateway)
{
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        if (gateway->knocks[i])
            event_free(TAKE(gateway->knocks[i]));
    sandbox_network_close(&gateway->sockets);
    fd_close(&gateway->far_end);
}

static void on_message(void *session, struct message *message)
{
    network_hear(session, message);
}

static void on_closed(void *owner, const struct error *why)
{
    struct session *session = owner;
    channel_close(TAKE(session->network->gateway->channel));
    gateway_kill(session);
    struct error err;
    error_format_set(
        &err, "the gateway has ended%s%s, so the session has no network; `weir resume %s` starts it again",
        why ? ": " : "", why ? why->message : "", session->record.name);
    session_fail(session, &err);
}

int gateway_open(struct session *session, struct error *err)
{
    static const struct channel_handlers handlers = {.message = on_message, .closed = on_closed};
    struct gateway_end *gateway = session->network->gateway = NEW(struct gateway_end);
    *gateway = (struct gateway_end){.answers = -1, .far_end = -1, .sockets = SANDBOX_NO_NETWORK};
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    gateway->socket = pair[0];
    gateway->far_end = pair[1];
    gateway->channel = channel_open(session->loop, gateway->socket, &handlers, session);

    AUTO_STRINGS struct strings variables = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(variable_names); i++)
        strings_set_variable(&variables, variable_names[i], getenv(variable_names[i]));
    struct doc *setup = doc_message("setup");
    doc_set_strings(setup, "variables", &variables);
    gateway_send(session, setup);
    return 0;
}

static void hand_over(const struct gateway_end *gateway, const char *role, int fd)
{
    AUTO_DOC struct doc *message = doc_message("socket");
    doc_set_string(message, "role", role);
    if (fd >= 0)
        channel_send_doc(gateway->channel, message, &(struct attachment){.fds = &fd, .fd_count = 1});
}

static int spawn(struct session *session, struct error *err)
{
    struct gateway_end *gateway = session->network->gateway;
    const struct sandbox_network *sockets = &gateway->sockets;
    int pair[2];
    if ((sockets->dns4 < 0 && runtime_take_network(session, &gateway->sockets, err) < 0) ||
        helper_spawn_on(gateway->far_end, "gateway", HELPER_BARE_ENVIRONMENT, &gateway->process, err) < 0 ||
        socket_pair(pair, err) < 0)
        return -1;
    gateway->answers = pair[0];
    AUTO_FD int theirs = pair[1];
    hand_over(gateway, "answers", theirs);
    hand_over(gateway, "diag", sockets->diag);
    hand_over(gateway, "factory", sockets->factory);
    hand_over(gateway, "dns", sockets->dns4);
    hand_over(gateway, "dns", sockets->dns6);
    hand_over(gateway, "tcp", sockets->tcp4);
    hand_over(gateway, "tcp", sockets->tcp6);
    return 0;
}

/* Does nothing the second time. A failure ends the session. */
static int start(struct session *session, struct error *err)
{
    struct gateway_end *gateway = session->network->gateway;
    int result = gateway->far_end < 0 ? 0 : spawn(session, err);
    stop_waiting(gateway);
    if (result < 0) {
        channel_close(TAKE(gateway->channel));
        session_fail(session, err);
    }
    return result;
}

static void on_knock(UNUSED evutil_socket_t fd, UNUSED short what, void *session)
{
    start(session, &(struct error){0});
}

int gateway_await_use(struct session *session, struct error *err)
{
    struct gateway_end *gateway = session->network->gateway;
    struct sandbox_network *sockets = &gateway->sockets;
    if (gateway->far_end < 0)
        return 0;
    if (runtime_take_network(session, sockets, err) < 0)
        return -1;
    const int listeners[LISTENER_COUNT] = {sockets->dns4, sockets->tcp4, sockets->dns6, sockets->tcp6};
    for (size_t i = 0; i < LISTENER_COUNT && listeners[i] >= 0; i++) {
        gateway->knocks[i] = event_new(session->loop, listeners[i], EV_READ, on_knock, session);
        if (event_add(gateway->knocks[i], &(struct timeval){.tv_usec = START_DELAY_MS * 1000L}) < 0)
            return error_set(err, "cannot watch the session's network");
    }
    return 0;
}

struct doc *gateway_call(struct session *session, struct doc *request, struct error *err)
{
    if (!gateway_is_open(session)) {
        error_format_set(err, "this session has no gateway");
        return NULL;
    }
    struct gateway_end *gateway = session->network->gateway;
    if (start(session, err) < 0)
        return NULL;
    doc_set_int(request, "call", ++gateway->calls);
    channel_send_doc(gateway->channel, request, NULL);
    channel_flush(gateway->channel, CALL_MS);

    /* Answers that came too late for earlier calls are passed over. */
    for (int64_t deadline = clock_steady_ms() + CALL_MS; clock_steady_ms() < deadline;) {
        AUTO_MESSAGE struct message answer = {0};
        if (message_read(gateway->answers, clock_ms_until(deadline), &answer, err) < 0)
            return NULL;
        if (doc_int(answer.body, "call", 0) == gateway->calls)
            return message_check(&answer, err) < 0 ? NULL : TAKE(answer.body);
    }
    error_format_set(err, "the gateway did not answer");
    return NULL;
}

void gateway_hang_up(struct session *session)
{
    struct gateway_end *gateway = session->network->gateway;
    struct error err;
    /* What the command sent as it ended still belongs in the log. */
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        if (gateway->knocks[i] && fd_wait(event_get_fd(gateway->knocks[i]), POLLIN, 0) > 0 &&
            start(session, &err) < 0)
            session_tell(session, "%s", err.message);
    stop_waiting(gateway);
    gateway->parting = TAKE(gateway->channel);
    if (gateway->parting)
        shutdown(gateway->socket, SHUT_WR);
}

void gateway_hear_out(struct session *session)
{
    struct channel *channel = TAKE(session->network->gateway->parting);
    int64_t deadline = clock_steady_ms() + GATEWAY_PARTING_MS;
    struct error err;
    for (struct message message = {0};
         channel && channel_receive(channel, clock_ms_until(deadline), &message, &err) == 0;
         message_release(&message))
        network_hear(session, &message);
    channel_close(channel);
}

void gateway_free(struct gateway_end *gateway)
{
    process_finish(&gateway->process, GATEWAY_PARTING_MS);
    fd_close(&gateway->answers);
    free(gateway);
}
