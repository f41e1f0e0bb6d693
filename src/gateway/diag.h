/* What the kernel knows of the TCP sockets inside the session. */
#ifndef WEIR_GATEWAY_DIAG_H
#define WEIR_GATEWAY_DIAG_H

#include <sys/socket.h>

#include "state.h"

/* The inode of the socket that connects `client` to `destination`; 0 when no process has it any more. */
uint32_t diag_client_inode(struct gateway *gateway, const struct sockaddr_storage *client,
                           const struct sockaddr_storage *destination);

/* Appends each listening port to `ports`, an array, once. */
void diag_listening_ports(struct gateway *gateway, struct listening_ports *ports);

#endif
