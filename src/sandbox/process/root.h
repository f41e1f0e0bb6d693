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

#include <sys/types.h>

#include "weir/base.h"

/* Which namespaces can be made in them, beyond the container's own. With a cgroup namespace, root could write
 * to the cgroup that the session shares with the user's other processes. */
enum root_reach { ROOT_MAKES_NONE, ROOT_MAKES_MOUNTS_AND_NETWORKS, ROOT_MAKES_ANY };

/* In the keeper. */
int root_make_namespaces(enum root_reach reach, int *agent, int *root, struct error *err);

/* From now on, calls that would change an owner or an id only pretend to. */
int root_pretend_ids(struct error *err);

/* `name` is uid_map or gid_map. Writing gives `child` each id that a map has inside, as itself; for root, a
 * lone id becomes 0. */
char *root_read_map(const char *name, struct error *err);
int root_write_map(pid_t child, const char *name, const char *ids, bool for_root, struct error *err);

#endif
