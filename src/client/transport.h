/* The way to the service. */
#ifndef WEIR_CLIENT_TRANSPORT_H
#define WEIR_CLIENT_TRANSPORT_H

#include "weir/client.h"

/* A new socket to the service, which will serve `request` on it. The caller sends that. */
int transport_open(struct outgoing request, struct error *err);

#endif
