/* The control socket, and the clients on it. */
#include "core.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PEERS_MAX = 256, LAST_WORD_TIMEOUT_MS = 1000 };

void peer_reply(struct peer *peer, struct doc *reply, const struct attachment *attachment)
{
    doc_set_string(reply, "type", "reply");
    channel_send_doc(peer->channel, reply, attachment);
}

void peer_reply_error(struct peer *peer, const struct error *err)
{
    AUTO_DOC struct doc *reply = message_of_error(err);
    channel_send_doc(peer->channel, reply, NULL);
}

static int handle_status(struct session *session, struct request *request, struct error *err UNUSED)
{
    news_describe(session);
    news_fill_status(session, request->reply);
    return 0;
}

static int handle_subscribe(struct session *session, struct request *request, struct error *err UNUSED)
{
    request->peer->subscribed = true;
    news_describe(session);
    news_send_status(request->peer);
    return REQUEST_DEFERRED;
}

static int handle_stop(struct session *session, struct request *request, struct error *err UNUSED)
{
    request->peer->awaits_end = true;
    session_stop(session);
    return REQUEST_DEFERRED;
}

static const struct request_handler *find_handler(const struct session *session, const char *type)
{
    static const struct request_handler handlers[] = {
        {"status", handle_status}, {"subscribe", handle_subscribe}, {"stop", handle_stop},
        {"exec", exec_start},      {"signal", exec_signal},         {"rename", identity_rename},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(handlers); i++)
        if (str_equal(handlers[i].type, type))
            return &handlers[i];
    return parts_find_handler(session, type);
}

static int refuse_unknown(const struct session *session, const char *type, struct error *err)
{
    const char *name = session->record.name;
    if (session->record.mode == MODE_TRUSTED)
        return error_coded(err, EOPNOTSUPP, "%s is trusted, so it has no sandbox that '%s' could apply to",
                           name, type);
    return error_coded(err, EOPNOTSUPP,
                       "%s runs weir " WEIR_VERSION ", which does not know the request '%s'; "
                       "`weir stop %s` and `weir resume %s` bring it to the installed release",
                       name, type, name, name);
}

static void on_message(void *owner, struct message *message)
{
    struct peer *peer = owner;
    struct error err = {0};
    AUTO_DOC struct doc *reply = doc_object();
    const struct request_handler *handler = find_handler(peer->session, message->type);
    int result = handler ? handler->handle(peer->session, &(struct request){peer, message, reply}, &err)
                         : refuse_unknown(peer->session, message->type, &err);
    if (result < 0)
        peer_reply_error(peer, &err);
    else if (result != REQUEST_DEFERRED)
        peer_reply(peer, reply, NULL);
}

static void peer_free(struct peer *peer)
{
    struct core *core = peer->session->core;
    struct peer **link = &core->peers;
    while (*link != peer)
        link = &(*link)->next;
    *link = peer->next;
    core->peer_count--;
    if (core->starter == peer)
        core->starter = NULL;
    channel_close(peer->channel);
    free(peer);
}

static void on_closed(void *owner, const struct error *why UNUSED)
{
    struct peer *peer = owner;
    struct session *session = peer->session;
    PARTS_CALL(session, peer_left, peer);
    exec_hang_up(peer);
    if (peer == session->core->starter && session->streams == STREAMS_PIPES)
        session_stop(session);
    peer_free(peer);
    if (session->core->accepting)
        event_add(session->core->accepting, NULL);
}

static void on_drained(void *owner)
{
    struct peer *peer = owner;
    if (peer->missed_status)
        news_send_status(peer);
}

struct peer *peer_add(struct session *session, int socket)
{
    static const struct channel_handlers handlers = {on_message, on_closed, on_drained};
    struct peer *peer = NEW(struct peer);
    *peer = (struct peer){
        .session = session,
        .channel = channel_open(session->loop, socket, &handlers, peer),
        .next = session->core->peers,
    };
    session->core->peers = peer;
    session->core->peer_count++;
    return peer;
}

static int admit(const struct session *session, int socket, struct error *err)
{
    if (session->core->peer_count >= PEERS_MAX)
        return error_set(err, "%s already has %d clients", session->record.name, PEERS_MAX);
    return socket_check_peer(socket, err) < 0 ? error_wrap(err, "the session refuses this client") : 0;
}

static void on_connection(evutil_socket_t listener, short what UNUSED, void *argument)
{
    struct session *session = argument;
    AUTO_FD int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct error err;
    if (socket < 0) {
        if (errno == EMFILE && session->core->peers)
            event_del(session->core->accepting); /* until one leaves */
    } else if (admit(session, socket, &err) == 0) {
        peer_add(session, fd_take(&socket));
    } else {
        AUTO_DOC struct doc *refusal = message_of_error(&err);
        message_write(socket, refusal, NULL, &err);
    }
}

int peers_listen(struct session *session, struct error *err)
{
    struct core *core = session->core;
    AUTO_FREE char *name = record_socket_name(&session->record);
    if ((core->listener = socket_listen_at(core->socket_dir, name, err)) < 0)
        return error_wrap(err, "in %s", session->record.socket_dir);
    core->accepting = event_new(session->loop, core->listener, EV_READ | EV_PERSIST, on_connection, session);
    event_add(core->accepting, NULL);
    return 0;
}

void peers_stop_listening(struct session *session)
{
    struct core *core = session->core;
    if (!core->accepting)
        return;
    AUTO_FREE char *name = record_socket_name(&session->record);
    unlinkat(core->socket_dir, name, 0);
    event_free(TAKE(core->accepting));
    fd_close(&core->listener);
}

void peers_dismiss(struct session *session, const struct doc *last_word)
{
    AUTO_DOC struct doc *exec_ended = doc_message("ended");
    doc_set_int(exec_ended, "status", 128 + SIGKILL);
    doc_set_string(exec_ended, "farewell", "the session has ended, and this command with it");
    for (struct peer *peer = session->core->peers; peer; peer = peer->next) {
        if (peer->exec)
            channel_send_doc(peer->channel, exec_ended, NULL);
        else if (peer->subscribed || peer->awaits_end)
            channel_send_doc(peer->channel, last_word, NULL);
    }
    int64_t deadline = clock_steady_ms() + LAST_WORD_TIMEOUT_MS;
    while (session->core->peers) {
        channel_flush(session->core->peers->channel, clock_ms_until(deadline));
        peer_free(session->core->peers);
    }
}

size_t session_dashboard_count(const struct session *session)
{
    size_t count = 0;
    for (const struct peer *peer = session->core->peers; peer; peer = peer->next)
        count += peer->subscribed;
    return count;
}
