/* Sockets of the session's network, which its keeper makes on request. */
#ifndef WEIR_GATEWAY_RELAY_INSIDE_H
#define WEIR_GATEWAY_RELAY_INSIDE_H

#include "state.h"

/* Gives an IPv4 and an IPv6 socket, either of which is -1 if it could not be made. When there are none yet,
 * it asks for them and returns false; gateway->on_sockets is called when they have come. */
bool inside_take(struct gateway *gateway, int sockets[2]);
void inside_free(struct inside *inside);

#endif
