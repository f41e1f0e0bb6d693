#include "weir/proto/status.h"

#include "weir/sys.h"
#include <string.h>

void traffic_advance(struct traffic_history *history, int64_t second)
{
    if (second <= history->second)
        return;
    uint64_t gap = (uint64_t)second - (uint64_t)history->second;
    for (size_t i = 0; i < TRAFFIC_HISTORY_SECONDS; i++)
        history->bytes[i] = gap < TRAFFIC_HISTORY_SECONDS - i ? history->bytes[i + gap] : 0;
    history->second = second;
}

void traffic_add(struct traffic *traffic, uint64_t sent, uint64_t received)
{
    traffic->sent += sent;
    traffic->received += received;
    traffic_advance(&traffic->history, clock_unix_ms() / 1000);
    traffic->history.bytes[TRAFFIC_HISTORY_SECONDS - 1] += sent + received;
}

int session_check_name(const char *name, struct error *err)
{
    if (strlen(name) > SESSION_NAME_MAX_BYTES)
        return error_set(err, "a session's name may have %d characters at most", SESSION_NAME_MAX_BYTES);
    if (!strspn(name, ALPHANUMERIC) || name[strspn(name, ALPHANUMERIC "-_.")])
        return error_set(err,
                         "'%s' cannot name a session: use letters, digits, '-', '_' and '.', and start with "
                         "a letter or digit",
                         name);
    if (strstr(name, "..") || str_ends_with(name, ".") || str_ends_with(name, ".lock"))
        return error_set(err, "'%s' cannot name a session, because git does not allow the branch weir/%s",
                         name, name);
    return 0;
}

void run_options_release(struct run_options *options)
{
    RELEASE(run_options, options);
    *options = RUN_OPTIONS_EMPTY;
}

void ending_release(struct ending *ending)
{
    RELEASE(ending, ending);
}

/* The history's leading zeros are left out. */
static struct doc *encode_history(const void *value)
{
    const uint64_t *bytes = value;
    struct doc *history = doc_array();
    for (size_t i = 0; i < TRAFFIC_HISTORY_SECONDS; i++)
        if (bytes[i] > 0 || doc_length(history) > 0)
            doc_append(history, doc_of_int((int64_t)bytes[i]));
    return history;
}

static bool decode_history(const struct doc *json, void *value)
{
    uint64_t *bytes = value;
    size_t length = doc_length(json);
    for (size_t back = 1; back <= length && back <= TRAFFIC_HISTORY_SECONDS; back++)
        bytes[TRAFFIC_HISTORY_SECONDS - back] = (uint64_t)doc_as_int(doc_at(json, length - back), 0);
    return doc_type(json) == DOC_ARRAY;
}

static struct doc *encode_published(const void *value)
{
    return doc_of_bool(*(const enum gateway_kind *)value == GATEWAY_PUBLISHED);
}

static bool decode_published(const struct doc *json, void *value)
{
    *(enum gateway_kind *)value = doc_is_true(json) ? GATEWAY_PUBLISHED : GATEWAY_HOST_PORT;
    return doc_type(json) == DOC_BOOL;
}

CUSTOM_SHAPE(bytes_each_second, uint64_t[TRAFFIC_HISTORY_SECONDS], encode_history, decode_history)
CUSTOM_SHAPE(published, enum gateway_kind, encode_published, decode_published)
WORD_SHAPE(mode, MODE_TRUSTED, mode_name(value))
WORD_SHAPE(runtime_kind, RUNTIME_HOST - 1, runtime_kind_name(value))
WORD_SHAPE(output, OUTPUT_RANG, ONE_OF("none", "idle", "working", "calling"))

SHAPE(port_pair, REQUIRED(host), REQUIRED(inside))
LIST_SHAPE(port_pairs, port_pair)
WORD_SHAPE(build_kind, BUILD_RENEWAL, ONE_OF("nothing", "packages", "image", "pulls", "server", "renewal"))
SHAPE(build_order, OPTIONAL_AS(kind, build_kind, .key = "builds", .restricts = true),
      OPTIONAL(items, .key = "build_items"))
SHAPE(run_options, REQUIRED(command), REQUIRED(allow), REQUIRED(deny), REQUIRED(gates),
      REQUIRED_AS(host_ports, port_pairs), REQUIRED_AS(publish, port_pairs), REQUIRED(ask), OPTIONAL(mode),
      OPTIONAL(runtime), OPTIONAL(base), OPTIONAL(agent), OPTIONAL(image), REQUIRED(remove), OPTIONAL(read),
      OPTIONAL(env), OPTIONAL(copy), OPTIONAL(worktree), OPTIONAL(with), OPTIONAL(folder), OPTIONAL(task),
      OPTIONAL(devices), OPTIONAL(mcp), OPTIONAL(machine), OPTIONAL(acp), INLINE(powers, powers),
      INLINE(build, build_order))
SHAPE(question, REQUIRED(id), INLINE(target, target), OPTIONAL(address), OPTIONAL(address_class),
      OPTIONAL(method), OPTIONAL(path), OPTIONAL(detail), OPTIONAL(size, .fallback = -1), OPTIONAL(command),
      REQUIRED(count), REQUIRED(held), REQUIRED(asked_ms, .key = "asked"),
      REQUIRED(deadline_ms, .key = "deadline"), REQUIRED(seen_before), OPTIONAL(lookalike),
      OPTIONAL(wildcard), OPTIONAL(preset), OPTIONAL(preview))
SHAPE(alert, REQUIRED(kind), REQUIRED(text), REQUIRED(count), REQUIRED(time_ms, .key = "time"))
SHAPE(inbox, LIST(questions, question_count, question), LIST(alerts, alert_count, alert),
      OPTIONAL(open_until_ms, .key = "open_until"), OPTIONAL(open_why), OPTIONAL(open_to_read),
      OPTIONAL(untrusted))
SHAPE(answer, REQUIRED(id), REQUIRED_AS(verdict, verdict), REQUIRED_AS(scope, scope),
      REQUIRED_AS(reach, reach), OPTIONAL(read, .restricts = true))
SHAPE(traffic, REQUIRED(sent), REQUIRED(received), REQUIRED(history.second, .key = "second"),
      REQUIRED_AS(history.bytes, bytes_each_second, .key = "history"))
SHAPE(forward, REQUIRED_AS(kind, published, .key = "published"), REQUIRED(ports.inside, .key = "port"),
      REQUIRED(ports.host, .key = "host_port"))
SHAPE(network_status, INLINE(traffic, traffic), REQUIRED(open), REQUIRED(cut), REQUIRED(revision),
      ARRAY(forwards, forward_count, forward), ARRAY(servers, server_count, uint16))
SHAPE(network_host, INLINE(target, target), REQUIRED_AS(verdict, verdict, .key = "decision"), OPTIONAL(by),
      OPTIONAL(rule), OPTIONAL(reason), REQUIRED(connections), REQUIRED(open), REQUIRED(last),
      INLINE(traffic, traffic))
SHAPE(network_connection, REQUIRED_AS(kind, gateway_kind), INLINE(target, target), REQUIRED(held),
      REQUIRED(inspected), OPTIONAL(request), OPTIONAL(command), REQUIRED(opened), REQUIRED(sent),
      REQUIRED(received))
SHAPE(network_report, LIST(hosts, host_count, network_host),
      LIST(connections, connection_count, network_connection))
SHAPE(freeze_status, OPTIONAL(frozen_because))
SHAPE(agent_status, OPTIONAL(profile), OPTIONAL(login_url))
SHAPE(turn_status, INLINE(turn, turn), REQUIRED(since), OPTIONAL(unseen))
SHAPE(live_status, OPTIONAL(pending), OPTIONAL_AS(tokens, tokens), OPTIONAL_AS(inbox, inbox),
      OPTIONAL_AS(work, work_summary), OPTIONAL_AS(freeze, freeze_status, .key = "runtime"),
      OPTIONAL_AS(output, output, .key = "activity"), OPTIONAL_AS(turn, turn_status), OPTIONAL(has_shell),
      OPTIONAL_AS(agent, agent_status), OPTIONAL(gates), OPTIONAL_AS(network, network_status),
      OPTIONAL(log_problem), OPTIONAL(waits_for), OPTIONAL(link_problem),
      OPTIONAL(exit_summary, .key = "farewell"))
SHAPE(ending, REQUIRED(status), OPTIONAL(trails), OPTIONAL(exit_summary, .key = "farewell"))
