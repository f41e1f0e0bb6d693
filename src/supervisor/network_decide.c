/* A connection's three decisions: its host, the addresses of that host, and each request. */
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "network_state.h"
#include "runtime.h"
#include "weir/sandbox/owner.h"

enum {
    OWN_ADDRESSES_KEPT_MS = 1000,
    /* Searches for the asking command take a quarter of the time at most, after a burst of this length. */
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

static struct query host_query(const struct link *link)
{
    struct query query = {.target = link->target, .admitted = link->once[LINK_HOST]};
    struct address address;
    if (host_is_address(&link->target.host, &address))
        query.own_address = is_own_address(link->session->network, &address);
    return query;
}

static struct query address_query(const struct link *link, const struct address *address)
{
    return (struct query){.target = link->target,
                          .admitted = link->once[LINK_HOST],
                          .resolved = true,
                          .address = *address,
                          .own_address = is_own_address(link->session->network, address)};
}

static struct query request_query(const struct link *link)
{
    AUTO_STRINGS struct strings gates = {0};
    gate_names_for(link->session->network, &link->target, &gates);
    struct query query = host_query(link);
    query.method = link->method;
    query.path = link->path;
    query.gated = gates.count > 0;
    return query;
}

static uint32_t client_inode(const struct link *link)
{
    AUTO_DOC struct doc *request = doc_message("client");
    doc_set_int(request, "id", link->id);
    AUTO_DOC struct doc *done = gateway_call(link->session, request, &(struct error){0});
    return (uint32_t)doc_int(done, "inode", 0);
}

static void find_command(struct link *link)
{
    struct network *network = link->session->network;
    int64_t start = clock_steady_ms();
    if (link->command || link->session->record.runtime == RUNTIME_GVISOR ||
        network->search_debt_until - start > SEARCH_CREDIT_MS)
        return;
    link->command = sandbox_socket_owner(runtime_pid(link->session), client_inode(link));
    int64_t from = network->search_debt_until > start ? network->search_debt_until : start;
    network->search_debt_until = from + (clock_steady_ms() - start) * SEARCH_COST;
}

/* Only the agent would see why its TLS fails. */
static void warn_of_missing_authority(const struct link *link)
{
    enum { PLAIN_HTTP_PORT = 80 };
    struct session *session = link->session;
    if (!link->inspect || session->network->authority || link->target.port == PLAIN_HTTP_PORT)
        return;
    AUTO_FREE char *text =
        str_format("%s has request rules now, for which programs inside must trust the session's CA; "
                   "`weir stop %s` and `weir resume %s` give it to them",
                   link->target.host.text, session->record.name, session->record.name);
    rules_alert(session, "authority", text);
}

static void go_on(struct link *link, const struct ruling *ruling)
{
    link->once[link->step] |= ruling->once;
    if (link->step == LINK_REQUEST) {
        gate_grant_request(link);
        return;
    }
    if (link->step == LINK_HOST) {
        const struct query query = host_query(link);
        link->allowed = true;
        link->inspect = link->kind == GATEWAY_OUTBOUND && rules_decide(link->session, &query).inspect;
        warn_of_missing_authority(link);
    }
    if (link->step == LINK_HOST && link->resolved)
        link_decide_addresses(link);
    else
        link_grant(link);
}

static void settle(struct link *link, const struct ruling *ruling)
{
    bool allowed = ruling->verdict == VERDICT_ALLOW;
    bool quiet = ruling->rule && ruling->rule->quiet;
    /* Recording runs other parts, which may change the rules from under `ruling`. */
    AUTO_FREE char *why = allowed ? NULL : ruling_explanation(ruling);
    if (link_record(link, ruling, NULL) < 0)
        str_replace(&why, "weir cannot write its log, so the network is closed");
    if (link->ended)
        return;
    if (!why) {
        go_on(link, ruling);
        return;
    }
    AUTO_FREE char *sentence = link_sentence(link, "was refused", why);
    link_refuse(link, sentence, quiet);
}

static void on_answer(void *context, const struct ruling *ruling)
{
    struct link *link = context;
    link->hold = NULL;
    if (!link->ended)
        settle(link, ruling);
}

static void ask(struct link *link, const struct query *query, const char *detail)
{
    find_command(link);
    link_record(link, &(struct ruling){.verdict = VERDICT_ASK, .by = RULED_BY_WEIR}, detail);
    const struct asking asking = {.query = *query,
                                  .detail = detail,
                                  .command = link->command,
                                  .size = link->step == LINK_REQUEST ? link->size : -1,
                                  .done = on_answer,
                                  .context = link};
    link->hold = rules_ask(link->session, &asking);
    struct doc *held = doc_message("held");
    doc_set_int(held, "id", link->id);
    gateway_send(link->session, held);
}

static void decide(struct link *link, const struct query *query, const char *detail)
{
    struct ruling ruling = rules_decide(link->session, query);
    if (ruling.verdict == VERDICT_ASK || (detail && ruling.verdict == VERDICT_ALLOW))
        ask(link, query, detail);
    else
        settle(link, &ruling);
}

/* Nobody can be asked any more, and nothing is dialled. */
static void record_too_late(struct link *link)
{
    const char *reason = "the session has ended";
    const struct query query = host_query(link);
    struct ruling ruling = rules_decide(link->session, &query);
    if (link->kind != GATEWAY_OUTBOUND || ruling.verdict == VERDICT_ALLOW)
        link_record_unreachable(link, reason);
    else if (ruling.verdict == VERDICT_DENY)
        link_record(link, &ruling, NULL);
    else
        link_record(link, &(struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_WEIR}, reason);
}

/* Forwarding a port is the developer's allowance, for loopback too. Only a deny stands against it. */
void link_decide_host(struct link *link)
{
    link->step = LINK_HOST;
    link->once[LINK_HOST] = link->once[LINK_ADDRESS] = link->kind != GATEWAY_OUTBOUND;
    if (!gateway_is_open(link->session)) {
        record_too_late(link);
        return;
    }
    if (link->kind == GATEWAY_PUBLISHED) {
        settle(link, &(struct ruling){.verdict = VERDICT_ALLOW, .by = RULED_BY_USER});
        return;
    }
    const struct query query = host_query(link);
    decide(link, &query, NULL);
}

static bool address_passes(const struct link *link, const struct address *address)
{
    const struct query query = address_query(link, address);
    enum verdict verdict = rules_decide(link->session, &query).verdict;
    return verdict == VERDICT_ALLOW || (verdict == VERDICT_ASK && link->once[LINK_ADDRESS]);
}

static int compare_addresses(const void *a, const void *b)
{
    if (address_is_v4(a) != address_is_v4(b))
        return address_is_v4(a) ? -1 : 1;
    return memcmp(a, b, sizeof(struct address));
}

/* The lowest that no rule denies, so that a DNS server's rotation does not make a new question. */
static struct address address_to_ask_about(struct link *link)
{
    qsort(link->addresses, link->address_count, sizeof link->addresses[0], compare_addresses);
    for (size_t i = 0; i < link->address_count; i++) {
        const struct query query = address_query(link, &link->addresses[i]);
        if (rules_decide(link->session, &query).verdict != VERDICT_DENY)
            return link->addresses[i];
    }
    return link->addresses[0];
}

/* Only the addresses that pass are dialled. There is a question when none does. */
void link_decide_addresses(struct link *link)
{
    link->step = LINK_ADDRESS;
    size_t passed = 0;
    for (size_t i = 0; i < link->address_count; i++)
        if (link->kind == GATEWAY_PUBLISHED || address_passes(link, &link->addresses[i]))
            link->addresses[passed++] = link->addresses[i];
    if (passed > 0 || link->address_count == 0) {
        link->address_count = passed;
        link_grant(link);
        return;
    }
    link->addresses[0] = address_to_ask_about(link);
    link->address_count = 1;
    const struct query query = address_query(link, &link->addresses[0]);
    decide(link, &query, NULL);
}

void link_decide_request(struct link *link, const char *detail)
{
    link->step = LINK_REQUEST;
    link->once[LINK_REQUEST] = detail != NULL;
    const struct query query = request_query(link);
    decide(link, &query, detail);
}

void link_close(struct link *link, const char *why)
{
    if (why) {
        link->step = LINK_HOST;
        link_record(link, &(struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_RULE}, why);
        AUTO_FREE char *sentence = link_sentence(link, "was closed", why);
        refusals_add(link->session, sentence);
    }
    link->ended = true;
    struct doc *order = doc_message("close");
    doc_set_int(order, "id", link->id);
    gateway_send(link->session, order);
}

/* What is held is the inbox's to settle, so only the steps before it are looked at again. */
static const char *lost_allowance(const struct link *link)
{
    const struct query host = host_query(link);
    struct ruling ruling = rules_decide(link->session, &host);
    if (ruling.verdict != VERDICT_ALLOW)
        return "it is no longer allowed";
    if (ruling.inspect && !link->inspect && link->kind == GATEWAY_OUTBOUND)
        return "its requests have rules now";
    for (size_t i = 0; i < link->address_count && !(link->hold && link->step == LINK_ADDRESS); i++)
        if (!address_passes(link, &link->addresses[i]))
            return "its address is no longer allowed";
    if (!link->method || link->hold)
        return NULL;

    const struct query request = request_query(link);
    enum verdict verdict = rules_decide(link->session, &request).verdict;
    bool passes = verdict == VERDICT_ALLOW || (verdict == VERDICT_ASK && link->once[LINK_REQUEST]);
    return passes ? NULL : "its request is no longer allowed";
}

void link_recheck(struct link *link)
{
    const char *why =
        link->allowed && !link->ended && link->kind != GATEWAY_PUBLISHED ? lost_allowance(link) : NULL;
    if (why)
        link_close(link, why);
}
