/* The session's DNS server. It answers for addresses by itself, and asks nobody. */
#ifndef WEIR_GATEWAY_RESOLVER_H
#define WEIR_GATEWAY_RESOLVER_H

#include "relay/connection.h"

struct resolver *resolver_new(struct gateway *gateway);
void resolver_free(struct resolver *resolver);

/* Takes over a UDP socket that reports each query's destination; one for each family. */
void resolver_listen(struct resolver *resolver, int fd);

/* Call it when the supervisor has caught up: queries may be waiting for that. */
void resolver_resume(struct resolver *resolver);

/* The supervisor's answer on a query for other records. */
void resolver_decide(struct resolver *resolver, int64_t id, bool allow);

enum step resolver_step(struct connection *connection); /* DNS over TCP */

#endif
