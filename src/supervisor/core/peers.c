#include "peers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PEERS_MAX = 256, LAST_WORD_TIMEOUT_MS = 1000, BACKLOG_MAX_BYTES = 1 << 20 };

struct peer {
    LIST_ENTRY(peer) link;
    struct session *session;
    struct channel *channel;
    uint64_t id;
    unsigned interests; /* of enum interest */
    bool missed;        /* it was too far behind to be told something */
};

struct listener {
    int dir;
    char *name;
    struct event *accepting; /* NULL unless it listens */
};

struct peers {
    const struct peer_handlers *handlers;
    LIST_HEAD(, peer) all;
    size_t count;
    uint64_t last_id;
    struct listener listeners[2]; /* in the runtime folder, and in the session's */
};

static struct peer *find(const struct session *session, uint64_t id)
{
    struct peer *peer = LIST_FIRST(&session->peers->all);
    while (peer && peer->id != id)
        peer = LIST_NEXT(peer, link);
    return peer;
}

bool peer_is_there(const struct session *session, uint64_t peer)
{
    return find(session, peer) != NULL;
}

void peer_send(struct session *session, struct caller caller, struct outgoing message)
{
    const struct peer *peer = find(session, caller.peer);
    if (peer)
        channel_send(peer->channel, for_call(message, caller.call));
}

void peer_answer(struct session *session, struct caller caller, struct outgoing reply,
                 const struct error *failure)
{
    peer_send(session, caller, failure ? FAILURE(failure) : reply);
}

bool peer_confirm(struct session *session, uint64_t id, struct outgoing message)
{
    const struct peer *peer = find(session, id);
    if (peer)
        channel_send(peer->channel, message);
    return peer && channel_flush(peer->channel, 0) == 0;
}

void peer_set_interests(struct session *session, uint64_t id, unsigned interests)
{
    struct peer *peer = find(session, id);
    if (peer)
        peer->interests = interests;
}

bool peers_want(const struct session *session, enum interest interest)
{
    const struct peer *peer;
    LIST_FOREACH (peer, &session->peers->all, link)
        if (peer->interests & interest)
            return true;
    return false;
}

void peers_tell(struct session *session, enum interest interest, struct outgoing message)
{
    struct peer *peer;
    LIST_FOREACH (peer, &session->peers->all, link) {
        if (!(peer->interests & interest))
            continue;
        if (interest == WANTS_END || channel_backlog(peer->channel) < BACKLOG_MAX_BYTES)
            channel_send(peer->channel, message);
        else
            peer->missed = true;
    }
}

static void peer_free(struct peer *peer)
{
    LIST_REMOVE(peer, link);
    peer->session->peers->count--;
    channel_close(peer->channel);
    free(peer);
}

static void on_message(void *owner, struct message *message)
{
    const struct peer *peer = owner;
    peer->session->peers->handlers->request(peer->session, (struct caller){peer->id, message->call}, message);
}

static void on_closed(void *owner, UNUSED const struct error *why)
{
    struct peer *peer = owner;
    struct session *session = peer->session;
    uint64_t id = peer->id;
    peer_free(peer);
    session->peers->handlers->left(session, id);
    for (size_t i = 0; i < ARRAY_LENGTH(session->peers->listeners); i++)
        if (session->peers->listeners[i].accepting)
            event_add(session->peers->listeners[i].accepting, NULL);
}

static void on_drained(void *owner)
{
    struct peer *peer = owner;
    if (peer->missed)
        event_active(peer->session->status_now, EV_TIMEOUT, 0);
    peer->missed = false;
}

static void add_peer(struct session *session, int socket, unsigned interests)
{
    static const struct channel_handlers handlers = {on_message, on_closed, on_drained, &control_requests};
    struct peer *peer = NEW(struct peer);
    *peer = (struct peer){.session = session, .id = ++session->peers->last_id, .interests = interests};
    peer->channel = channel_open(session->loop, socket, &handlers, peer);
    LIST_INSERT_HEAD(&session->peers->all, peer, link);
    session->peers->count++;
}

void peers_open(struct session *session, int starter_socket, const struct peer_handlers *handlers)
{
    session->peers = NEW(struct peers);
    session->peers->handlers = handlers;
    add_peer(session, starter_socket, WANTS_NOTICES | WANTS_PROGRESS | WANTS_END);
}

void peers_adopt(struct session *session, int socket)
{
    if (session->peers->count < PEERS_MAX)
        add_peer(session, socket, 0);
    else
        fd_close(&socket);
}

static int admit(const struct session *session, int socket, struct error *err)
{
    if (session->peers->count >= PEERS_MAX)
        return error_set(err, "%s already has %d clients", session->record.name, PEERS_MAX);
    return socket_check_peer(socket, err) < 0 ? error_wrap(err, "the session refuses this client") : 0;
}

static void on_connection(evutil_socket_t listener, UNUSED short what, void *owner)
{
    struct session *session = owner;
    AUTO_FD int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct error err;
    if (socket < 0) {
        if (errno == EMFILE && session->peers->count)
            event_del(event_base_get_running_event(session->loop)); /* until one leaves */
    } else if (admit(session, socket, &err) == 0) {
        add_peer(session, fd_take(&socket), 0);
    } else {
        message_send(socket, FAILURE(&err), &(struct error){0}); /* a new socket has room for it */
    }
}

/* Takes over `dir`. */
static int listen_in(struct session *session, int dir, const char *name, struct listener *out,
                     struct error *err)
{
    int socket = dir < 0 ? -1 : socket_listen_at(dir, name, err);
    if (socket < 0) {
        fd_close(&dir);
        return -1;
    }
    *out = (struct listener){dir, str_copy(name),
                             event_new(session->loop, socket, EV_READ | EV_PERSIST, on_connection, session)};
    event_add(out->accepting, NULL);
    return 0;
}

int peers_listen(struct session *session, struct error *err)
{
    const struct record *record = &session->record;
    struct listener *listeners = session->peers->listeners;
    AUTO_FREE char *name = record_socket_name(record);
    if (listen_in(session, dir_open_private(record->socket_dir, err), name, &listeners[0], err) < 0)
        return error_wrap(err, "listening in %s", record->socket_dir);
    /* Not every file system that holds a home can hold a socket. */
    listen_in(session, dir_open(session->dir, ".", err), RECORD_SPARE_SOCKET, &listeners[1], err);
    return 0;
}

void peers_stop_listening(struct session *session)
{
    for (size_t i = 0; i < ARRAY_LENGTH(session->peers->listeners); i++) {
        struct listener *listener = &session->peers->listeners[i];
        if (!listener->accepting)
            continue;
        int socket = event_get_fd(listener->accepting);
        unlinkat(listener->dir, listener->name, 0);
        event_free(TAKE(listener->accepting));
        fd_close(&socket);
        fd_close(&listener->dir);
        free(listener->name);
    }
}

void peers_close(struct session *session)
{
    int64_t deadline = clock_steady_ms() + LAST_WORD_TIMEOUT_MS;
    for (struct peer *next, *peer = LIST_FIRST(&session->peers->all); peer; peer = next) {
        next = LIST_NEXT(peer, link);
        channel_flush(peer->channel, clock_ms_until(deadline));
        peer_free(peer);
    }
    free(TAKE(session->peers));
}
