/* What follows a decision: its entry in the log, the verdict to the gateway, and the words for the agent. */
#include <stdlib.h>

#include "state.h"

struct event_connection connection_in_log(const struct connection *connection)
{
    static const char *const ways[] = {[GATEWAY_HOST_PORT] = "host_port", [GATEWAY_PUBLISHED] = "publish"};
    return (struct event_connection){connection->target, ways[connection->kind]};
}

static const char *decided_by(const struct connection *connection, const struct ruling *ruling)
{
    if (ruling->by == RULED_BY_RULE && ruling->rule && ruling->rule->origin == ORIGIN_GATE)
        return "gate";
    if (connection->kind != GATEWAY_OUTBOUND && ruling->verdict == VERDICT_ALLOW)
        return "user";
    return ruled_by_name(ruling->by);
}

int connection_record(struct connection *connection, const struct ruling *ruling, const char *reason)
{
    struct network_host *row = connection->row;
    row->verdict = ruling->verdict;
    str_replace(&row->by, decided_by(connection, ruling));
    free(row->rule);
    row->rule = ruling->rule ? rule_describe(ruling->rule) : NULL;
    if (ruling->verdict != VERDICT_DENY)
        free(TAKE(row->reason));
    network_changed(connection->session);

    struct decision_event event = {connection_in_log(connection),
                                   ruling->verdict,
                                   row->by,
                                   row->rule,
                                   reason,
                                   ruling->id,
                                   connection->command,
                                   ruling->rule && ruling->rule->quiet};
    char address[ADDRESS_TEXT_SIZE];
    if (connection->step == STEP_ADDRESS)
        event.address = address_format(&connection->addresses.items[0], address);
    if (connection->step != STEP_REQUEST)
        return session_log(connection->session, MESSAGE_OF(event_connect, &event));
    event.method = connection->method;
    event.path = connection->path;
    event.gate = connection->gate;
    event.size = connection->size > 0 ? connection->size : 0;
    return session_log(connection->session, MESSAGE_OF(event_request, &event));
}

void connection_record_unreachable(const struct connection *connection, const char *reason)
{
    session_log(connection->session, MESSAGE(event_unreachable, connection_in_log(connection), reason));
}

void connection_grant(struct connection *connection)
{
    struct network *network = connection->session->network;
    connection->granted = true;
    *ARRAY_PUSH(network->grants, network->grant_count) = connection->id;
    session_follow_up(connection->session);
}

void connection_deny(struct connection *connection, const char *sentence, bool quiet)
{
    connection->ended = true;
    str_replace(&connection->row->reason, sentence);
    network_changed(connection->session);
    if (!quiet && connection->kind != GATEWAY_PUBLISHED)
        refusals_add(connection->session, sentence);

    gateway_send(connection->session, MESSAGE(order_verdict, connection->id, .reason = sentence,
                                              .terms.status = connection->examination.status));
}

void connection_refuse_for(struct connection *connection, enum ruled_by by, const char *why)
{
    connection_record(connection, &(struct ruling){.verdict = VERDICT_DENY, .by = by}, why);
    AUTO_FREE char *sentence = connection_sentence(connection, "was refused", why);
    connection_deny(connection, sentence, connection->examination.status != 0);
}

void connection_cut(struct connection *connection, enum ruled_by by, const char *why)
{
    if (why) {
        connection->step = STEP_HOST;
        connection_record(connection, &(struct ruling){.verdict = VERDICT_DENY, .by = by}, why);
        AUTO_FREE char *sentence =
            connection_sentence(connection, connection->allowed ? "was closed" : "was refused", why);
        str_replace(&connection->row->reason, sentence);
        refusals_add(connection->session, sentence);
    }
    connection->ended = true;
    gateway_send(connection->session, MESSAGE(order_close, connection->id));
}

char *connection_sentence(const struct connection *connection, const char *outcome, const char *why)
{
    enum { PATH_SHOWN_BYTES = 200 };
    char target[PATTERN_TEXT_SIZE], address[ADDRESS_TEXT_SIZE];
    target_format(&connection->target, target);
    if (connection->step == STEP_REQUEST)
        return str_format("%s %s%.*s %s: %s.", connection->method, target, PATH_SHOWN_BYTES, connection->path,
                          outcome, why);
    if (connection->step == STEP_ADDRESS)
        return str_format("%s, at %s, %s: %s.", target,
                          address_format(&connection->addresses.items[0], address), outcome, why);
    return str_format("%s %s: %s.", target, outcome, why);
}

char *ruling_explanation(const struct ruling *ruling)
{
    if (ruling->by == RULED_BY_TIMEOUT)
        return str_format("the developer has not allowed it yet. %s%s stays open: tell them why you "
                          "need it, and try again once they have answered",
                          ruling->id ? "Question " : "The question", ruling->id ? ruling->id : "");
    if (ruling->by == RULED_BY_WEIR)
        return str_copy(
            "too many questions wait for the developer already. Try again once they have answered");
    if (ruling->by == RULED_BY_USER || !ruling->rule)
        return str_copy("the developer denied it. Do not try again unless they say so");
    AUTO_FREE char *rule = rule_describe(ruling->rule);
    return str_format("the rule \"%s\" forbids it. Only the developer can change that", rule);
}
