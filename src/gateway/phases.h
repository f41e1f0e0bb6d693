/* Which step runs in which phase of a connection. */
#ifndef WEIR_GATEWAY_PHASES_H
#define WEIR_GATEWAY_PHASES_H

#include "relay/connection.h"

extern const struct phases all_phases;

#endif
