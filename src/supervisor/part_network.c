/* The gateway's life, and its messages that are not about one connection. */
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "network_state.h"
#include "runtime.h"

enum { CALL_MS = 10 * 1000 };

static const char *const gateway_variables[] = {
    "HTTP_PROXY",         "http_proxy",   "HTTPS_PROXY",    "https_proxy",
    "ALL_PROXY",          "all_proxy",    "NO_PROXY",       "no_proxy",
    "SSL_CERT_FILE",      "SSL_CERT_DIR", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
};

void network_send(struct session *session, struct doc *message)
{
    if (session->network->channel)
        channel_send(session->network->channel, message);
    doc_free(message);
}

/* The answer comes on a socket of its own, so that no other message need be handled meanwhile. */
struct doc *network_call(struct session *session, const struct doc *request, struct error *err)
{
    struct channel *channel = session->network ? session->network->channel : NULL;
    int fds[2];
    if (!channel) {
        error_format_set(err, "this session has no gateway");
        return NULL;
    }
    if (socket_pair(fds, err) < 0)
        return NULL;
    AUTO_FD int ours = fds[0];
    channel_send_with(channel, request, &(struct attachment){.fds = &fds[1], .fd_count = 1});
    fd_close(&fds[1]);
    channel_flush(channel, CALL_MS);

    AUTO_MESSAGE struct message answer = {0};
    return message_expect(ours, "done", CALL_MS, &answer, err) < 0 ? NULL : TAKE(answer.body);
}

void network_changed(struct session *session)
{
    session->network->revision++;
    session_changed_lazily(session);
}

static void set_cut(struct session *session, bool cut)
{
    struct network *network = session->network;
    network->cut = cut;
    AUTO_DOC struct doc *request = doc_message("pause");
    doc_set_bool(request, "paused", cut);
    struct error err;
    AUTO_DOC struct doc *done = network_call(session, request, &err);
    /* A gateway that does not answer cannot be known to have stopped. */
    if (!done)
        process_signal(&network->process, SIGKILL);
    session_changed(session);
}

void network_cut(struct session *session, const char *reason)
{
    if (!session->network || !session->network->channel || session->network->cut)
        return;
    set_cut(session, true);
    AUTO_DOC struct doc *event = doc_event("network");
    doc_set_string(event, "state", "cut");
    doc_set_string(event, "reason", reason);
    session_record(session, event);
}

void network_restore(struct session *session)
{
    if (!session->network || !session->network->channel || !session->network->cut)
        return;
    AUTO_DOC struct doc *event = doc_event("network");
    doc_set_string(event, "state", "restored");
    if (session_record(session, event) == 0)
        set_cut(session, false);
}

char *network_authority(struct session *session, struct error *err)
{
    if (session->network && session->network->authority)
        return str_copy(session->network->authority);
    AUTO_DOC struct doc *request = doc_message("authority");
    AUTO_DOC struct doc *done = network_call(session, request, err);
    if (!done || !session->network)
        return NULL;
    session->network->authority = str_copy(doc_string(done, "certificate", ""));
    return str_copy(session->network->authority);
}

static bool read_host(const struct doc *message, struct host *out)
{
    const char *text = doc_string(message, "host", "");
    return host_from_wire(text, strlen(text), out);
}

/* `ruling` says what a connection to the name would meet. Only a forwarded lookup leaves the machine. */
static int record_lookup(struct session *session, const struct host *host, const char *type,
                         const struct ruling *ruling, bool forwarded)
{
    AUTO_DOC struct doc *event = doc_event("lookup");
    doc_set_string(event, "host", host->text);
    doc_set_string(event, "type", type);
    doc_set_string(event, "decision", verdict_name(ruling->verdict));
    doc_set_string(event, "by", ruling->verdict == VERDICT_ASK ? "weir" : ruled_by_name(ruling->by));
    doc_set_bool(event, "forwarded", forwarded);
    return session_record(session, event);
}

static void on_lookup(struct session *session, const struct doc *message)
{
    struct query query = {0};
    const char *type = doc_string(message, "record", "");
    int64_t id = doc_int(message, "id", -1);
    bool forward = false;
    if (read_host(message, &query.target.host) && strlen(type) < sizeof(struct label)) {
        struct ruling ruling = rules_decide(session, &query);
        forward = id >= 0 && ruling.verdict == VERDICT_ALLOW;
        if (id >= 0 && ruling.verdict == VERDICT_ASK)
            ruling = (struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_WEIR};
        forward = record_lookup(session, &query.target.host, type, &ruling, forward) == 0 && forward;
    }
    if (id < 0)
        return;
    struct doc *answer = doc_message("lookup");
    doc_set_int(answer, "id", id);
    doc_set_bool(answer, "allow", forward);
    network_send(session, answer);
}

/* A tripwire that freezes does so within session_record(), so before the gateway goes on. */
static void on_upload(struct session *session, const struct doc *message)
{
    struct host host;
    if (!read_host(message, &host))
        return;
    AUTO_DOC struct doc *event = doc_event("upload");
    doc_set_string(event, "host", host.text);
    doc_set_int(event, "sent", doc_int(message, "sent", 0));
    if (session_record(session, event) < 0)
        return;
    struct doc *answer = doc_message("upload");
    doc_set_string(answer, "host", host.text);
    network_send(session, answer);
}

static void on_rejected(struct session *session, const struct doc *message)
{
    const struct gate_entry *gate = gate_named(session->network, doc_string(message, "gate", NULL));
    if (gate && gate->secret_rejected)
        gate->secret_rejected(session, gate->name);
}

static const struct {
    const char *type;
    bool at_end; /* it only reports, so it still counts once the session is ending */
    void (*handle)(struct session *session, const struct doc *message);
} reports[] = {
    {"connect", false, links_on_connect}, {"addresses", false, links_on_addresses},
    {"request", false, links_on_request}, {"problem", true, links_on_problem},
    {"traffic", true, links_on_traffic},  {"closed", true, links_on_closed},
    {"lookup", true, on_lookup},          {"upload", true, on_upload},
    {"rejected", false, on_rejected},     {"servers", false, ports_on_servers},
};

static void on_message(void *owner, struct message *message)
{
    struct session *session = owner;
    for (size_t i = 0; i < ARRAY_LENGTH(reports); i++)
        if (str_equal(reports[i].type, message->type) && (session->network->channel || reports[i].at_end))
            reports[i].handle(session, message->body);
}

static void on_closed(void *owner, const struct error *why)
{
    struct session *session = owner;
    channel_close(TAKE(session->network->channel));
    process_signal(&session->network->process, SIGKILL);
    struct error err;
    error_format_set(
        &err, "the gateway has ended%s%s, so the session has no network; `weir resume %s` starts it again",
        why ? ": " : "", why ? why->message : "", session->record.name);
    session_fail(session, &err);
}

static void send_settings(struct session *session)
{
    struct doc *settings = doc_message("settings");
    doc_set_int(settings, "upload_step", (int64_t)session->config->tripwires.upload);
    network_send(session, settings);
}

static void hand_over(struct session *session, const char *role, int fd)
{
    AUTO_DOC struct doc *message = doc_message("socket");
    doc_set_string(message, "role", role);
    if (fd >= 0)
        channel_send_with(session->network->channel, message,
                          &(struct attachment){.fds = &fd, .fd_count = 1});
}

static int start_gateway(struct session *session, struct error *err)
{
    static const struct channel_handlers handlers = {.message = on_message, .closed = on_closed};
    struct network *network = session->network;
    network->socket = helper_spawn("gateway", HELPER_BARE_ENVIRONMENT, &network->process, err);
    if (network->socket < 0)
        return -1;
    network->channel = channel_open(session->loop, network->socket, &handlers, session);

    AUTO_STRINGS struct strings variables = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(gateway_variables); i++)
        strings_set_variable(&variables, gateway_variables[i], getenv(gateway_variables[i]));
    struct doc *setup = doc_message("setup");
    doc_set_strings(setup, "variables", &variables);
    network_send(session, setup);
    send_settings(session);
    return 0;
}

/* The namespace is waited for first. With few cores, a gateway that started beside the keeper would only
 * slow the worktree, which takes longer than both. */
static int begin(struct session *session, struct error *err)
{
    session->network = NEW(struct network);
    AUTO(sandbox_network_close) struct sandbox_network sockets = {-1, -1, -1, -1, -1, -1};
    if (runtime_take_network(session, &sockets, err) < 0 || start_gateway(session, err) < 0)
        return -1;
    hand_over(session, "diag", sockets.diag);
    hand_over(session, "factory", sockets.factory);
    hand_over(session, "dns", sockets.dns4);
    hand_over(session, "dns", sockets.dns6);
    hand_over(session, "tcp", sockets.tcp4);
    hand_over(session, "tcp", sockets.tcp6);
    return 0;
}

static void describe(const struct session *session, struct doc *status)
{
    const struct network *network = session->network;
    if (!network)
        return;
    struct doc *own = doc_child_object(status, "network");
    traffic_encode(&network->traffic, own);
    doc_set_int(own, "open", (int64_t)network->open);
    doc_set_bool(own, "cut", network->cut);
    doc_set_int(own, "revision", network->revision);
    ports_describe(network, own);
}

static void observe(struct session *session, const struct doc *event)
{
    const char *name = doc_string(event, "event", NULL);
    if (str_equal(name, "log_failure"))
        network_cut(session, "the log cannot be written");
    else if (str_equal(name, "exec"))
        network_notice_activity(session);
}

static void config_changed(struct session *session)
{
    struct network *network = session->network;
    if (!network || !network->channel)
        return;
    send_settings(session);
    if (session->phase == SESSION_RUNNING)
        ports_follow_config(session);
    for (size_t slot = 0; slot < network->slots_used; slot++)
        if (network->links[slot])
            link_recheck(network->links[slot]);
}

/* The gateway answers a hang-up with the last totals of its connections. */
static void hang_up(struct session *session)
{
    struct network *network = session->network;
    network->parting = TAKE(network->channel);
    if (network->parting)
        shutdown(network->socket, SHUT_WR);
}

static void finish(struct session *session)
{
    struct network *network = session->network;
    struct channel *channel = TAKE(network->parting);
    if (channel) {
        int64_t deadline = clock_steady_ms() + GATEWAY_FAREWELL_MS;
        struct error err;
        for (struct message message = {0};
             channel_receive(channel, clock_ms_until(deadline), &message, &err) == 0;
             message_release(&message))
            on_message(session, &message);
    }
    channel_close(channel);
    for (size_t slot = 0; slot < network->slots_used; slot++)
        if (network->links[slot])
            link_end(network->links[slot]);
    network->forward_count = 0;
    network->cut = false;
    doc_release(&network->listening);
}

static void release(struct session *session)
{
    struct network *network = TAKE(session->network);
    process_finish(&network->process, GATEWAY_FAREWELL_MS);
    if (network->survey)
        event_free(network->survey);
    hosts_release(network);
    gate_entries_release(network);
    strings_release(&network->refusals);
    free(network->own_addresses);
    free(network->authority);
    free(network);
}

static int on_report_request(struct session *session, struct request *request, UNUSED struct error *err)
{
    hosts_report(session->network, request->reply);
    network_notice_activity(session);
    return 0;
}

static const struct request_handler requests[] = {
    {"network", on_report_request},
    {"forward", ports_on_forward},
    {"unforward", ports_on_unforward},
    {0},
};

const struct part part_network = {
    .rank = PART_NETWORK,
    .sandboxed_only = true,
    .begin = begin,
    .prepare = refusals_prepare,
    .ready = ports_start,
    .describe = describe,
    .observe = observe,
    .config_changed = config_changed,
    .hang_up = hang_up,
    .finish = finish,
    .release = release,
    .requests = requests,
};
