/* The sockets on which connections arrive: the firewall's, and those of forwarded ports. */
#ifndef WEIR_GATEWAY_RELAY_LISTENER_H
#define WEIR_GATEWAY_RELAY_LISTENER_H

#include "state.h"

/* Takes over a listening socket. */
void listener_add(struct gateway *gateway, int fd, enum gateway_kind kind, uint16_t port);

/* Listens on both loopback addresses, of the host for a published port and of the session for a host port,
 * and relays to `port` on the other side. A published `*listen_port` that is taken moves to a free one.
 * `inside` is the pair from inside_take() for a host port, and else NULL. */
int listener_forward(struct gateway *gateway, enum gateway_kind kind, uint16_t port, uint16_t *listen_port,
                     int *inside, struct error *err);

void listener_remove(struct gateway *gateway, enum gateway_kind kind, uint16_t port);
void listeners_free(struct gateway *gateway);

#endif
