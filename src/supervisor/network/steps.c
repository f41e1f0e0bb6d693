/* A connection's three decisions: its host, the addresses of that host, and each request. */
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "../container/container.h"
#include "state.h"

enum {
    OWN_ADDRESSES_KEPT_MS = 1000,
    /* Searches for the asking command take a quarter of the time at most, after a burst of this length. */
    GUEST_COMMAND_MAX_BYTES = 2048,
    SEARCH_COST = 4,
    SEARCH_CREDIT_MS = 1000,
};

static bool read_own_addresses(struct network *network)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return false;
    free(TAKE(network->own_addresses));
    network->own_address_count = 0;
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        struct address address;
        if (interface->ifa_addr && address_from_socket(interface->ifa_addr, &address))
            *ARRAY_PUSH(network->own_addresses, network->own_address_count) = address;
    }
    freeifaddrs(interfaces);
    network->own_addresses_read = clock_steady_ms();
    return true;
}

/* True, too, when that cannot be known. */
static bool is_own_address(struct network *network, const struct address *address)
{
    bool fresh =
        network->own_addresses && clock_steady_ms() - network->own_addresses_read < OWN_ADDRESSES_KEPT_MS;
    if (!fresh && !read_own_addresses(network))
        return true;
    const struct address plain = address_unwrap(address);
    for (size_t i = 0; i < network->own_address_count; i++)
        if (address_equal(&network->own_addresses[i], address) ||
            address_equal(&network->own_addresses[i], &plain))
            return true;
    return false;
}

static struct query host_query(const struct connection *connection)
{
    struct query query = {.target = connection->target, .admitted = connection->once[STEP_HOST]};
    struct address address;
    if (host_is_address(&connection->target.host, &address))
        query.own_address = is_own_address(connection->session->network, &address);
    return query;
}

static struct query address_query(const struct connection *connection, const struct address *address)
{
    return (struct query){.target = connection->target,
                          .admitted = connection->once[STEP_HOST],
                          .resolved = true,
                          .address = *address,
                          .own_address = is_own_address(connection->session->network, address)};
}

struct query connection_request_query(const struct connection *connection)
{
    AUTO_STRINGS struct strings gates = {0};
    gate_names_for(connection->session->network, &connection->target, &gates);
    struct query query = host_query(connection);
    query.method = connection->method;
    query.path = connection->path;
    query.gated = gates.count > 0;
    query.reads = connection->examination.reads;
    return query;
}

static bool may_search(const struct connection *connection)
{
    const struct session *session = connection->session;
    return !connection->command && container_names_commands(session) &&
           session->network->search_debt_until - clock_steady_ms() <= SEARCH_CREDIT_MS;
}

static void find_command(struct connection *connection, uint32_t inode)
{
    struct session *session = connection->session;
    struct network *network = session->network;
    int64_t start = clock_steady_ms(),
            from = network->search_debt_until > start ? network->search_debt_until : start;
    connection->command = session->runtime->socket_owner(container_pid(session), inode);
    network->search_debt_until = from + (clock_steady_ms() - start) * SEARCH_COST;
}

static bool needs_opening(const struct connection *connection, const struct ruling *ruling)
{
    AUTO_STRINGS struct strings gates = {0};
    if (connection->kind == GATEWAY_OUTBOUND)
        return ruling->inspect || packages_guard(connection->session, &connection->target);
    gate_names_for(connection->session->network, &connection->target, &gates);
    return connection->kind == GATEWAY_HOST_PORT && gates.count;
}

static void go_on(struct connection *connection, const struct ruling *ruling)
{
    connection->once[connection->step] |= ruling->once;
    if (connection->step == STEP_REQUEST) {
        package_record(connection);
        gate_grant_request(connection);
        return;
    }
    if (connection->step == STEP_HOST) {
        const struct query query = host_query(connection);
        const struct ruling now = rules_decide(connection->session, &query);
        connection->allowed = true;
        connection->inspect = needs_opening(connection, &now);
    }
    if (connection->step == STEP_HOST && connection->resolved)
        connection_decide_addresses(connection);
    else
        connection_grant(connection);
}

void connection_settle(struct connection *connection, const struct ruling *ruling)
{
    bool unlogged =
        connection_record(connection, ruling, NULL) < 0 || session_log_problem(connection->session);
    if (unlogged) {
        connection_cut(connection, RULED_BY_WEIR, UNLOGGED_REASON);
    } else if (ruling->verdict == VERDICT_ALLOW) {
        go_on(connection, ruling);
    } else {
        AUTO_FREE char *why = ruling_explanation(ruling),
                       *sentence = connection_sentence(connection, "was refused", why);
        connection_deny(connection, sentence, ruling->rule && ruling->rule->quiet);
    }
}

static void hold(struct connection *connection)
{
    struct session *session = connection->session;
    connection_record(connection, &(struct ruling){.verdict = VERDICT_ASK, .by = RULED_BY_WEIR},
                      connection->detail);
    const struct examination *examination = &connection->examination;
    bool own_credential = examination->credential && !connection->gate && connection->size == 0;
    const struct asking asking = {connection->id,
                                  connection->query,
                                  connection->detail,
                                  connection->command,
                                  connection->step == STEP_REQUEST ? connection->size : -1,
                                  own_credential ? "(with a credential that is not one of weir's)"
                                                 : examination->judgement.preview,
                                  examination->judgement.digest,
                                  examination->deletes};
    connection->hold = decider_hold(session->decider, &asking);
    gateway_send(session, MESSAGE(order_held, connection->id));
    session_follow_up(session);
}

static void on_named_by_guest(void *owner, struct message *reply, UNUSED const struct error *failure)
{
    struct connection *connection = owner;
    const char *command = reply ? BODY(reply, init_order_owner_reply)->text : "";
    connection->naming = NULL;
    if (*command && strlen(command) <= GUEST_COMMAND_MAX_BYTES)
        str_replace(&connection->command, command);
    if (!connection->ended)
        hold(connection);
}

static void on_named(void *owner, struct message *reply, UNUSED const struct error *failure)
{
    struct connection *connection = owner;
    struct session *session = connection->session;
    uint32_t inode = reply ? BODY(reply, order_client_reply)->inode : 0;
    connection->naming = NULL;
    if (inode && container_is_guest(session) && !container_is_paused(session)) {
        connection->naming =
            container_ask(session, MESSAGE(init_order_owner, inode), on_named_by_guest, connection);
        return;
    }
    if (inode && session->runtime->socket_owner && may_search(connection) && container_pid(session))
        find_command(connection, inode);
    if (!connection->ended)
        hold(connection);
}

static void ask(struct connection *connection, const struct query *query, const char *detail)
{
    connection->query = *query;
    str_replace(&connection->detail, detail);
    if (may_search(connection))
        connection->naming =
            gateway_call(connection->session, MESSAGE(order_client, connection->id), on_named, connection);
    else
        hold(connection);
}

static void decide(struct connection *connection, const struct query *query, const char *detail)
{
    struct ruling ruling = rules_decide(connection->session, query);
    if (session_log_problem(connection->session))
        connection_cut(connection, RULED_BY_WEIR, UNLOGGED_REASON);
    else if (ruling.verdict == VERDICT_ASK || (detail && ruling.verdict == VERDICT_ALLOW))
        ask(connection, query, detail);
    else
        connection_settle(connection, &ruling);
}

/* The session is ending, so the attempt is only logged: nobody can be asked, and nothing is dialled. */
static void record_too_late(struct connection *connection)
{
    const char *reason = "the session has ended";
    const struct query query = host_query(connection);
    struct ruling ruling = rules_decide(connection->session, &query);
    if (connection->kind != GATEWAY_OUTBOUND || ruling.verdict == VERDICT_ALLOW)
        connection_record_unreachable(connection, reason);
    else if (ruling.verdict == VERDICT_DENY)
        connection_record(connection, &ruling, NULL);
    else
        connection_record(connection, &(struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_WEIR}, reason);
}

/* Forwarding a port is the developer's allowance, for loopback too. Only a deny stands against it. */
void connection_decide_host(struct connection *connection)
{
    connection->step = STEP_HOST;
    connection->once[STEP_HOST] = connection->once[STEP_ADDRESS] = connection->kind != GATEWAY_OUTBOUND;
    if (!gateway_is_open(connection->session)) {
        record_too_late(connection);
        return;
    }
    if (connection->kind == GATEWAY_PUBLISHED) {
        connection_settle(connection, &(struct ruling){.verdict = VERDICT_ALLOW, .by = RULED_BY_USER});
        return;
    }
    const struct query query = host_query(connection);
    decide(connection, &query, NULL);
}

static bool address_passes(const struct connection *connection, const struct address *address)
{
    const struct query query = address_query(connection, address);
    enum verdict verdict = rules_decide(connection->session, &query).verdict;
    return verdict == VERDICT_ALLOW || (verdict == VERDICT_ASK && connection->once[STEP_ADDRESS]);
}

static int compare_addresses(const void *a, const void *b)
{
    if (address_is_v4(a) != address_is_v4(b))
        return address_is_v4(a) ? -1 : 1;
    return memcmp(a, b, sizeof(struct address));
}

/* Asks about the lowest address that no rule denies, so that a DNS server's rotation does not make a new
 * question. */
static struct address address_to_ask_about(struct connection *connection)
{
    qsort(connection->addresses.items, connection->addresses.count, sizeof connection->addresses.items[0],
          compare_addresses);
    for (size_t i = 0; i < connection->addresses.count; i++) {
        const struct query query = address_query(connection, &connection->addresses.items[i]);
        if (rules_decide(connection->session, &query).verdict != VERDICT_DENY)
            return connection->addresses.items[i];
    }
    return connection->addresses.items[0];
}

/* Only the addresses that pass are dialled. There is a question when none does. */
void connection_decide_addresses(struct connection *connection)
{
    connection->step = STEP_ADDRESS;
    size_t passed = 0;
    for (size_t i = 0; i < connection->addresses.count; i++)
        if (connection->kind == GATEWAY_PUBLISHED ||
            address_passes(connection, &connection->addresses.items[i]))
            connection->addresses.items[passed++] = connection->addresses.items[i];
    if (passed > 0 || connection->addresses.count == 0) {
        connection->addresses.count = passed;
        connection_grant(connection);
        return;
    }
    connection->addresses.items[0] = address_to_ask_about(connection);
    connection->addresses.count = 1;
    const struct query query = address_query(connection, &connection->addresses.items[0]);
    decide(connection, &query, NULL);
}

void connection_decide_request(struct connection *connection, const char *detail)
{
    connection->step = STEP_REQUEST;
    connection->once[STEP_REQUEST] = detail != NULL;
    const struct query query = connection_request_query(connection);
    decide(connection, &query, detail);
}

/* A held connection is settled by its question, so only the steps that it has passed are checked again. */
static const char *lost_allowance(const struct connection *connection)
{
    const struct query host = host_query(connection);
    struct ruling ruling = rules_decide(connection->session, &host);
    if (ruling.verdict != VERDICT_ALLOW)
        return "it is no longer allowed";
    if (!connection->inspect && needs_opening(connection, &ruling))
        return "its requests have rules now";
    for (size_t i = 0; i < connection->addresses.count &&
                       !(connection_is_held(connection) && connection->step == STEP_ADDRESS);
         i++)
        if (!address_passes(connection, &connection->addresses.items[i]))
            return "its address is no longer allowed";
    if (!connection->method || connection_is_held(connection) || connection->examination.under_way)
        return NULL;

    const struct query request = connection_request_query(connection);
    enum verdict verdict = rules_decide(connection->session, &request).verdict;
    bool passes = verdict == VERDICT_ALLOW || (verdict == VERDICT_ASK && connection->once[STEP_REQUEST]);
    return passes ? NULL : "its request is no longer allowed";
}

void connection_recheck(struct connection *connection)
{
    const char *why = connection->allowed && !connection->ended && connection->kind != GATEWAY_PUBLISHED
                          ? lost_allowance(connection)
                          : NULL;
    if (why)
        connection_cut(connection, RULED_BY_RULE, why);
}
