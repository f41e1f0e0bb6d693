/* GETs of weir's own, such as for a package's age. Each is a connection like the agent's, with its verdicts.
 */
#ifndef WEIR_GATEWAY_HTTP_FETCH_H
#define WEIR_GATEWAY_HTTP_FETCH_H

#include "../relay/state.h"

void fetch_start(struct gateway *gateway, const struct fetch_order *order, int64_t call);
void fetches_free(struct gateway *gateway);

#endif
