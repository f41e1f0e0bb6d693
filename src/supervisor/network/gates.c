/* The session's gates: their rules and their secrets. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

enum { MAX_GIT_PATHS = 8 };

struct gate_entry *gate_named(const struct network *network, const char *name)
{
    for (size_t i = 0; i < network->gate_count; i++)
        if (str_equal(network->gates[i].name, name))
            return &network->gates[i];
    return NULL;
}

bool gate_serves(const struct gate_entry *gate, const struct target *target)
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

static int add_git_path(struct gate_entry *entry, const char *path, struct error *err)
{
    static const struct {
        const char *method, *path;
        bool is_lfs; /* git-lfs adds ".git" to a path that lacks it */
    } requests[] = {
        {"GET", "info/refs"},
        {"POST", "git-upload-pack"},
        {"POST", "git-receive-pack"},
        {"POST", "info/lfs/objects/batch", true},
        {"POST", "info/lfs/locks/verify", true},
        {"POST", "info/lfs/verify", true},
        {"GET", "info/lfs/**", true},
        {"PUT", "info/lfs/objects/**", true},
        {"GET", "gitlab-lfs/objects/**", true},
        {"PUT", "gitlab-lfs/objects/**", true},
    };
    if (strchr(path, '*'))
        return error_set(err, "the repository's path, %s, holds a '*'", path);
    strings_add(&entry->git_paths, path);
    for (size_t i = 0; i < ARRAY_LENGTH(requests); i++) {
        AUTO_FREE char *text =
            str_format("%s %s%s/%s", requests[i].method, path,
                       requests[i].is_lfs && !str_ends_with(path, ".git") ? ".git" : "", requests[i].path);
        if (add_request(&entry->requests, text, err) < 0)
            return -1;
    }
    return 0;
}

static int read_gate(const struct network_gate *gate, struct gate_entry *entry, struct error *err)
{
    for (size_t i = 0; gate->allow && i < gate->allow->count; i++)
        if (add_request(&entry->requests, gate->allow->items[i], err) < 0)
            return -1;
    for (size_t i = 0; i < gate->hosts->count; i++)
        if (pattern_parse(gate->hosts->items[i], VERDICT_ALLOW, ARRAY_PUSH(entry->hosts, entry->host_count),
                          err) < 0)
            return -1;
    return gate->git_path ? add_git_path(entry, gate->git_path, err) : 0;
}

static void lend_rules(struct session *session, const struct gate_entry *entry)
{
    decider_recall_gate(session->decider, entry->name);
    for (size_t i = 0; i < entry->host_count; i++)
        decider_lend_rule(session->decider, &(struct rule){entry->hosts[i], VERDICT_ALLOW, .limited = true,
                                                           .requests = entry->requests, .origin = ORIGIN_GATE,
                                                           .via = entry->name});
    session_follow_up(session);
}

static void entry_release(struct gate_entry *entry)
{
    char *texts[] = {entry->name, entry->git_ref, entry->service, entry->repository, entry->repository_id};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        free(texts[i]);
    free(entry->hosts);
    strings_release(&entry->requests);
    strings_release(&entry->git_paths);
}

/* The gateway learns a connection's gates only once. */
static void cut_changed_connections(struct network *network, const struct gate_entry *old,
                                    const struct gate_entry *new)
{
    for (size_t slot = 0; slot < network->slots_used; slot++) {
        struct connection *connection = network->connections[slot];
        if (connection && !connection->ended &&
            gate_serves(old, &connection->target) != gate_serves(new, &connection->target))
            connection_cut(connection, RULED_BY_RULE, "its gate has changed");
    }
}

int network_set_gate(struct session *session, const struct network_gate *gate, struct error *err)
{
    struct network *network = session->network;
    struct gate_entry *place = gate_named(network, gate->name);
    if (!place && network->gate_count == NETWORK_MAX_GATES)
        return error_set(err, "a session can have at most %d gates", NETWORK_MAX_GATES);

    struct gate_entry entry = {.name = str_copy(gate->name),
                               .git_ref = str_copy(gate->git_ref),
                               .service = str_copy(gate->service),
                               .repository = str_copy(gate->repository),
                               .host_port = gate->host_port,
                               .has_secret = place && place->has_secret,
                               .secret_ready = gate->secret_ready,
                               .secret_rejected = gate->secret_rejected};
    if (read_gate(gate, &entry, err) < 0) {
        entry_release(&entry);
        return error_wrap(err, "gate '%s'", gate->name);
    }
    place = place ?: ARRAY_PUSH(network->gates, network->gate_count);
    cut_changed_connections(network, place, &entry);
    entry_release(place);
    *place = entry;
    lend_rules(session, place);
    gateway_send(session, MESSAGE(order_gate, gate->name, gate->placeholder, gate->header,
                                  gate->other_credentials, gate->form, gate->plain));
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
    for (size_t i = 0; i < network->gate_count; i++)
        entry_release(&network->gates[i]);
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
    connection_refuse_for(connection, RULED_BY_WEIR, why);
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

static struct gate_entry *git_gate_for(const struct connection *connection)
{
    const struct network *network = connection->session->network;
    for (size_t i = 0; i < network->gate_count; i++)
        if (network->gates[i].git_paths.count && gate_serves(&network->gates[i], &connection->target))
            return &network->gates[i];
    return NULL;
}

static bool asks_repository_for(const struct gate_entry *gate, const char *path, const char *rest)
{
    for (size_t i = 0; gate && i < gate->git_paths.count; i++)
        if (str_equal(str_after(path, gate->git_paths.items[i]), rest))
            return true;
    return false;
}

bool gate_guards_push(const struct connection *connection, const char **own_ref)
{
    const struct gate_entry *gate = git_gate_for(connection);
    if (asks_repository_for(gate, connection->path, "/git-receive-pack"))
        *own_ref = gate->git_ref;
    return gate;
}

/* A repository that was renamed is still the project's, on the same server. */
void gates_on_redirect(struct session *session, const struct message *message)
{
    const struct redirect_report *report = BODY(message, report_redirect);
    const struct connection *connection = connection_find(session, report->id);
    struct gate_entry *gate = connection && connection->path ? git_gate_for(connection) : NULL;
    if (!asks_repository_for(gate, gate ? connection->path : "", "/info/refs") || !gate ||
        !connection->examination.secure)
        return;
    struct target target = connection->target;
    AUTO_FREE char *path = request_path_normalise(report->location, strlen(report->location));
    if ((!path && !url_split(report->location, &target, &path)) ||
        !target_equal(&target, &connection->target) || !str_ends_with(path, "/info/refs"))
        return;
    path[strlen(path) - strlen("/info/refs")] = '\0';
    if (gate->git_paths.count < MAX_GIT_PATHS && !strings_contain(&gate->git_paths, path) &&
        add_git_path(gate, path, &(struct error){0}) == 0)
        lend_rules(session, gate);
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
bool gate_borrows_allowance(const struct connection *connection)
{
    const struct network *network = connection->session->network;
    const struct gate_entry *gate = gate_named(network, connection->gate);
    if (!gate)
        return false;
    bool listed_elsewhere = false;
    for (size_t i = 0; i < network->gate_count; i++)
        listed_elsewhere |= gate_lists(&network->gates[i], connection);
    return !gate_lists(gate, connection) &&
           (listed_elsewhere || gate->git_paths.count || listed_only_for_many_hosts(connection));
}