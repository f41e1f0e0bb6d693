/* The session's gates: their rules, their secrets, and what a push may do. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "state.h"

enum { REFS_SHOWN = 6 };

struct gate_entry *gate_named(const struct network *network, const char *name)
{
    for (size_t i = 0; i < network->gate_count; i++)
        if (str_equal(network->gates[i].name, name))
            return &network->gates[i];
    return NULL;
}

static bool gate_serves(const struct gate_entry *gate, const struct target *target)
{
    for (size_t i = 0; i < gate->host_count; i++)
        if (pattern_matches(&gate->hosts[i], VERDICT_ALLOW, target))
            return true;
    return false;
}

void gate_names_for(const struct network *network, const struct target *target, struct strings *out)
{
    for (size_t i = 0; i < network->gate_count; i++)
        if (gate_serves(&network->gates[i], target))
            strings_add(out, network->gates[i].name);
}

static int add_request(struct strings *requests, const char *text, struct error *err)
{
    char *pattern = request_pattern_parse(text, err);
    if (!pattern)
        return -1;
    strings_take(requests, pattern);
    return 0;
}

static int list_requests(const struct network_gate *gate, struct strings *out, struct error *err)
{
    static const struct {
        const char *method, *path;
    } git_requests[] = {{"GET", "info/refs"}, {"POST", "git-upload-pack"}, {"POST", "git-receive-pack"}};

    for (size_t i = 0; gate->allow && i < gate->allow->count; i++)
        if (add_request(out, gate->allow->items[i], err) < 0)
            return -1;
    if (gate->git_path && strchr(gate->git_path, '*'))
        return error_set(err, "the repository's path, %s, holds a '*'", gate->git_path);
    for (size_t i = 0; gate->git_path && i < ARRAY_LENGTH(git_requests); i++) {
        AUTO_FREE char *text =
            str_format("%s %s/%s", git_requests[i].method, gate->git_path, git_requests[i].path);
        if (add_request(out, text, err) < 0)
            return -1;
    }
    return 0;
}

static int add_rules(struct session *session, const struct network_gate *gate, struct gate_entry *entry,
                     struct error *err)
{
    if (list_requests(gate, &entry->requests, err) < 0)
        return -1;
    for (size_t i = 0; i < gate->hosts->count; i++) {
        struct rule rule = {.verdict = VERDICT_ALLOW,
                            .limited = true,
                            .requests = entry->requests,
                            .origin = ORIGIN_GATE,
                            .via = gate->name};
        if (pattern_parse(gate->hosts->items[i], VERDICT_ALLOW, &rule.pattern, err) < 0)
            return -1;
        *ARRAY_PUSH(entry->hosts, entry->host_count) = rule.pattern;
        decider_lend_rule(session->decider, &rule);
    }
    return 0;
}

int network_add_gate(struct session *session, const struct network_gate *gate, struct error *err)
{
    struct network *network = session->network;

    if (gate_named(network, gate->name))
        return error_set(err, "gate '%s' is there twice", gate->name);
    if (network->gate_count == NETWORK_MAX_GATES)
        return error_set(err, "a session can have at most %d gates", NETWORK_MAX_GATES);

    struct gate_entry *entry = ARRAY_PUSH(network->gates, network->gate_count);
    *entry = (struct gate_entry){.name = str_copy(gate->name),
                                 .git_path = str_copy(gate->git_path),
                                 .git_ref = str_copy(gate->git_ref),
                                 .secret_ready = gate->secret_ready,
                                 .secret_rejected = gate->secret_rejected};
    if (add_rules(session, gate, entry, err) < 0)
        return error_wrap(err, "gate '%s'", gate->name);

    gateway_send(session,
                 MESSAGE(order_gate, gate->name, gate->placeholder, gate->header, gate->other_credentials));
    return 0;
}

void network_set_gate_ref(struct session *session, const char *name, const char *ref)
{
    struct gate_entry *gate = session->network ? gate_named(session->network, name) : NULL;
    if (gate)
        str_replace(&gate->git_ref, ref);
}

void gate_entries_release(struct network *network)
{
    for (size_t i = 0; i < network->gate_count; i++) {
        free(network->gates[i].name);
        free(network->gates[i].hosts);
        strings_release(&network->gates[i].requests);
        free(network->gates[i].git_path);
        free(network->gates[i].git_ref);
    }
    free(network->gates);
}

static void answer_with_secret(struct connection *connection, const struct gate_entry *gate)
{
    connection->awaits_secret = false;
    if (gate->has_secret) {
        connection_grant(connection);
        return;
    }
    AUTO_FREE char *why = str_format("the secret of gate '%s' could not be read on the host", gate->name);
    connection_record(connection, &(struct ruling){.verdict = VERDICT_DENY, .by = RULED_BY_WEIR}, why);
    AUTO_FREE char *sentence = connection_sentence(connection, "was refused", why);
    connection_deny(connection, sentence, false);
}

void gate_grant_request(struct connection *connection)
{
    const struct gate_entry *gate = gate_named(connection->session->network, connection->gate);
    if (!gate) {
        connection_grant(connection);
        return;
    }
    /* Set first: the hook may deliver the secret, and so answer this request, before it returns. */
    connection->awaits_secret = true;
    if ((!gate->secret_ready || gate->secret_ready(connection->session, gate->name)) &&
        connection->awaits_secret)
        answer_with_secret(connection, gate);
}

static bool fits_a_header(const char *secret)
{
    size_t length = 0;
    while ((uint8_t)secret[length] >= ' ' && secret[length] != 0x7f)
        length++;
    return length > 0 && length <= NETWORK_SECRET_MAX_BYTES && secret[length] == '\0';
}

void network_set_secret(struct session *session, const char *name, const char *secret)
{
    struct network *network = session->network;
    struct gate_entry *gate = network ? gate_named(network, name) : NULL;
    if (!gate)
        return;
    gate->has_secret = secret && fits_a_header(secret);
    if (secret && !gate->has_secret)
        session_tell(session, "the secret of gate '%s' must be one line of at most %d bytes", name,
                     NETWORK_SECRET_MAX_BYTES);
    if (gate->has_secret)
        gateway_send(session, MESSAGE(order_secret, name, secret));

    for (size_t slot = 0; slot < network->slots_used; slot++) {
        struct connection *connection = network->connections[slot];
        if (connection && connection->awaits_secret && !connection->ended &&
            str_equal(connection->gate, name))
            answer_with_secret(connection, gate);
    }
}

static const struct gate_entry *git_gate_for(const struct connection *connection)
{
    const struct network *network = connection->session->network;
    for (size_t i = 0; i < network->gate_count; i++)
        if (network->gates[i].git_path && gate_serves(&network->gates[i], &connection->target))
            return &network->gates[i];
    return NULL;
}

/* The text may be cut where it is shown, so the count and the options come first, and then the branches. The
 * digest keeps two long lists from being one question. */
static char *describe_push(struct strings *refs, bool has_options)
{
    strings_sort(refs);
    struct buffer text = {0};
    buffer_add_text(&text, has_options ? "push, with push options, to " : "push to ");
    if (refs->count > 1)
        buffer_addf(&text, "%zu refs: ", refs->count);
    for (size_t i = 0; i < refs->count && i < REFS_SHOWN; i++)
        buffer_addf(&text, "%s%s", i == 0 ? "" : ", ", refs->items[i]);
    if (refs->count > REFS_SHOWN) {
        AUTO_FREE char *all = strings_join(refs, " ");
        buffer_addf(&text, " and %zu more (%016" PRIx64 ")", refs->count - REFS_SHOWN,
                    bytes_hash(bytes_of(all)));
    }
    return buffer_take(&text);
}

static char *push_detail(const struct connection *connection, const struct request_report *request)
{
    const struct gate_entry *gate = git_gate_for(connection);
    AUTO_STRINGS struct strings refs = {0};
    strings_copy(&refs, &request->refs);
    if (!gate || refs.count == 0)
        return NULL;

    bool has_options = request->push_options;
    bool own_repository = str_equal(str_after(connection->path, gate->git_path), "/git-receive-pack");
    if (own_repository && !has_options && refs.count == 1 && str_equal(refs.items[0], gate->git_ref))
        return NULL;
    return describe_push(&refs, has_options);
}

static bool gate_lists(const struct gate_entry *gate, const struct connection *connection)
{
    for (size_t i = 0; i < gate->requests.count; i++)
        if (request_matches(gate->requests.items[i], connection->method, connection->path))
            return gate_serves(gate, &connection->target);
    return false;
}

static bool listed_only_for_many_hosts(const struct connection *connection)
{
    const struct query query = {
        .target = connection->target, .method = connection->method, .path = connection->path, .gated = true};
    struct ruling ruling = rules_decide(connection->session, &query);
    struct pattern exact;
    pattern_from_target(&connection->target, &exact);
    return ruling.verdict == VERDICT_ALLOW && ruling.rule &&
           (ruling.rule->pattern.kind != exact.kind || ruling.rule->pattern.prefix != exact.prefix);
}

/* Whether a secret would ride on an allowance that was not made for it: another gate's list, a wildcard's or,
 * for the developer's git credentials, any rule beyond the project's own repository. */
static bool borrows_allowance(const struct connection *connection, const struct gate_entry *gate)
{
    const struct network *network = connection->session->network;
    bool listed_elsewhere = false;
    for (size_t i = 0; i < network->gate_count; i++)
        listed_elsewhere |= gate_lists(&network->gates[i], connection);
    return !gate_lists(gate, connection) &&
           (listed_elsewhere || gate->git_path || listed_only_for_many_hosts(connection));
}

char *gate_request_detail(const struct connection *connection, const struct request_report *request)
{
    const struct gate_entry *gate = gate_named(connection->session->network, connection->gate);
    char *push = push_detail(connection, request);
    if (push || !gate || !borrows_allowance(connection, gate))
        return push;
    return str_format("with the secret of gate '%s'", gate->name);
}
