/* The gateway's process, and the talk with it. Loading it takes as long as making the namespaces, so it is
 * kept out of the session's start: it comes with the first packet or call, and otherwise a moment after the
 * container is up. Until then packets wait in the listeners, and orders in its socket. */
#include <event2/event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "../container/container.h"
#include "state.h"

enum { CALL_MS = 10 * 1000, FETCH_MS = 60 * 1000, START_DELAY_MS = 50, LISTENER_COUNT = 4 };

struct gateway_end {
    struct channel *channel;
    struct channel *parting; /* the same, once it has been hung up */
    int socket;              /* the channel's */
    void (*hear)(struct session *session, const struct message *report);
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

void gateway_send(struct session *session, struct outgoing order)
{
    if (gateway_is_open(session))
        channel_send(session->network->gateway->channel, order);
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

static void on_message(void *owner, struct message *message)
{
    struct session *session = owner;
    session->network->gateway->hear(session, message);
}

static void on_closed(void *owner, const struct error *why)
{
    struct session *session = owner;
    struct gateway_end *gateway = session->network->gateway;
    if (gateway->parting) {
        channel_close(TAKE(gateway->parting));
        return;
    }
    channel_close(TAKE(gateway->channel));
    gateway_kill(session);
    struct error err;
    error_format_set(
        &err, "the gateway has ended%s%s, so the session has no network; `weir resume %s` starts it again",
        why ? ": " : "", why ? why->message : "", session->record.name);
    session_fail(session, &err);
}

int gateway_open(struct session *session, void (*hear)(struct session *session, const struct message *report),
                 struct error *err)
{
    static const struct channel_handlers handlers = {on_message, on_closed, .protocol = &gateway_reports};
    struct gateway_end *gateway = session->network->gateway = NEW(struct gateway_end);
    *gateway = (struct gateway_end){.hear = hear, .far_end = -1, .sockets = SANDBOX_NO_NETWORK};
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    gateway->socket = pair[0];
    gateway->far_end = pair[1];
    gateway->channel = channel_open(session->loop, gateway->socket, &handlers, session);

    AUTO_STRINGS struct strings variables = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(variable_names); i++)
        strings_set_variable(&variables, variable_names[i], getenv(variable_names[i]));
    gateway_send(session, MESSAGE(order_setup, {WEIR_VERSION}, variables, .lanes = true,
                                  .carried = session_is_hosted(session)));
    return 0;
}

static void hand_over(const struct gateway_end *gateway, enum socket_role role, int fd)
{
    if (fd >= 0)
        channel_send(gateway->channel, with_fd(MESSAGE(order_socket, role), &fd));
}

static void hand_over_sockets(struct gateway_end *gateway)
{
    const struct sandbox_network *sockets = &gateway->sockets;
    hand_over(gateway, SOCKET_DIAG, sockets->diag);
    hand_over(gateway, SOCKET_FACTORY, sockets->factory);
    hand_over(gateway, SOCKET_DNS, sockets->dns4);
    hand_over(gateway, SOCKET_DNS, sockets->dns6);
    hand_over(gateway, SOCKET_TCP, sockets->tcp4);
    hand_over(gateway, SOCKET_TCP, sockets->tcp6);
}

static void on_authority(void *owner, struct message *reply, UNUSED const struct error *failure)
{
    struct session *session = owner;
    if (reply && session->phase != PHASE_ENDING)
        session->network->authority_made(session, BODY(reply, order_authority_reply)->certificate);
}

/* The gateway takes its orders in turn, so the CA is made before the first lookup is answered. */
static int spawn(struct session *session, struct error *err)
{
    struct gateway_end *gateway = session->network->gateway;
    const struct sandbox_network *sockets = &gateway->sockets;
    if ((sockets->dns4 < 0 && container_take_network(session, &gateway->sockets, err) < 0) ||
        helper_spawn_on(gateway->far_end, "gateway", HELPER_BARE_ENVIRONMENT, &gateway->process, err) < 0)
        return -1;
    if (session->network->authority_made)
        channel_call(gateway->channel, MESSAGE(order_authority), CALL_MS, on_authority, session);
    hand_over_sockets(gateway);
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
    if (container_take_network(session, sockets, err) < 0)
        return -1;
    const int listeners[LISTENER_COUNT] = {sockets->dns4, sockets->tcp4, sockets->dns6, sockets->tcp6};
    for (size_t i = 0; i < LISTENER_COUNT && listeners[i] >= 0; i++) {
        gateway->knocks[i] = event_new(session->loop, listeners[i], EV_READ, on_knock, session);
        if (event_add(gateway->knocks[i], &(struct timeval){.tv_usec = START_DELAY_MS * 1000L}) < 0)
            return error_set(err, "cannot watch the session's network");
    }
    return 0;
}

struct call *gateway_call(struct session *session, struct outgoing order, call_done *done, void *owner)
{
    struct error err = {.message = "this session has no gateway"};
    if (!gateway_is_open(session) || start(session, &err) < 0) {
        done(owner, NULL, &err);
        return NULL;
    }
    return channel_call(session->network->gateway->channel, order,
                        order.kind == &order_fetch ? FETCH_MS : CALL_MS, done, owner);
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

static void on_impatient(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct gateway_end *gateway = owner;
    process_signal(&gateway->process, SIGKILL);
    channel_close(TAKE(gateway->parting));
}

void gateway_hear_out(struct session *session)
{
    struct gateway_end *gateway = session->network->gateway;
    struct event *patience = evtimer_new(session->loop, on_impatient, gateway);
    timer_start(patience, GATEWAY_PARTING_MS);
    while (gateway->parting)
        event_base_loop(session->loop, EVLOOP_ONCE);
    event_free(patience);
}

void gateway_free(struct session *session)
{
    struct gateway_end *gateway = session->network->gateway;
    session_reap(session, &gateway->process);
    free(gateway);
}
