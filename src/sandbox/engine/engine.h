/* weir-engine runs dockerd as root inside. The session's network is the keeper's, where root can make no
 * bridge, so dockerd gets a network of its own. No device joins the two. Connections are made again on the
 * other side:
 *
 *     a container ── redirect ──> relay ── a socket of the session's ──> the gateway, like any command's
 *     a command ──> localhost:PORT ── a socket of the session's ── port proxy ──> the container
 *
 * One process stays in the session's network, and hands out those sockets. All this runs inside, with no more
 * reach than the agent has. */
#ifndef WEIR_SANDBOX_ENGINE_ENGINE_H
#define WEIR_SANDBOX_ENGINE_ENGINE_H

#include <netinet/in.h>

#include "../rootfs/rootfs.h"
#include "weir/sys.h"

#define ENGINE_RUNTIME "/run/weir-engine"
#define ENGINE_DATA ROOTFS_DOCKER "/data"
#define ENGINE_ADDRESS "198.18.0.2" /* the relay's, and dockerd's own */

/* The name under which it carries one connection. A question names the command that follows. */
#define ENGINE_CARRIER "container"

/* sockets.c */
int sockets_serve(struct error *err); /* starts that process; call it before leaving the session's network */
int session_socket(int type);         /* an IPv4 one, or -1 */
pid_t fork_bound(void);               /* a child that dies with this process */

/* relay.c: a place where connections or datagrams arrive, and what is done with each, in a child. */
struct entrance {
    int socket, type;
    struct sockaddr_in onward;
    bool outward; /* into the session's network; a connection then goes where it was meant to */
};

int entrance_listen(const struct entrance *entrance,
                    struct sockaddr_in address); /* -1 and errno on failure */
void relay_serve(const struct entrance *entrances, size_t count, pid_t until_end_of);
int relay_carrier_main(void); /* its standard input is the client, and its one variable ADDRESS=PORT */

/* network.c: leaves the session's network, and opens the two entrances of the new one. */
int network_make(struct entrance entrances[2], struct error *err);
struct sockaddr_in address_at(const char *text, uint16_t port);

/* names.c: the name of the container that has this address, to be freed; NULL for dockerd's own. */
char *container_at(struct in_addr address);

/* ports.c: dockerd's "userland proxy", which it starts for each published port. */
int port_proxy_main(char *const *argv);

/* store.c: gives a new store the images that the project's sessions share. */
int store_take_shared(struct error *err);

#endif
