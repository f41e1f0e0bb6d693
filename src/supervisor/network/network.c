/* The network as a whole: its life, cutting it, and the gateway's reports that are not about one connection.
 */
#include "state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Cutting */

static void on_cut(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct session *session = owner;
    /* A gateway that does not answer cannot be known to have stopped. */
    if (failure)
        gateway_kill(session);
    session->network->cut_done(session);
}

void network_cut(struct session *session, const char *reason, void (*done)(struct session *session))
{
    if (!gateway_is_open(session)) {
        done(session);
        return;
    }
    session->network->cut = true;
    session->network->cut_done = done;
    gateway_call(session, MESSAGE(order_pause, .paused = true), on_cut, session);
    session_log(session, MESSAGE(event_network, "cut", reason));
}

static void on_restored(void *session, UNUSED struct message *reply, const struct error *failure)
{
    if (failure)
        gateway_kill(session);
}

void network_restore(struct session *session)
{
    if (!gateway_is_open(session) || !session->network->cut)
        return;
    /* Should this fail, every connection is closed before the gateway goes on. */
    session_log(session, MESSAGE(event_network, "restored"));
    network_follow_up(session, false);
    session->network->cut = false;
    gateway_call(session, MESSAGE(order_pause, .paused = false), on_restored, session);
}

/* Nothing may cross while it cannot be logged. New connections are refused in steps.c. */
static void follow_log(struct session *session)
{
    struct network *network = session->network;
    bool unlogged = session_log_problem(session) != NULL;
    if (unlogged == network->unlogged)
        return;

    network->unlogged = unlogged;
    session_log(session, unlogged ? MESSAGE(event_network, "cut", "the log cannot be written")
                                  : MESSAGE(event_network, "restored"));
    for (size_t slot = 0; unlogged && slot < network->slots_used; slot++)
        if (network->connections[slot] && !network->connections[slot]->ended)
            connection_cut(network->connections[slot], RULED_BY_WEIR, UNLOGGED_REASON);
}

/* Reports */

static bool read_host(const char *text, struct host *out)
{
    return host_from_wire(text, strlen(text), out);
}

/* The log says what a connection to the name would meet. Only a forwarded lookup leaves the machine. */
static void on_lookup(struct session *session, const struct message *message)
{
    const struct lookup_report *report = BODY(message, report_lookup);
    struct query query = {0};
    bool waits = report->id >= 0, forward = false;
    if (read_host(report->host, &query.target.host) && strlen(report->record) < sizeof(struct label)) {
        struct ruling ruling = rules_decide(session, &query);
        forward = waits && ruling.verdict == VERDICT_ALLOW && gateway_is_open(session) &&
                  !session_log_problem(session);
        if (ruling.verdict == VERDICT_ASK)
            ruling = (struct ruling){.verdict = waits ? VERDICT_DENY : VERDICT_ASK, .by = RULED_BY_WEIR};
        forward &= session_log(session, MESSAGE(event_lookup, query.target.host, report->record,
                                                ruling.verdict, ruled_by_name(ruling.by), forward)) == 0;
    }
    if (waits)
        gateway_send(session, MESSAGE(order_lookup, report->id, forward));
}

static void on_upload(struct session *session, const struct message *message)
{
    const struct upload *upload = BODY(message, report_upload);
    struct host host;
    if (!read_host(upload->host, &host))
        return;
    session_log(session, MESSAGE(event_upload, host, upload->sent));
    strings_add_once(&session->network->uploads, host.text);
}

static void on_rejected(struct session *session, const struct message *message)
{
    const struct gate_entry *gate = gate_named(session->network, BODY(message, report_rejected)->gate);
    if (gate && gate->secret_rejected)
        gate->secret_rejected(session, gate->name);
}

static void on_tokens(struct session *session, const struct message *message)
{
    enum { BELIEVABLE = 1 << 30 };
    const struct tokens *more = BODY(message, report_tokens);
    struct tokens *total = &session->network->tokens;
    if (more->input > BELIEVABLE || more->output > BELIEVABLE || more->cached > BELIEVABLE)
        return;
    *total = (struct tokens){total->input + more->input, total->output + more->output,
                             total->cached + more->cached};
    session_log(session, MESSAGE_OF(event_tokens, more));
    session_changed_lazily(session);
}

static void on_service(struct session *session, const struct message *message)
{
    int socket =
        session->network->serve && message->fd_count == 1 ? fcntl(message->fds[0], F_DUPFD_CLOEXEC, 0) : -1;
    if (socket >= 0)
        session->network->serve(session, BODY(message, report_service)->port, socket);
}

void network_serve(struct session *session, void (*serve)(struct session *session, uint16_t port, int socket))
{
    session->network->serve = serve;
}

static void on_overflow(struct session *session, const struct message *message)
{
    const struct overflow_report *report = BODY(message, report_overflow);
    AUTO_FREE char *sentence = str_format("a connection was refused: the session has %" PRIu64
                                          " open, which is its limit. Close some, and try again.",
                                          report->limit);
    session_log(session, MESSAGE(event_overflow, report->limit, report->refused));
    refusals_add(session, sentence);
    decider_alert(session->decider, "connections", sentence);
}

static const struct {
    const struct message_kind *kind;
    bool at_end; /* it still belongs in the log once the session is ending */
    void (*handle)(struct session *session, const struct message *message);
} reports[] = {
    {&report_connect, true, connections_on_connect},
    {&report_addresses, false, connections_on_addresses},
    {&report_request, false, connections_on_request},
    {&report_problem, true, connections_on_problem},
    {&report_traffic, true, connections_on_traffic},
    {&report_closed, true, connections_on_closed},
    {&report_lookup, true, on_lookup},
    {&report_upload, true, on_upload},
    {&report_rejected, false, on_rejected},
    {&report_servers, false, ports_on_servers},
    {&report_overflow, true, on_overflow},
    {&report_lane, true, connections_on_lane},
    {&report_tokens, true, on_tokens},
    {&report_redirect, false, gates_on_redirect},
    {&report_service, false, on_service},
    {&report_dial, false, ports_on_dial},
};

static void hear(struct session *session, const struct message *message)
{
    for (size_t i = 0; i < ARRAY_LENGTH(reports); i++)
        if (reports[i].kind == message->kind && (gateway_is_open(session) || reports[i].at_end))
            reports[i].handle(session, message);
}

/* After each handler */

static void send_settings(struct session *session)
{
    gateway_send(session, MESSAGE(order_settings, session->config->tripwires.upload));
}

void network_follow_up(struct session *session, bool policy_changed)
{
    struct network *network = session->network;
    if (!gateway_is_open(session))
        return;
    int64_t id;
    for (struct ruling ruling; decider_take_ruling(session->decider, &id, &ruling);) {
        struct connection *connection = connection_find(session, id);
        if (!connection) {
            asks_settle(session, id, &ruling);
            continue;
        }
        connection->hold = NULL;
        if (!connection->ended)
            connection_settle(connection, &ruling);
    }
    follow_log(session);
    if (!policy_changed)
        return;
    send_settings(session);
    if (session->phase == PHASE_RUNNING)
        ports_follow_config(session);
    for (size_t slot = 0; slot < network->slots_used; slot++)
        if (network->connections[slot])
            connection_recheck(network->connections[slot]);
}

static void send_grant(struct connection *connection)
{
    struct connection_verdict verdict = {connection->id, .allow = true};
    if (connection->step != STEP_REQUEST) {
        verdict.inspect = connection->inspect;
        verdict.addresses = connection->addresses;
        verdict.pinned = connection->pinned;
    } else {
        verdict.terms = request_terms(connection);
    }
    if (verdict.inspect)
        gate_names_for(connection->session->network, &connection->target, &verdict.gates);
    connection->granted = false;
    gateway_send(connection->session, MESSAGE_OF(order_verdict, &verdict));
    strings_release(&verdict.gates);
}

void network_send_grants(struct session *session)
{
    struct network *network = session->network;
    if (!network)
        return;
    AUTO_FREE int64_t *grants = TAKE(network->grants);
    for (size_t i = 0; i < network->grant_count; i++) {
        struct connection *connection = connection_find(session, grants[i]);
        if (connection && !connection->ended)
            send_grant(connection);
    }
    network->grant_count = 0;
    for (size_t i = 0; i < network->uploads.count; i++)
        gateway_send(session, MESSAGE(order_upload, network->uploads.items[i]));
    strings_release(&network->uploads);
}

/* Its life */

int network_begin(struct session *session, struct error *err)
{
    if (!session_is_isolated(session))
        return 0;
    session->network = NEW(struct network);
    struct live_status before = {0};
    if (session->record.status &&
        DECODE(live_status, session->record.status, &before, &(struct error){0}) == 0)
        session->network->tokens = before.tokens;
    RELEASE(live_status, &before);
    if (gateway_open(session, hear, err) < 0)
        return -1;
    send_settings(session);
    return refusals_prepare(session, err);
}

char *network_authority(struct session *session, struct error *err)
{
    AUTO_AWAITED struct awaited made = {0};
    struct call *call = gateway_call(session, MESSAGE(order_authority), awaited_done, &made);
    if (call_await(session->loop, call, &made, &session->over, err) < 0)
        return NULL;
    return str_copy(BODY(&made.reply, order_authority_reply)->certificate);
}

void network_authority_later(struct session *session,
                             void (*made)(struct session *session, const char *certificate))
{
    session->network->authority_made = made;
}

int network_start(struct session *session, struct error *err)
{
    if (!session->network)
        return 0;
    return ports_start(session, err) < 0 ? -1 : gateway_await_use(session, err);
}

void network_hang_up(struct session *session)
{
    if (session->network)
        gateway_hang_up(session);
}

void network_finish(struct session *session)
{
    struct network *network = session->network;
    if (!network)
        return;
    gateway_hear_out(session);
    for (size_t slot = 0; slot < network->slots_used; slot++)
        if (network->connections[slot])
            connection_end(network->connections[slot]);
    network->forward_count = network->listening.count = 0;
    network->cut = network->unlogged = false;
}

void network_release(struct session *session)
{
    struct network *network = session->network;
    if (!network)
        return;
    gateway_free(session);
    judge_free(session);
    ini_clear(&network->known);
    if (network->server_search)
        event_free(network->server_search);
    hosts_release(network);
    gate_entries_release(network);
    strings_release(&network->refusals);
    strings_release(&network->uploads);
    free(network->grants);
    free(network->own_addresses);
    free(TAKE(session->network));
}

void network_describe(const struct session *session, struct live_status *status)
{
    const struct network *network = session->network;
    if (!network)
        return;
    status->network = (struct network_status){network->traffic, network->open,
                                              network->cut || network->unlogged, network->revision};
    status->tokens = network->tokens;
    ports_describe(network, &status->network);
}

int network_on_report(struct session *session, struct request *request, UNUSED struct error *err)
{
    hosts_report(session->network, BODY(&request->reply, control_network_reply));
    network_notice_activity(session);
    return 0;
}
