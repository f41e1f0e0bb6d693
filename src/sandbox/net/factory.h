/* The keeper's end of sandbox_socket_ask(). */
#ifndef WEIR_SANDBOX_NET_FACTORY_H
#define WEIR_SANDBOX_NET_FACTORY_H

#include "weir/base.h"

int factory_pair(int fds[2], struct error *err);
/* Answers one request. False once the other end has closed. */
bool factory_serve(int factory);

#endif
