/* Questions to the machine's real DNS. Only for names that the supervisor has allowed. */
#ifndef WEIR_GATEWAY_RELAY_LOOKUP_H
#define WEIR_GATEWAY_RELAY_LOOKUP_H

#include "sites.h"
#include "state.h"

bool lookup_is_fresh(const struct site *site);

/* Unless it is fresh or pending, finds a kept site's resolution, and wakes the connections that await it. */
void lookup_addresses(struct gateway *gateway, struct site *site);

/* `done` gets the server's whole message, or nothing on failure. It may run before this returns. */
void lookup_records(struct gateway *gateway, const struct host *name, uint16_t type,
                    void (*done)(void *owner, struct bytes answer), void *owner);

void lookups_free(struct gateway *gateway);

#endif
