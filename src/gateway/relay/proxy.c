#include "proxy.h"
#include "weir/parse/http.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ADDRESS_BITS = 128, V4_BITS = 32 };

/* The lower-case name wins, as it does for curl. */
static const char *setting(const struct strings *variables, const char *name)
{
    AUTO_FREE char *lower = str_copy(name);
    str_lower(lower);
    const char *value = strings_variable(variables, lower);
    if (!value || !*value)
        value = strings_variable(variables, name);
    return value && *value ? value : NULL;
}

/* Splits HOST[:PORT] in place, and returns the host with no brackets. `*port` is left alone without one. */
static char *split_port(char *text, int64_t *port)
{
    char *colon = strrchr(text, ':');
    bool bracketed = text[0] == '[';
    if (colon && (bracketed ? colon[-1] == ']' : colon == strchr(text, ':')) &&
        number_parse(colon + 1, 1, UINT16_MAX, port))
        *colon = '\0';
    if (bracketed && str_ends_with(text, "]"))
        text[strlen(text) - 1] = '\0';
    return text + bracketed;
}

static bool parse_url(const char *url, struct proxy *proxy)
{
    const char *separator = strstr(url, "://");
    if (separator && strncasecmp(url, "http://", strlen("http://")) != 0)
        return false;
    const char *authority = separator ? separator + strlen("://") : url;
    const char *at = strrchr(authority, '@');
    if (at) {
        AUTO_FREE char *given = http_unescape(authority, (size_t)(at - authority));
        AUTO_FREE char *pair = str_format("%s%s", given, strchr(given, ':') ? "" : ":");
        proxy->authorization = http_basic_credentials(pair);
        authority = at + 1;
    }

    AUTO_FREE char *place = str_copy_n(authority, strcspn(authority, "/"));
    int64_t port = PORT_HTTP;
    const char *host = split_port(place, &port);
    proxy->target.port = (uint16_t)port;
    return host_from_wire(host, strlen(host), &proxy->target.host);
}

static void read_proxy(struct proxy *proxy, const struct strings *variables, const char *name)
{
    if (!setting(variables, name))
        name = "ALL_PROXY";
    const char *url = setting(variables, name);
    proxy->set = url != NULL;
    if (url && !parse_url(url, proxy))
        proxy->fault = str_format("%s on the host is not of the form http://[USER:PASSWORD@]HOST[:PORT], "
                                  "the only kind of proxy that weir can use",
                                  name);
}

void proxies_read(struct proxies *proxies, const struct strings *variables)
{
    *proxies = (struct proxies){.secure.tunnels = true};
    read_proxy(&proxies->plain, variables, "HTTP_PROXY");
    read_proxy(&proxies->secure, variables, "HTTPS_PROXY");
    const char *exempt = setting(variables, "NO_PROXY");
    strings_split(&proxies->exempt, exempt ? exempt : "", ", \t");
}

void proxies_release(struct proxies *proxies)
{
    free(proxies->plain.authorization);
    free(proxies->plain.fault);
    free(proxies->secure.authorization);
    free(proxies->secure.fault);
    strings_release(&proxies->exempt);
}

static bool network_covers(char *network, char *slash, const struct host *host)
{
    struct address base, address;
    int64_t bits;
    *slash = '\0';
    if (!address_parse(network, &base) || !host_is_address(host, &address))
        return false;
    int most = address_is_v4(&base) ? V4_BITS : ADDRESS_BITS;
    return number_parse(slash + 1, 0, most, &bits) &&
           address_in_network(&address, &base, (unsigned)(ADDRESS_BITS - most + bits));
}

/* A name covers itself and all below it, with or without a leading dot or star. */
static bool entry_covers(const char *entry, const struct target *target)
{
    AUTO_FREE char *text = str_copy(entry);
    char *slash = strchr(text, '/');
    if (slash)
        return network_covers(text, slash, &target->host);

    int64_t port = target->port;
    const char *name = split_port(text, &port);
    if (port != target->port)
        return false;
    if (str_equal(name, "*"))
        return true;
    name += strspn(name, "*.");
    struct host covered;
    if (!host_from_wire(name, strlen(name), &covered))
        return false;
    AUTO_FREE char *below = str_format(".%s", covered.text);
    return str_equal(target->host.text, covered.text) || str_ends_with(target->host.text, below);
}

const struct proxy *proxy_for(const struct proxies *proxies, const struct target *target)
{
    const struct proxy *proxy = target->port == PORT_HTTP ? &proxies->plain : &proxies->secure;
    for (size_t i = 0; i < proxies->exempt.count && proxy->set; i++)
        if (entry_covers(proxies->exempt.items[i], target))
            return NULL;
    return proxy->set ? proxy : NULL;
}

void proxy_write_connect(const struct proxy *proxy, const struct target *target, struct buffer *out)
{
    char authority[PATTERN_TEXT_SIZE];
    target_format(target, authority);
    buffer_addf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    if (proxy->authorization)
        buffer_addf(out, "Proxy-Authorization: %s\r\n", proxy->authorization);
    buffer_add_text(out, "\r\n");
}
