/* The host's own proxy settings. They, and the credentials in them, stay outside the session. */
#ifndef WEIR_GATEWAY_RELAY_PROXY_H
#define WEIR_GATEWAY_RELAY_PROXY_H

#include "weir/policy.h"

enum { PORT_HTTP = 80, PORT_HTTPS = 443 };

struct proxy {
    bool set;
    bool tunnels; /* with CONNECT; else it takes whole URLs, as for port 80 */
    struct target target;
    char *authorization; /* or NULL */
    char *fault;         /* why it cannot be used; NULL when it can */
};

struct proxies {
    struct proxy plain, secure;
    struct strings exempt;
};

/* Reads HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY, in either case, from a list of NAME=VALUE. */
void proxies_read(struct proxies *proxies, const struct strings *variables);
void proxies_release(struct proxies *proxies);

/* NULL to dial directly. */
const struct proxy *proxy_for(const struct proxies *proxies, const struct target *target);

void proxy_write_connect(const struct proxy *proxy, const struct target *target, struct buffer *out);

#endif
