/* The session's certificate authority. Its key exists only in this process's memory. */
#ifndef WEIR_GATEWAY_RELAY_AUTHORITY_H
#define WEIR_GATEWAY_RELAY_AUTHORITY_H

#include <openssl/types.h>

#include "weir/policy.h"

struct authority;

struct authority *authority_new(struct error *err);
void authority_free(struct authority *authority);

char *authority_certificate(const struct authority *authority); /* as PEM, to be freed */

/* Gives `tls` a certificate for `host`, and its key. */
bool authority_certify(struct authority *authority, const struct host *host, SSL *tls);

#endif
