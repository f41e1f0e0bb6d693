/* What follows a decision: its entry in the log, the verdict to the gateway, and the words for the agent. */
#include <stdlib.h>

#include "network_state.h"

struct doc *link_event(const struct link *link, const char *name)
{
    struct doc *event = doc_event(name);
    doc_set_string(event, "host", link->target.host.text);
    doc_set_int(event, "port", link->target.port);
    if (link->kind != GATEWAY_OUTBOUND)
        doc_set_string(event, "via", link->kind == GATEWAY_PUBLISHED ? "publish" : "host_port");
    return event;
}

static const char *decider(const struct link *link, const struct ruling *ruling)
{
    if (ruling->by == RULED_BY_RULE && ruling->rule && ruling->rule->origin == ORIGIN_GATE)
        return "gate";
    if (link->kind != GATEWAY_OUTBOUND && ruling->verdict == VERDICT_ALLOW)
        return "user";
    return ruled_by_name(ruling->by);
}

static void set_if_any(struct doc *event, const char *key, const char *text)
{
    if (text)
        doc_set_string(event, key, text);
}

static void describe_step(const struct link *link, struct doc *event)
{
    char address[ADDRESS_TEXT_SIZE];
    if (link->step == LINK_ADDRESS)
        doc_set_string(event, "address", address_format(&link->addresses[0], address));
    if (link->step != LINK_REQUEST)
        return;
    doc_set_string(event, "method", link->method);
    doc_set_string(event, "path", link->path);
    set_if_any(event, "gate", link->gate);
    if (link->size > 0)
        doc_set_int(event, "size", link->size);
}

int link_record(struct link *link, const struct ruling *ruling, const char *reason)
{
    struct host_row *row = link->row;
    row->verdict = ruling->verdict;
    row->by = decider(link, ruling);
    free(row->rule);
    row->rule = ruling->rule ? rule_describe(ruling->rule) : NULL;
    if (ruling->verdict != VERDICT_DENY)
        free(TAKE(row->reason));
    network_changed(link->session);

    AUTO_DOC struct doc *event = link_event(link, link->step == LINK_REQUEST ? "request" : "connect");
    doc_set_string(event, "decision", verdict_name(ruling->verdict));
    doc_set_string(event, "by", row->by);
    set_if_any(event, "rule", row->rule);
    set_if_any(event, "reason", reason);
    set_if_any(event, "question", ruling->id);
    set_if_any(event, "command", link->command);
    if (ruling->rule && ruling->rule->quiet)
        doc_set_bool(event, "quiet", true);
    describe_step(link, event);
    return session_record(link->session, event);
}

void link_record_unreachable(const struct link *link, const char *reason)
{
    AUTO_DOC struct doc *event = link_event(link, "unreachable");
    doc_set_string(event, "reason", reason);
    session_record(link->session, event);
}

static struct doc *verdict_for(const struct link *link, bool allow)
{
    struct doc *verdict = doc_message("verdict");
    doc_set_int(verdict, "id", link->id);
    doc_set_bool(verdict, "allow", allow);
    return verdict;
}

static void add_route(const struct link *link, struct doc *verdict)
{
    struct doc *addresses = doc_child_array(verdict, "addresses");
    for (size_t i = 0; i < link->address_count; i++) {
        char text[ADDRESS_TEXT_SIZE];
        doc_append(addresses, doc_of_string(address_format(&link->addresses[i], text)));
    }
    if (link->pinned)
        doc_set_bool(verdict, "pinned", true);
    if (!link->inspect)
        return;
    AUTO_STRINGS struct strings gates = {0};
    gate_names_for(link->session->network, &link->target, &gates);
    doc_set_bool(verdict, "inspect", true);
    doc_set_strings(verdict, "gates", &gates);
}

void link_grant(struct link *link)
{
    struct doc *verdict = verdict_for(link, true);
    if (link->step != LINK_REQUEST)
        add_route(link, verdict);
    gateway_send(link->session, verdict);
}

void link_refuse(struct link *link, const char *sentence, bool quiet)
{
    link->ended = true;
    str_replace(&link->row->reason, sentence);
    network_changed(link->session);
    if (!quiet && link->kind != GATEWAY_PUBLISHED)
        refusals_add(link->session, sentence);

    struct doc *verdict = verdict_for(link, false);
    doc_set_string(verdict, "reason", sentence);
    gateway_send(link->session, verdict);
}

char *link_sentence(const struct link *link, const char *outcome, const char *why)
{
    enum { PATH_SHOWN_BYTES = 200 };
    char target[PATTERN_TEXT_SIZE], address[ADDRESS_TEXT_SIZE];
    target_format(&link->target, target);
    if (link->step == LINK_REQUEST)
        return str_format("%s %s%.*s %s: %s.", link->method, target, PATH_SHOWN_BYTES, link->path, outcome,
                          why);
    if (link->step == LINK_ADDRESS)
        return str_format("%s, at %s, %s: %s.", target, address_format(&link->addresses[0], address), outcome,
                          why);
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
