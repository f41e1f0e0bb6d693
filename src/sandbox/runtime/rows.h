/* The rows of the runtime table, and what they share. */
#ifndef WEIR_SANDBOX_RUNTIME_ROWS_H
#define WEIR_SANDBOX_RUNTIME_ROWS_H

#include "../process/freezer.h"
#include "../rootfs/rootfs.h"
#include "weir/sandbox/runtime.h"

extern const struct runtime runtime_host, runtime_bubblewrap, runtime_gvisor, runtime_microvm;

/* Where a runtime's command finds the rootfs's `agent_namespace`, if it has one. */
enum { RUNTIME_NAMESPACE_FD = 3 };

/* Makes the rootfs's two user namespaces. See ../process/root.h. */
int bubblewrap_make_root(struct rootfs *rootfs, bool root_mounts, bool nested_namespaces, struct error *err);

/* bubblewrap's command line up to its "--", with `rootfs` as the root, and with devices and /proc. */
int bubblewrap_begin(struct rootfs *rootfs, const struct strings *devices, struct strings *argv,
                     struct error *err);

/* Init's name when it is to call gvisor_start(), which returns only on failure. */
#define GVISOR_STARTER "/start-runsc"
int gvisor_start(char *const *argv, struct error *err);

#endif
