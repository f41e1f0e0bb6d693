/* The keeper's namespaces, and the network in them. */
#ifndef WEIR_SANDBOX_PROCESS_NAMESPACES_H
#define WEIR_SANDBOX_PROCESS_NAMESPACES_H

#include "weir/proto/message.h"

/* Moves this process into a new user namespace, as the same user, and into the namespaces of `flags`.
 * The error names what on this machine forbids that, and the remedy. */
int namespaces_enter(int flags, struct error *err);

/* Does the same as `uid` and `gid`, with no advice. */
int namespaces_enter_as(int flags, unsigned uid, unsigned gid, struct error *err);

int capabilities_drop(struct error *err);

/* Writes to a file of /proc or /sys. Returns -1 and errno on failure. */
int kernel_setting_write(const char *path, const char *value);

/* Gives `lo` its addresses and every route, and appends to `sockets` the diag socket and the TCP and DNS
 * listeners: IPv4's, then IPv6's where the kernel has it. */
int netns_prepare(struct message *sockets, struct error *err);

/* For the engine's network: gives `lo` this IPv4 address, and the default route. */
int netns_route_to_loopback(const char *address, struct error *err);

/* Steers TCP to the listener and refuses the rest. Freeing the result at once would wait on the kernel. */
struct nft_ctx *firewall_install(struct error *err);

#endif
