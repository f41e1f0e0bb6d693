#include "weir/policy.h"

#include <stdio.h>
#include <string.h>

static const char *const verdict_names[] = {"ask", "allow", "deny"};

const char *verdict_name(enum verdict verdict)
{
    return verdict_names[verdict];
}

void pattern_from_target(const struct target *target, struct pattern *out)
{
    *out = (struct pattern){.ports = PORTS_ONE, .port = target->port};
    if (host_is_address(&target->host, &out->network)) {
        out->kind = PATTERN_NETWORK;
        out->prefix = 128;
    } else {
        out->name = target->host;
    }
}

static void add_network(struct buffer *text, const struct pattern *pattern)
{
    char address[ADDRESS_TEXT_SIZE];
    bool v4 = address_is_v4(&pattern->network);
    buffer_addf(text, v4 ? "%s" : "[%s]", address_format(&pattern->network, address));
    if (pattern->prefix < 128)
        buffer_addf(text, "/%d", pattern->prefix - (v4 ? 96 : 0));
}

char *pattern_format(const struct pattern *pattern, char out[PATTERN_TEXT_SIZE])
{
    AUTO_BUFFER struct buffer text = {0};
    if (pattern->kind == PATTERN_BELOW)
        buffer_add_text(&text, "*.");
    if (pattern->kind == PATTERN_NETWORK)
        add_network(&text, pattern);
    else
        buffer_add_text(&text, pattern->name.text);

    if (pattern->ports == PORTS_ONE)
        buffer_addf(&text, ":%u", pattern->port);
    else if (pattern->ports == PORTS_ALL)
        buffer_add_text(&text, ":*");
    snprintf(out, PATTERN_TEXT_SIZE, "%s", buffer_text(&text));
    return out;
}

bool pattern_equal(const struct pattern *a, const struct pattern *b)
{
    if (a->kind != b->kind || a->ports != b->ports || (a->ports == PORTS_ONE && a->port != b->port))
        return false;
    if (a->kind == PATTERN_NETWORK)
        return a->prefix == b->prefix && address_equal(&a->network, &b->network);
    return str_equal(a->name.text, b->name.text);
}

static bool port_matches(const struct pattern *pattern, enum verdict verdict, uint16_t port)
{
    if (port == 0 && verdict != VERDICT_DENY)
        return true;
    if (pattern->ports == PORTS_ONE)
        return port == pattern->port;
    return pattern->ports == PORTS_ALL || verdict == VERDICT_DENY || port == 80 || port == 443;
}

static bool is_below(const char *name, const char *parent)
{
    size_t length = strlen(name), tail = strlen(parent);
    return length > tail && name[length - tail - 1] == '.' && str_equal(name + length - tail, parent);
}

/* An IPv6 network such as ::/0 spans the mapped form of IPv4, but does not mean it. */
static bool network_holds(const struct pattern *pattern, const struct address *address)
{
    return address_is_v4(address) == address_is_v4(&pattern->network) &&
           address_in_network(address, &pattern->network, pattern->prefix);
}

bool pattern_matches(const struct pattern *pattern, enum verdict verdict, const struct target *target)
{
    if (!port_matches(pattern, verdict, target->port))
        return false;
    if (pattern->kind == PATTERN_NAME)
        return str_equal(target->host.text, pattern->name.text);
    if (pattern->kind == PATTERN_BELOW)
        return is_below(target->host.text, pattern->name.text);

    struct address address;
    if (!host_is_address(&target->host, &address))
        return false;
    const struct address plain = address_unwrap(&address);
    return network_holds(pattern, &address) || (verdict == VERDICT_DENY && network_holds(pattern, &plain));
}

bool pattern_denies_all_of(const struct pattern *denied, const struct pattern *allowed)
{
    if (denied->ports == PORTS_ONE && (allowed->ports != PORTS_ONE || allowed->port != denied->port))
        return false;
    if (denied->kind == PATTERN_NETWORK || allowed->kind == PATTERN_NETWORK)
        return denied->kind == allowed->kind && denied->prefix <= allowed->prefix &&
               network_holds(denied, &allowed->network);
    if (denied->kind == allowed->kind && str_equal(denied->name.text, allowed->name.text))
        return true;
    return denied->kind == PATTERN_BELOW && is_below(allowed->name.text, denied->name.text);
}
