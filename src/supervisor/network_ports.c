/* Ports forwarded between the session's loopback and the host's, and the servers that could be published. */
#include <event2/event.h>
#include <string.h>

#include "network_state.h"

enum { SURVEY_DELAY_MS = 700 };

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
    AUTO_DOC struct doc *event = doc_event(forward->kind == GATEWAY_PUBLISHED ? "publish" : "host_port");
    doc_set_int(event, "port", forward->ports.inside);
    doc_set_int(event, "host_port", forward->ports.host);
    if (!open)
        doc_set_bool(event, "removed", true);
    network_changed(session);
    return session_record(session, event);
}

static void remove_forward(struct session *session, size_t index)
{
    struct network *network = session->network;
    const struct forward forward = network->forwards[index].forward;
    network->forward_count--;
    memmove(&network->forwards[index], &network->forwards[index + 1],
            (network->forward_count - index) * sizeof network->forwards[0]);

    struct doc *order = doc_message("unforward");
    doc_set_int(order, "kind", forward.kind);
    doc_set_int(order, "port", far_port(&forward));
    gateway_send(session, order);
    for (size_t slot = 0; slot < network->slots_used; slot++) {
        struct link *link = network->links[slot];
        if (link && link->kind == forward.kind && link->target.port == far_port(&forward))
            link_close(link, NULL);
    }
    record_forward(session, &forward, false);
}

static int open_forward(struct session *session, struct forward *forward, struct error *err)
{
    bool published = forward->kind == GATEWAY_PUBLISHED;
    AUTO_DOC struct doc *request = doc_message("forward");
    doc_set_int(request, "kind", forward->kind);
    doc_set_int(request, "port", far_port(forward));
    doc_set_int(request, "listen_port", published ? forward->ports.host : forward->ports.inside);
    AUTO_DOC struct doc *done = gateway_call(session, request, err);
    if (!done)
        return -1;
    if (published)
        forward->ports.host = (uint16_t)doc_int(done, "listen_port", 0);
    return 0;
}

/* One that is there already is left as it is, and stored in `forward`. */
static int add_forward(struct session *session, struct forward *forward, bool configured, struct error *err)
{
    struct network *network = session->network;
    int index = forward_at(network, forward->ports.inside);
    if (index >= 0) {
        struct forward_entry *entry = &network->forwards[index];
        if (entry->forward.kind != forward->kind || far_port(&entry->forward) != far_port(forward))
            return error_set(err, "port %u inside is already %s", forward->ports.inside,
                             entry->forward.kind == GATEWAY_PUBLISHED ? "published" : "a host port");
        entry->configured &= configured;
        *forward = entry->forward;
        return 0;
    }
    if (ports_serve(network, forward->kind, far_port(forward)))
        return error_set(err, "the host's port %u is already forwarded to another port inside",
                         far_port(forward));
    if (network->forward_count == GATEWAY_MAX_FORWARDS)
        return error_set(err, "a session can forward at most %d ports", GATEWAY_MAX_FORWARDS);

    if (open_forward(session, forward, err) < 0)
        return -1;
    network->forwards[network->forward_count++] = (struct forward_entry){*forward, configured};
    return record_forward(session, forward, true) < 0 ? error_set(err, "the session's log cannot be written")
                                                      : 0;
}

int network_publish(struct session *session, uint16_t port, uint16_t *host_port, struct error *err)
{
    struct forward forward = {GATEWAY_PUBLISHED, {.host = *host_port, .inside = port}};
    if (!session->network)
        return error_set(err, "a trusted session is on the host's own network");
    if (add_forward(session, &forward, false, err) < 0)
        return -1;
    *host_port = forward.ports.host;
    return 0;
}

void network_unpublish(struct session *session, uint16_t port)
{
    int index = session->network ? forward_at(session->network, port) : -1;
    if (index >= 0 && session->network->forwards[index].forward.kind == GATEWAY_PUBLISHED)
        remove_forward(session, (size_t)index);
}

static int add_all(struct session *session, enum gateway_kind kind, const struct port_pairs *pairs,
                   bool configured, struct error *err)
{
    for (size_t i = 0; i < pairs->count; i++) {
        struct forward forward = {kind, pairs->items[i]};
        size_t before = session->network->forward_count;
        if (add_forward(session, &forward, configured, err) < 0)
            return -1;
        if (session->network->forward_count > before && forward.ports.host != pairs->items[i].host)
            session_tell(session, "port %u is taken on the host, so the session's port %u is at localhost:%u",
                         pairs->items[i].host, forward.ports.inside, forward.ports.host);
    }
    return 0;
}

static int add_configured(struct session *session, struct error *err)
{
    if (add_all(session, GATEWAY_HOST_PORT, &session->config->network.host_ports, true, err) < 0)
        return -1;
    return add_all(session, GATEWAY_PUBLISHED, &session->config->network.publish, true, err);
}

int ports_start(struct session *session, struct error *err)
{
    const struct run_options *options = &session->record.options;
    if (add_all(session, GATEWAY_HOST_PORT, &options->host_ports, false, err) < 0 ||
        add_all(session, GATEWAY_PUBLISHED, &options->publish, false, err) < 0)
        return -1;
    return add_configured(session, err);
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
        if (network->forwards[i - 1].configured &&
            !is_configured(session->config, &network->forwards[i - 1].forward))
            remove_forward(session, i - 1);
    struct error err;
    if (add_configured(session, &err) < 0)
        session_tell(session, "%s", err.message);
}

/* Keeps the options in step, for a resume. */
static int remember(struct session *session, const struct forward *forward, bool wanted, struct error *err)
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
    return session_save(session, err);
}

int ports_on_forward(struct session *session, struct request *request, struct error *err)
{
    struct forward forward;
    if (!forward_decode(request->message->body, &forward))
        return error_set(err, "a port is a number from 1 to 65535");
    if (add_forward(session, &forward, false, err) < 0)
        return -1;
    forward_encode(&forward, request->reply);
    return remember(session, &forward, true, err);
}

int ports_on_unforward(struct session *session, struct request *request, struct error *err)
{
    struct forward forward;
    int index = forward_decode(request->message->body, &forward)
                    ? forward_at(session->network, forward.ports.inside)
                    : -1;
    if (index < 0 || session->network->forwards[index].forward.kind != forward.kind)
        return error_set(err, "port %u is not %s", forward.ports.inside,
                         forward.kind == GATEWAY_PUBLISHED ? "published" : "a host port");
    if (is_configured(session->config, &session->network->forwards[index].forward))
        return error_set(err, "port %u is in the configuration's [network]; take it out there",
                         forward.ports.inside);
    remove_forward(session, (size_t)index);
    return remember(session, &forward, false, err);
}

static void on_survey(UNUSED evutil_socket_t fd, UNUSED short what, void *session)
{
    gateway_send(session, doc_message("servers"));
}

void network_notice_activity(struct session *session)
{
    struct network *network = session->network;
    if (!gateway_is_open(session))
        return;
    if (!network->survey)
        network->survey = evtimer_new(session->loop, on_survey, session);
    if (!evtimer_pending(network->survey, NULL))
        evtimer_add(network->survey, &(struct timeval){.tv_usec = SURVEY_DELAY_MS * 1000L});
}

void ports_on_servers(struct session *session, const struct doc *message)
{
    struct network *network = session->network;
    const struct doc *ports = doc_get(message, "ports");
    if (doc_length(ports) + doc_length(network->listening) == 0 ||
        (ports && network->listening && doc_equal(ports, network->listening)))
        return;
    doc_free(network->listening);
    network->listening = doc_copy(ports);
    network_changed(session);
}

void ports_describe(const struct network *network, struct doc *status)
{
    struct doc *forwards = doc_child_array(status, "forwards"), *servers = doc_child_array(status, "servers");
    for (size_t i = 0; i < network->forward_count; i++)
        forward_encode(&network->forwards[i].forward, doc_append_object(forwards));
    for (size_t i = 0; i < doc_length(network->listening) && doc_length(servers) < GATEWAY_MAX_SERVERS; i++) {
        uint16_t port = (uint16_t)doc_as_int(doc_at(network->listening, i), 0);
        if (forward_at(network, port) < 0)
            doc_append(servers, doc_of_int(port));
    }
}
