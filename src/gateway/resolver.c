#include "resolver.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "relay/connection.h"
#include "relay/lookup.h"
#include "weir/parse/dns.h"

enum {
    RELAYED_MAX = 128,
    QUERIES_A_TURN = 64,
    LENGTH_BYTES = 2,
    /* Past this, queries wait until the supervisor has recorded the earlier ones. */
    REPORT_BACKLOG_MAX_BYTES = 16 << 10,
};

/* Where an answer goes: down a connection, or back from the address to which a datagram was sent. */
struct asker {
    int64_t connection;
    int fd;
    struct sockaddr_storage peer;
    socklen_t peer_length;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    size_t control_length;
};

/* A query that waits for the supervisor, and then for a real server. */
struct relayed {
    struct resolver *resolver;
    size_t slot;
    bool allowed;
    struct dns_query query;
    struct asker asker;
};

struct resolver {
    struct gateway *gateway;
    struct event *sockets[2];
    size_t socket_count;
    bool resting;
    struct relayed *relayed[RELAYED_MAX];
};

static void deliver(struct gateway *gateway, struct asker *asker, const struct buffer *answer)
{
    if (asker->fd >= 0) {
        struct iovec part = {answer->data, answer->length};
        const struct msghdr message = {.msg_name = &asker->peer,
                                       .msg_namelen = asker->peer_length,
                                       .msg_iov = &part,
                                       .msg_iovlen = 1,
                                       .msg_control = asker->control,
                                       .msg_controllen = asker->control_length};
        sendmsg(asker->fd, &message, 0);
        return;
    }
    struct connection *connection = connection_find(gateway, asker->connection);
    if (!connection)
        return;
    const uint8_t length[LENGTH_BYTES] = {(uint8_t)(answer->length >> 8), (uint8_t)answer->length};
    buffer_add(&connection->client.out, length, sizeof length);
    buffer_add(&connection->client.out, answer->data, answer->length);
    connection->answer_due = false;
    connection_wake(connection);
}

static void answer(struct gateway *gateway, struct asker *asker, const struct dns_query *query,
                   enum dns_result result, const struct address *address)
{
    AUTO_BUFFER struct buffer message = {0};
    dns_answer(query, result, address, &message);
    deliver(gateway, asker, &message);
}

/* `id` is -1 for a lookup that needs no verdict. */
static void send_lookup(const struct gateway *gateway, const struct dns_query *query, int64_t id)
{
    const struct label type = dns_type_label(query->type);
    channel_send(gateway->supervisor, MESSAGE(report_lookup, query->name.text, type.text, id));
}

static void answer_address(struct gateway *gateway, struct asker *asker, const struct dns_query *query)
{
    bool known = sites_find(gateway->sites, &query->name);
    const struct site *site = sites_add(gateway->sites, &query->name);
    if (!site) {
        answer(gateway, asker, query, DNS_FAILURE, NULL);
        return;
    }
    if (!known) {
        send_lookup(gateway, query, -1);
    }
    struct address address = site_address(site);
    answer(gateway, asker, query, DNS_OK, &address);
}

static void answer_localhost(struct gateway *gateway, struct asker *asker, const struct dns_query *query)
{
    struct address address;
    address_parse(query->type == DNS_TYPE_A ? "127.0.0.1" : "::1", &address);
    bool wanted = query->type == DNS_TYPE_A || query->type == DNS_TYPE_AAAA;
    answer(gateway, asker, query, DNS_OK, wanted ? &address : NULL);
}

static void ask_to_relay(struct resolver *resolver, struct asker *asker, const struct dns_query *query)
{
    size_t slot = 0;
    while (slot < RELAYED_MAX && resolver->relayed[slot])
        slot++;
    if (slot == RELAYED_MAX) {
        answer(resolver->gateway, asker, query, DNS_FAILURE, NULL);
        return;
    }
    resolver->relayed[slot] = NEW(struct relayed);
    *resolver->relayed[slot] = (struct relayed){resolver, slot, false, *query, *asker};

    send_lookup(resolver->gateway, query, (int64_t)slot);
}

/* These query types get an empty answer. A real one would hold real addresses, which a program would dial in
 * place of the name's. */
static bool has_empty_answer(uint16_t type)
{
    return type == DNS_TYPE_AAAA || type == DNS_TYPE_PTR || type == DNS_TYPE_SVCB || type == DNS_TYPE_HTTPS ||
           (type >= DNS_TYPE_FIRST_META && type <= DNS_TYPE_LAST_META);
}

static bool serve(struct resolver *resolver, struct asker *asker, struct bytes message)
{
    struct gateway *gateway = resolver->gateway;
    struct dns_query query;
    if (!dns_query_parse(message, &query))
        return false;

    if (!query.named)
        answer(gateway, asker, &query, DNS_NO_SUCH_NAME, NULL);
    else if (str_equal(query.name.text, "localhost") || str_ends_with(query.name.text, ".localhost"))
        answer_localhost(gateway, asker, &query);
    else if (query.type == DNS_TYPE_A)
        answer_address(gateway, asker, &query);
    else if (has_empty_answer(query.type))
        answer(gateway, asker, &query, DNS_OK, NULL);
    else
        ask_to_relay(resolver, asker, &query);
    return true;
}

static void on_upstream_answer(void *owner, struct bytes upstream)
{
    AUTO_FREE struct relayed *relayed = owner;
    relayed->resolver->relayed[relayed->slot] = NULL;

    AUTO_BUFFER struct buffer message = {0};
    size_t limit = relayed->asker.fd >= 0 ? relayed->query.datagram_limit : DNS_MESSAGE_MAX_BYTES;
    dns_answer_relayed(&relayed->query, upstream, limit, &message);
    deliver(relayed->resolver->gateway, &relayed->asker, &message);
}

void resolver_decide(struct resolver *resolver, int64_t id, bool allow)
{
    struct relayed *relayed = id >= 0 && id < RELAYED_MAX ? resolver->relayed[id] : NULL;
    if (!relayed || relayed->allowed)
        return;
    if (allow && !resolver->gateway->paused) {
        relayed->allowed = true;
        lookup_records(resolver->gateway, &relayed->query.name, relayed->query.type, on_upstream_answer,
                       relayed);
        return;
    }
    answer(resolver->gateway, &relayed->asker, &relayed->query, DNS_OK, NULL);
    free(TAKE(resolver->relayed[id]));
}

/* Turns a query's destination into its answer's source. */
static void reverse_packet_info(struct msghdr *message)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != IPPROTO_IP)
        return;
    struct in_pktinfo info;
    memcpy(&info, CMSG_DATA(header), sizeof info);
    info = (struct in_pktinfo){.ipi_spec_dst = info.ipi_addr};
    memcpy(CMSG_DATA(header), &info, sizeof info);
}

static bool must_rest(struct resolver *resolver)
{
    if (channel_backlog(resolver->gateway->supervisor) < REPORT_BACKLOG_MAX_BYTES)
        return false;
    for (size_t i = 0; i < resolver->socket_count; i++)
        event_del(resolver->sockets[i]);
    resolver->resting = true;
    return true;
}

void resolver_resume(struct resolver *resolver)
{
    if (!resolver->resting)
        return;
    for (size_t i = 0; i < resolver->socket_count; i++)
        event_add(resolver->sockets[i], NULL);
    resolver->resting = false;
    connections_wake(resolver->gateway, NULL);
}

static void on_datagrams(evutil_socket_t fd, UNUSED short what, void *context)
{
    for (int i = 0; i < QUERIES_A_TURN && !must_rest(context); i++) {
        uint8_t query[DNS_QUERY_MAX_BYTES];
        struct iovec part = {query, sizeof query};
        struct asker asker = {.fd = fd};
        struct msghdr message = {.msg_name = &asker.peer,
                                 .msg_namelen = sizeof asker.peer,
                                 .msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = asker.control,
                                 .msg_controllen = sizeof asker.control};
        ssize_t length = recvmsg(fd, &message, 0);
        if (length < 0)
            return;
        reverse_packet_info(&message);
        asker.peer_length = message.msg_namelen;
        asker.control_length = message.msg_controllen;
        serve(context, &asker, (struct bytes){query, (size_t)length});
    }
}

enum step resolver_step(struct connection *connection)
{
    struct stream *client = &connection->client;
    bool moved = stream_flush(client);
    if (connection->answer_due || !stream_is_flushed(client) || must_rest(connection->gateway->resolver))
        return step_of(moved);

    moved |= stream_fill(client, LENGTH_BYTES + DNS_QUERY_MAX_BYTES);
    struct bytes received = buffer_bytes(&client->in);
    size_t length = received.length < LENGTH_BYTES ? 0 : (size_t)received.data[0] << 8 | received.data[1];
    if (length > DNS_QUERY_MAX_BYTES)
        return STEP_FINISHED;
    if (received.length < LENGTH_BYTES + length)
        return client->ended ? STEP_FINISHED : step_of(moved);

    connection->answer_due = true;
    struct asker asker = {.fd = -1, .connection = connection->id};
    if (!serve(connection->gateway->resolver, &asker, (struct bytes){received.data + LENGTH_BYTES, length}))
        return STEP_FINISHED;
    buffer_drop(&client->in, LENGTH_BYTES + length);
    return STEP_MOVED;
}

struct resolver *resolver_new(struct gateway *gateway)
{
    struct resolver *resolver = NEW(struct resolver);
    resolver->gateway = gateway;
    return resolver;
}

void resolver_listen(struct resolver *resolver, int fd)
{
    if (resolver->socket_count == ARRAY_LENGTH(resolver->sockets)) {
        close(fd);
        return;
    }
    struct event *event =
        event_new(resolver->gateway->loop, fd, EV_READ | EV_PERSIST, on_datagrams, resolver);
    event_add(event, NULL);
    resolver->sockets[resolver->socket_count++] = event;
}

void resolver_free(struct resolver *resolver)
{
    for (size_t i = 0; i < resolver->socket_count; i++) {
        int fd = event_get_fd(resolver->sockets[i]);
        event_free(resolver->sockets[i]);
        close(fd);
    }
    for (size_t i = 0; i < RELAYED_MAX; i++)
        free(resolver->relayed[i]);
    free(resolver);
}
