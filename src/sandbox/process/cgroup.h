/* A cgroup (version 2) for one session, where the user may make one. */
#ifndef WEIR_SANDBOX_PROCESS_CGROUP_H
#define WEIR_SANDBOX_PROCESS_CGROUP_H

#include "weir/base.h"

/* Makes a cgroup with these limits (0: none) and moves this process's descendants into it. Returns its
 * folder, to remove once it is empty, or NULL when the system gives this user no such cgroup. */
char *cgroup_confine(uint64_t memory_bytes, uint64_t processes);

#endif
