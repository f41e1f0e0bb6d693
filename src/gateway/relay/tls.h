/* TLS on an inspected connection: ended towards the client, and verified towards the server.
 * OpenSSL is set up on first use, which most sessions never reach. */
#ifndef WEIR_GATEWAY_RELAY_TLS_H
#define WEIR_GATEWAY_RELAY_TLS_H

#include "connection.h"

/* As PEM, to be freed. */
char *tls_authority(struct gateway *gateway, struct error *err);
void tls_free(struct tls *tls);

/* Appends the files and folders that hold the host's trusted certificates. */
void tls_trusted_paths(const struct strings *variables, struct strings *out);

enum step tls_start_client(struct connection *connection); /* its hello is in client.in */
enum step tls_start_server(struct connection *connection);

#endif
