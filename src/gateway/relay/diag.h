/* What the kernel knows of the TCP sockets inside the session. */
#ifndef WEIR_GATEWAY_RELAY_DIAG_H
#define WEIR_GATEWAY_RELAY_DIAG_H

#include <sys/socket.h>

#include "state.h"

/* The inode of the socket that connects `client` to `destination`; 0 when no process has it any more. */
uint32_t diag_client_inode(struct gateway *gateway, const struct sockaddr_storage *client,
                           const struct sockaddr_storage *destination);

bool diag_client_has_left(struct gateway *gateway, const struct sockaddr_storage *client,
                          const struct sockaddr_storage *destination);

/* Adds each listening port once. */
void diag_listening_ports(struct gateway *gateway, struct listening_ports *ports);

#endif
