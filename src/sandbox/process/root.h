/* A root inside, with no power over the boundary:
 *
 *     the keeper's user namespace   owns the network and the read-only mounts
 *       the agent's                 owns the container; nobody has capabilities there
 *         root's                    made by the user, so whoever enters it gets all capabilities in it
 *
 * Becoming root is then setns(), and needs no daemon and no set-user-ID program. With subordinate ids, an id
 * is the same in all three. With only one, root is the user under another number. */
#ifndef WEIR_SANDBOX_PROCESS_ROOT_H
#define WEIR_SANDBOX_PROCESS_ROOT_H

#include "weir/base.h"

/* Which namespaces can be made in them, beyond the container's own. With a cgroup namespace, root could write
 * to the cgroup that the session shares with the user's other processes. */
enum root_reach { ROOT_MAKES_NONE, ROOT_MAKES_MOUNTS_AND_NETWORKS, ROOT_MAKES_ANY };

/* In the keeper. */
int root_make_namespaces(enum root_reach reach, int *agent, int *root, struct error *err);

#endif
