/* The supervisor's messages, as weir/gateway.h lists them. */
#ifndef WEIR_GATEWAY_ORDERS_H
#define WEIR_GATEWAY_ORDERS_H

#include "relay/state.h"

void orders_obey(struct gateway *gateway, struct message *message);

void orders_on_sockets(struct gateway *gateway); /* goes on with what waited for inside_take() */

#endif
