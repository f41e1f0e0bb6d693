/* The service owns a machine's sessions, their work, their logs and the configuration. It is no daemon: it
 * runs in whichever process calls it. Front ends reach it through weir/client.h. */
#ifndef WEIR_SERVICE_H
#define WEIR_SERVICE_H

#include "weir/channel.h"
#include "weir/proto/service.h"
#include "weir/sys.h"

/* Serves one call here, and blocks. `interrupt`, unless -1, becomes readable when the caller has given up;
 * only a call that could last for ever heeds it. */
int service_call(struct outgoing request, const struct interim *interim, int interrupt, struct message *reply,
                 struct error *err);

/* Serves the one request that will come on `socket`, in a process of its own that nobody need wait for. The
 * caller keeps its descriptor. */
int service_fork(int socket, struct error *err);

/* Serves a client at the far end of a byte stream, until that closes. */
int service_serve_stream(int from_client, int to_client, struct error *err);

/* Serves a watch in this loop. It takes over `socket`. */
struct service_watch;
struct service_watch *service_watch_open(struct event_base *loop, int socket, struct error *err);
void service_watch_close(struct service_watch *watch); /* NULL is fine */

#endif
