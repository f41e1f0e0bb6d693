/* Tells the supervisor how much each connection has carried, and which have closed. */
#ifndef WEIR_GATEWAY_RELAY_METER_H
#define WEIR_GATEWAY_RELAY_METER_H

#include "connection.h"

struct meter *meter_new(struct gateway *gateway);
void meter_free(struct meter *meter); /* after its last report */

/* After each step. Stops the connection's site when what was sent to it passes a multiple of upload_step. */
void meter_upload(struct connection *connection);

/* Each makes a report due. */
void meter_traffic(const struct connection *connection);
void meter_close(const struct connection *connection);

/* Whether the supervisor has yet to hear that this slot is free. */
bool meter_holds_slot(const struct meter *meter, size_t slot);

/* Reports a connection that was refused because the session has as many as it may. */
void meter_overflow(struct meter *meter);

#endif
