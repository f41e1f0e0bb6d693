/* Starting a copy of a session: a fork, or the throwaway one in which [land] check runs. */
#ifndef WEIR_SERVICE_FORK_H
#define WEIR_SERVICE_FORK_H

#include "writer.h"

struct forking {
    struct run_options options;
    struct fork_order order;
    struct start_request request;
};

/* Makes the request for a copy of the call's session, without its ports on the host. `suffix` goes into its
 * name. */
int forking_begin(const struct service_call *call, const char *suffix, struct forking *out,
                  struct error *err);
/* Both copy from the folder of the call's session. */
int forking_copy(const struct service_call *call, const char *name, const char *folder, struct error *err);
int forking_copy_conversations(const struct service_call *call, const char *folder, struct error *err);
void forking_release(struct forking *forking);

#define AUTO_FORKING AUTO(forking_release)

#endif
