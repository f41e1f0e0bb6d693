/* The gateway's messages about connections. It parses the agent's bytes, so nothing in them is taken on
 * trust. */
#include <stdlib.h>
#include <string.h>

#include "network_state.h"

enum { REASON_MAX_BYTES = 1024 };

static struct link *named_link(const struct session *session, const struct doc *message)
{
    int64_t id = doc_int(message, "id", -1);
    struct link *link = id < 0 ? NULL : session->network->links[id % GATEWAY_MAX_CONNECTIONS];
    return link && link->id == id ? link : NULL;
}

/* One that is allowed, and waits for nothing. */
static struct link *asking_link(const struct session *session, const struct doc *message)
{
    struct link *link = named_link(session, message);
    return link && link->allowed && !link->ended && !link->hold && !link->awaits_secret ? link : NULL;
}

static void add_address(struct link *link, const struct address *address)
{
    if (link->address_count < GATEWAY_MAX_ADDRESSES)
        link->addresses[link->address_count++] = *address;
    link->resolved = true;
}

static void read_addresses(struct link *link, const struct doc *message)
{
    const struct doc *list = doc_get(message, "addresses");
    link->resolved = list != NULL;
    for (size_t i = 0; i < doc_length(list); i++) {
        struct address address;
        if (address_parse(doc_as_string(doc_at(list, i), ""), &address))
            add_address(link, &address);
    }
}

/* The addresses that need no lookup: loopback for a forwarded port, a bare address, or those of [resolve]. */
static void find_fixed_addresses(struct link *link)
{
    static const char *const loopback[] = {"127.0.0.1", "::1"};
    const struct config *config = link->session->config;
    struct address address;
    if (link->kind != GATEWAY_OUTBOUND) {
        for (size_t i = 0; i < ARRAY_LENGTH(loopback) && address_parse(loopback[i], &address); i++)
            add_address(link, &address);
        return;
    }
    for (size_t i = 0; i < config->resolve_count; i++)
        if (str_equal(config->resolve[i].name.text, link->target.host.text))
            add_address(link, &config->resolve[i].address);
    link->pinned = link->resolved;
    if (host_is_address(&link->target.host, &address))
        add_address(link, &address);
}

static bool read_link(const struct doc *message, struct link *link)
{
    const char *host = doc_string(message, "host", "");
    int64_t kind = doc_int(message, "kind", -1), port = doc_int(message, "port", 0);
    link->id = doc_int(message, "id", -1);
    link->kind = (enum gateway_kind)kind;
    link->target.port = (uint16_t)port;
    return link->id >= 0 && kind >= GATEWAY_OUTBOUND && kind <= GATEWAY_PUBLISHED && port > 0 &&
           port <= UINT16_MAX && host_from_wire(host, strlen(host), &link->target.host);
}

void links_on_connect(struct session *session, const struct doc *message)
{
    struct network *network = session->network;
    struct link read = {.session = session, .opened = clock_unix_ms()};
    if (!read_link(message, &read) || network->links[read.id % GATEWAY_MAX_CONNECTIONS] ||
        (read.kind != GATEWAY_OUTBOUND && !ports_serve(network, read.kind, read.target.port))) {
        link_close(&read, NULL);
        return;
    }

    size_t slot = (size_t)(read.id % GATEWAY_MAX_CONNECTIONS);
    struct link *link = network->links[slot] = NEW(struct link);
    *link = read;
    network->slots_used = slot < network->slots_used ? network->slots_used : slot + 1;
    network->open++;
    link->row = hosts_row(network, &link->target);
    link->row->connections++;
    link->row->open++;
    link->row->last = link->opened;

    find_fixed_addresses(link);
    if (!link->resolved)
        read_addresses(link, message);
    link_decide_host(link);
}

void links_on_addresses(struct session *session, const struct doc *message)
{
    struct link *link = asking_link(session, message);
    if (!link || link->resolved)
        return;
    read_addresses(link, message);
    link_decide_addresses(link);
}

static void forget_request(struct link *link)
{
    free(TAKE(link->method));
    free(TAKE(link->path));
    free(TAKE(link->gate));
}

/* Leaves the link with no request unless the message holds a proper one. */
static bool read_request(struct link *link, const struct doc *message)
{
    const char *method = doc_string(message, "method", ""), *path = doc_string(message, "path", "");
    forget_request(link);
    if (!*method || strlen(method) > METHOD_MAX_BYTES ||
        !(link->path = request_path_normalise(path, strlen(path))))
        return false;
    link->method = str_copy(method);
    link->size = doc_int(message, "size", -1);
    const struct gate_entry *gate = gate_named(link->session->network, doc_string(message, "gate", NULL));
    link->gate = gate ? str_copy(gate->name) : NULL;
    return true;
}

void links_on_request(struct session *session, const struct doc *message)
{
    struct link *link = asking_link(session, message);
    if (!link)
        return;
    if (!read_request(link, message)) {
        link_close(link, "its request could not be read");
        return;
    }
    AUTO_FREE char *detail = gate_request_detail(link, message);
    link_decide_request(link, detail);
}

void links_on_problem(struct session *session, const struct doc *message)
{
    struct link *link = asking_link(session, message);
    if (!link)
        return;
    AUTO_FREE char *reason = str_format("%.*s", REASON_MAX_BYTES, doc_string(message, "reason", ""));
    bool refused = doc_bool(message, "refused");
    link->step = read_request(link, message) ? LINK_REQUEST : LINK_HOST;
    if (refused)
        link_record(link, &(struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_WEIR}, reason);
    else
        link_record_unreachable(link, reason);
    AUTO_FREE char *sentence = link_sentence(link, refused ? "was refused" : "could not be reached", reason);
    link_refuse(link, sentence, false);
}

static uint64_t growth(uint64_t *total, int64_t reported)
{
    uint64_t grown = reported > 0 && (uint64_t)reported > *total ? (uint64_t)reported - *total : 0;
    *total += grown;
    return grown;
}

static void count_traffic(struct link *link, const struct doc *totals)
{
    uint64_t sent = growth(&link->sent, doc_int(totals, "sent", 0));
    uint64_t received = growth(&link->received, doc_int(totals, "received", 0));
    if (sent + received == 0)
        return;
    traffic_add(&link->row->traffic, sent, received);
    traffic_add(&link->session->network->traffic, sent, received);
    network_changed(link->session);
}

void links_on_traffic(struct session *session, const struct doc *message)
{
    const struct doc *list = doc_get(message, "connections");
    for (size_t i = 0; i < doc_length(list); i++) {
        struct link *link = named_link(session, doc_at(list, i));
        if (link)
            count_traffic(link, doc_at(list, i));
    }
}

void links_on_closed(struct session *session, const struct doc *message)
{
    links_on_traffic(session, message);
    const struct doc *list = doc_get(message, "connections");
    for (size_t i = 0; i < doc_length(list); i++) {
        struct link *link = named_link(session, doc_at(list, i));
        if (link)
            link_end(link);
    }
}

void link_end(struct link *link)
{
    struct session *session = link->session;
    struct network *network = session->network;
    network->links[link->id % GATEWAY_MAX_CONNECTIONS] = NULL;
    while (network->slots_used > 0 && !network->links[network->slots_used - 1])
        network->slots_used--;
    network->open--;
    link->row->open--;
    if (link->hold)
        rules_cancel(link->hold);
    if (link->allowed) {
        AUTO_DOC struct doc *event = link_event(link, "close");
        doc_set_int(event, "sent", (int64_t)link->sent);
        doc_set_int(event, "received", (int64_t)link->received);
        session_record(session, event);
    }
    forget_request(link);
    free(link->command);
    free(link);
    network_changed(session);
}
