/* The network part: its hooks, and the gateway's messages that are not about one connection. */
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "network_state.h"

void network_changed(struct session *session)
{
    session->network->revision++;
    session_changed_lazily(session);
}

static void set_cut(struct session *session, bool cut)
{
    session->network->cut = cut;
    AUTO_DOC struct doc *request = doc_message("pause");
    doc_set_bool(request, "paused", cut);
    struct error err;
    AUTO_DOC struct doc *done = gateway_call(session, request, &err);
    /* A gateway that does not answer cannot be known to have stopped. */
    if (!done)
        gateway_kill(session);
    session_changed(session);
}

void network_cut(struct session *session, const char *reason)
{
    if (!gateway_is_open(session) || session->network->cut)
        return;
    set_cut(session, true);
    AUTO_DOC struct doc *event = doc_event("network");
    doc_set_string(event, "state", "cut");
    doc_set_string(event, "reason", reason);
    session_record(session, event);
}

void network_restore(struct session *session)
{
    if (!gateway_is_open(session) || !session->network->cut)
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
    AUTO_DOC struct doc *done = gateway_call(session, request, err);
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
        forward = id >= 0 && ruling.verdict == VERDICT_ALLOW && gateway_is_open(session);
        if (id >= 0 && ruling.verdict == VERDICT_ASK)
            ruling = (struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_WEIR};
        forward = record_lookup(session, &query.target.host, type, &ruling, forward) == 0 && forward;
    }
    if (id < 0)
        return;
    struct doc *answer = doc_message("lookup");
    doc_set_int(answer, "id", id);
    doc_set_bool(answer, "allow", forward);
    gateway_send(session, answer);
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
    gateway_send(session, answer);
}

static void on_rejected(struct session *session, const struct doc *message)
{
    const struct gate_entry *gate = gate_named(session->network, doc_string(message, "gate", NULL));
    if (gate && gate->secret_rejected)
        gate->secret_rejected(session, gate->name);
}

static const struct {
    const char *type;
    bool at_end; /* it still belongs in the log once the session is ending */
    void (*handle)(struct session *session, const struct doc *message);
} reports[] = {
    {"connect", true, links_on_connect},  {"addresses", false, links_on_addresses},
    {"request", false, links_on_request}, {"problem", true, links_on_problem},
    {"traffic", true, links_on_traffic},  {"closed", true, links_on_closed},
    {"lookup", true, on_lookup},          {"upload", true, on_upload},
    {"rejected", false, on_rejected},     {"servers", false, ports_on_servers},
};

void network_hear(struct session *session, const struct message *message)
{
    for (size_t i = 0; i < ARRAY_LENGTH(reports); i++)
        if (str_equal(reports[i].type, message->type) && (gateway_is_open(session) || reports[i].at_end))
            reports[i].handle(session, message->body);
}

static void send_settings(struct session *session)
{
    struct doc *settings = doc_message("settings");
    doc_set_int(settings, "upload_step", (int64_t)session->config->tripwires.upload);
    gateway_send(session, settings);
}

static int begin(struct session *session, struct error *err)
{
    session->network = NEW(struct network);
    if (gateway_open(session, err) < 0)
        return -1;
    send_settings(session);
    return 0;
}

static int ready(struct session *session, struct error *err)
{
    return ports_start(session, err) < 0 ? -1 : gateway_await_use(session, err);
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
    if (!gateway_is_open(session))
        return;
    send_settings(session);
    if (session->phase == SESSION_RUNNING)
        ports_follow_config(session);
    for (size_t slot = 0; slot < network->slots_used; slot++)
        if (network->links[slot])
            link_recheck(network->links[slot]);
}

static void finish(struct session *session)
{
    struct network *network = session->network;
    gateway_hear_out(session);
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
    gateway_free(network->gateway);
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
    .ready = ready,
    .describe = describe,
    .observe = observe,
    .config_changed = config_changed,
    .hang_up = gateway_hang_up,
    .finish = finish,
    .release = release,
    .requests = requests,
};
