/* Ports forwarded between the session's loopback and the host's, and the servers that could be published. */
#include <event2/event.h>
#include <string.h>

#include "../container/container.h"
#include "state.h"

enum { SEARCH_DELAY_MS = 700 };

static uint16_t far_port(const struct forward *forward)
{
    return forward->kind == GATEWAY_PUBLISHED ? forward->ports.inside : forward->ports.host;
}

bool ports_serve(const struct network *network, enum gateway_kind kind, uint16_t port)
{
    for (size_t i = 0; i < network->forward_count; i++)
        if (network->forwards[i].forward.kind == kind && far_port(&network->forwards[i].forward) == port)
            return true;
    return false;
}

/* A port inside has one forward at most, so none can lead back into another. -1 when it has none. */
static int forward_at(const struct network *network, uint16_t inside)
{
    for (size_t i = 0; i < network->forward_count; i++)
        if (network->forwards[i].forward.ports.inside == inside)
            return (int)i;
    return -1;
}

static int record_forward(struct session *session, const struct forward *forward, bool open)
{
    const struct port_event event = {forward->ports.inside, forward->ports.host, .removed = !open};
    network_changed(session);
    return session_log(session, forward->kind == GATEWAY_PUBLISHED ? MESSAGE_OF(event_publish, &event)
                                                                   : MESSAGE_OF(event_host_port, &event));
}

static void drop_entry(struct network *network, size_t index)
{
    network->forward_count--;
    memmove(&network->forwards[index], &network->forwards[index + 1],
            (network->forward_count - index) * sizeof network->forwards[0]);
}

static void unforward_in_guest(struct session *session, const struct forward *forward)
{
    if (container_is_guest(session))
        container_tell(session, MESSAGE(init_order_unforward, forward->kind, forward->ports.inside));
}

static void remove_forward(struct session *session, size_t index)
{
    struct network *network = session->network;
    const struct forward forward = network->forwards[index].forward;
    drop_entry(network, index);
    gateway_send(session, MESSAGE(order_unforward, forward.kind, far_port(&forward)));
    unforward_in_guest(session, &forward);
    for (size_t slot = 0; slot < network->slots_used; slot++) {
        struct connection *connection = network->connections[slot];
        if (connection && connection->kind == forward.kind && connection->target.port == far_port(&forward))
            connection_cut(connection, RULED_BY_RULE, NULL);
    }
    record_forward(session, &forward, false);
}

struct opening {
    struct session *session;
    uint16_t inside;
    network_forwarded *done;
    void *owner;
};

static void on_opened(void *owner, struct message *reply, const struct error *failure)
{
    AUTO_FREE struct opening *opening = owner;
    struct session *session = opening->session;
    size_t index = (size_t)forward_at(session->network, opening->inside); /* nothing removes one that opens */
    struct forward_entry *entry = &session->network->forwards[index];
    entry->opening = false;
    if (failure) {
        unforward_in_guest(session, &entry->forward);
        drop_entry(session->network, index);
        opening->done(session, opening->owner, NULL, failure);
        return;
    }
    if (entry->forward.kind == GATEWAY_PUBLISHED)
        entry->forward.ports.host = BODY(reply, order_forward_reply)->listen_port;
    const struct forward forward = entry->forward;
    if (record_forward(session, &forward, true) == 0) {
        opening->done(session, opening->owner, &forward, NULL);
        return;
    }
    remove_forward(session, index);
    opening->done(session, opening->owner, NULL,
                  &(struct error){.message = "the session's log cannot be written"});
}

/* Returns 1 if that very forward is there already. */
static int check_forward(const struct network *network, const struct forward *forward, struct error *err)
{
    int index = forward_at(network, forward->ports.inside);
    if (index >= 0) {
        const struct forward *there = &network->forwards[index].forward;
        if (there->kind == forward->kind && far_port(there) == far_port(forward))
            return 1;
        return error_set(err, "port %u inside is already %s", forward->ports.inside,
                         there->kind == GATEWAY_PUBLISHED ? "published" : "a host port");
    }
    if (ports_serve(network, forward->kind, far_port(forward)))
        return error_set(err, "the host's port %u is already forwarded to another port inside",
                         far_port(forward));
    if (network->forward_count == GATEWAY_MAX_FORWARDS)
        return error_set(err, "a session can forward at most %d ports", GATEWAY_MAX_FORWARDS);
    return 0;
}

static void on_guest_ready(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct opening *opening = owner;
    const struct network *network = opening->session->network;
    if (failure) {
        on_opened(opening, NULL, failure);
        return;
    }
    const struct forward *forward = &network->forwards[forward_at(network, opening->inside)].forward;
    uint16_t near_port = forward->kind == GATEWAY_PUBLISHED ? forward->ports.host : forward->ports.inside;
    gateway_call(opening->session, MESSAGE(order_forward, forward->kind, far_port(forward), near_port),
                 on_opened, opening);
}

static void open_forward(struct session *session, struct forward_entry entry, network_forwarded *done,
                         void *owner)
{
    const struct forward *forward = &entry.forward;
    struct opening *opening = NEW(struct opening);
    *opening = (struct opening){session, forward->ports.inside, done, owner};
    entry.opening = true;
    session->network->forwards[session->network->forward_count++] = entry;
    if (!container_is_guest(session))
        on_guest_ready(opening, NULL, NULL);
    else if (container_is_paused(session))
        on_opened(opening, NULL,
                  &(struct error){.message = "a frozen microVM cannot forward a port; thaw it first"});
    else
        container_ask(session, MESSAGE(init_order_forward, forward->kind, forward->ports.inside),
                      on_guest_ready, opening);
}

/* A forward that is there already is left as it is, and reported as done. */
void network_forward(struct session *session, struct forward forward, network_forwarded *done, void *owner)
{
    struct error err;
    int there = check_forward(session->network, &forward, &err);
    if (there == 0) {
        open_forward(session, (struct forward_entry){forward}, done, owner);
        return;
    }
    if (there < 0) {
        done(session, owner, NULL, &err);
        return;
    }
    struct forward_entry *entry =
        &session->network->forwards[forward_at(session->network, forward.ports.inside)];
    if (entry->opening) {
        error_format_set(&err, "port %u is just being forwarded; try again", forward.ports.inside);
        done(session, owner, NULL, &err);
        return;
    }
    entry->configured = false;
    done(session, owner, &entry->forward, NULL);
}

/* For a port of a flag or of the configuration. `owner` is the host's port that was wanted. */
static void on_listed_port(struct session *session, void *owner, const struct forward *forward,
                           const struct error *failure)
{
    AUTO_FREE uint16_t *wanted = owner;
    if (failure && session->phase == PHASE_STARTING)
        session_fail(session, failure);
    else if (failure)
        session_tell(session, "%s", failure->message);
    else if (forward->ports.host != *wanted)
        session_tell(session, "port %u is taken on the host, so the session's port %u is at localhost:%u",
                     *wanted, forward->ports.inside, forward->ports.host);
}

static int add_all(struct session *session, enum gateway_kind kind, const struct port_pairs *pairs,
                   bool configured, struct error *err)
{
    for (size_t i = 0; i < pairs->count; i++) {
        const struct forward forward = {kind, pairs->items[i]};
        int there = check_forward(session->network, &forward, err);
        if (there < 0)
            return -1;
        if (there)
            continue;
        uint16_t *wanted = NEW(uint16_t);
        *wanted = forward.ports.host;
        open_forward(session, (struct forward_entry){forward, configured}, on_listed_port, wanted);
    }
    return 0;
}

static int add_configured(struct session *session, struct error *err)
{
    if (add_all(session, GATEWAY_HOST_PORT, &session->config->network.host_ports, true, err) < 0)
        return -1;
    return session_is_builder(session)
               ? 0
               : add_all(session, GATEWAY_PUBLISHED, &session->config->network.publish, true, err);
}

static bool any_is_opening(const struct network *network)
{
    for (size_t i = 0; i < network->forward_count; i++)
        if (network->forwards[i].opening)
            return true;
    return false;
}

int ports_start(struct session *session, struct error *err)
{
    const struct run_options *options = &session->record.options;
    if (add_all(session, GATEWAY_HOST_PORT, &options->host_ports, false, err) < 0 ||
        add_all(session, GATEWAY_PUBLISHED, &options->publish, false, err) < 0 ||
        add_configured(session, err) < 0)
        return -1;
    for (size_t i = 0; i < session->network->gate_count; i++) {
        uint16_t port = session->network->gates[i].host_port;
        if (port && add_all(session, GATEWAY_HOST_PORT,
                            &(struct port_pairs){&(struct port_pair){port, port}, 1}, false, err) < 0)
            return -1;
    }
    while (any_is_opening(session->network) && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    return session->over ? error_set(err, "the start was interrupted") : 0;
}

static bool is_configured(const struct config *config, const struct forward *forward)
{
    const struct port_pairs *pairs =
        forward->kind == GATEWAY_PUBLISHED ? &config->network.publish : &config->network.host_ports;
    for (size_t i = 0; i < pairs->count; i++) {
        const struct forward listed = {forward->kind, pairs->items[i]};
        if (listed.ports.inside == forward->ports.inside && far_port(&listed) == far_port(forward))
            return true;
    }
    return false;
}

void ports_follow_config(struct session *session)
{
    const struct network *network = session->network;
    for (size_t i = network->forward_count; i > 0; i--)
        if (network->forwards[i - 1].configured && !network->forwards[i - 1].opening &&
            !is_configured(session->config, &network->forwards[i - 1].forward))
            remove_forward(session, i - 1);
    struct error err;
    if (add_configured(session, &err) < 0)
        session_tell(session, "%s", err.message);
}

int network_remember_forward(struct session *session, const struct forward *forward, bool wanted,
                             struct error *err)
{
    struct run_options *options = &session->record.options;
    struct port_pairs *pairs = forward->kind == GATEWAY_PUBLISHED ? &options->publish : &options->host_ports;
    size_t kept = 0;
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].inside != forward->ports.inside)
            pairs->items[kept++] = pairs->items[i];
    pairs->items = mem_resize(pairs->items, kept + 1, sizeof pairs->items[0]);
    pairs->items[kept] = forward->ports;
    pairs->count = kept + wanted;
    return record_save(&session->record, err);
}

static void on_asked_port(struct session *session, void *owner, const struct forward *forward,
                          const struct error *failure)
{
    AUTO_FREE struct caller *caller = owner;
    struct error err;
    if (!failure && network_remember_forward(session, forward, true, &err) < 0)
        failure = &err;
    peer_answer(session, *caller, MESSAGE_OF(control_forward_reply, forward), failure);
}

int network_on_forward(struct session *session, struct request *request, struct error *err)
{
    const struct forward *forward = BODY(request->message, control_forward);
    if (!forward->ports.inside || !forward->ports.host)
        return error_set(err, "a port is a number from 1 to 65535");
    struct caller *caller = NEW(struct caller);
    *caller = request->caller;
    network_forward(session, *forward, on_asked_port, caller);
    return REPLY_LATER;
}

int network_on_unforward(struct session *session, struct request *request, struct error *err)
{
    const struct forward forward = *BODY(request->message, control_unforward);
    int index = forward_at(session->network, forward.ports.inside);
    if (index < 0 || session->network->forwards[index].opening ||
        session->network->forwards[index].forward.kind != forward.kind)
        return error_set(err, "port %u is not %s", forward.ports.inside,
                         forward.kind == GATEWAY_PUBLISHED ? "published" : "a host port");
    if (is_configured(session->config, &session->network->forwards[index].forward))
        return error_set(err, "port %u is in the configuration's [network]; take it out there",
                         forward.ports.inside);
    remove_forward(session, (size_t)index);
    return network_remember_forward(session, &forward, false, err);
}

/* A hosted session's ports lead to the machine that started it. While nobody there listens, they refuse. */
void ports_on_dial(struct session *session, const struct message *message)
{
    const struct carried_connection *wanted = BODY(message, report_dial);
    if (peer_is_there(session, session->network->carrier))
        peer_send(session, (struct caller){session->network->carrier}, MESSAGE_OF(session_says_dial, wanted));
    else
        gateway_send(session, MESSAGE_OF(order_carry, wanted));
}

/* One that names no port says who carries them from now on. */
int network_on_carry(struct session *session, struct request *request, UNUSED struct error *err)
{
    const struct message *message = request->message;
    const struct carried_connection *carried = BODY(message, control_carry);
    session->network->carrier = request->caller.peer;
    if (carried->dial || ports_serve(session->network, GATEWAY_PUBLISHED, carried->port))
        gateway_send(session, with_fds(MESSAGE_OF(order_carry, carried), message->fds, message->fd_count));
    return 0;
}

static void note_servers(struct session *session, const struct listening_ports *ports)
{
    if (EQUAL(listening_ports, ports, &session->network->listening))
        return;
    session->network->listening = *ports;
    network_changed(session);
}

void ports_on_servers(struct session *session, const struct message *message)
{
    note_servers(session, BODY(message, report_servers));
}

static void on_guests_servers(void *session, struct message *reply, UNUSED const struct error *failure)
{
    if (reply)
        note_servers(session, BODY(reply, init_order_servers_reply));
}

static void on_search_due(UNUSED evutil_socket_t fd, UNUSED short what, void *session)
{
    if (container_is_guest(session))
        container_ask(session, MESSAGE(init_order_servers), on_guests_servers, session);
    else
        gateway_send(session, MESSAGE(order_servers));
}

void network_notice_activity(struct session *session)
{
    struct network *network = session->network;
    if (!gateway_is_open(session))
        return;
    if (!network->server_search)
        network->server_search = evtimer_new(session->loop, on_search_due, session);
    if (!evtimer_pending(network->server_search, NULL))
        timer_start(network->server_search, SEARCH_DELAY_MS);
}

void ports_describe(const struct network *network, struct network_status *status)
{
    for (size_t i = 0; i < network->forward_count; i++)
        if (!network->forwards[i].opening)
            status->forwards[status->forward_count++] = network->forwards[i].forward;
    for (size_t i = 0; i < network->listening.count && status->server_count < GATEWAY_MAX_SERVERS; i++)
        if (forward_at(network, network->listening.ports[i]) < 0)
            status->servers[status->server_count++] = network->listening.ports[i];
}
