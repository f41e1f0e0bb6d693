/* What the kernel knows of a network's TCP sockets, asked through a NETLINK_SOCK_DIAG socket of that network.
 */
#ifndef WEIR_SANDBOX_DIAG_H
#define WEIR_SANDBOX_DIAG_H

#include <sys/socket.h>

#include "weir/proto/gateway.h"

struct diag {
    int fd;
    bool works; /* it has found a socket, so "not found" can be believed */
};

/* The inode of the socket that connects `client` to `destination`; 0 when no process has it any more. */
uint32_t diag_client_inode(struct diag *diag, const struct sockaddr_storage *client,
                           const struct sockaddr_storage *destination);

bool diag_client_has_left(struct diag *diag, const struct sockaddr_storage *client,
                          const struct sockaddr_storage *destination);

/* For a relay whose client has left, and that still has its bytes to deliver: it counts as gone too. */
void diag_mark_left(int socket);

/* Adds each listening port once. */
void diag_listening_ports(const struct diag *diag, struct listening_ports *ports);

#endif
