/* A session that runs here for another machine. What a user's files and variables would give it comes from
 * that machine's deputy. */
#ifndef WEIR_SUPERVISOR_HOSTED_HOSTED_H
#define WEIR_SUPERVISOR_HOSTED_HOSTED_H

#include "../core/peers.h"

int hosted_prepare(struct session *session, struct error *err); /* adds to the container's plan */
request_handler hosted_on_gates, hosted_on_adopt;

#endif
