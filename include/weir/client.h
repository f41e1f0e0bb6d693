/* The client: the one way in which the command line and the dashboard reach sessions. It sends the requests
 * of weir/proto/service.h to the service in this process or, when WEIR_SERVICE holds a command such as `ssh
 * big weir serve --stdio`, to the one at the far end of that command's standard streams. */
#ifndef WEIR_CLIENT_H
#define WEIR_CLIENT_H

#include "weir/channel.h"
#include "weir/proto/service.h"
#include "weir/sys.h"

#define CLIENT_TRANSPORT_VARIABLE "WEIR_SERVICE"

bool client_is_remote(void);

/* A call that blocks. `interim` hears the service's reports; without one, notices go to standard error.
 * `reply` may be NULL. Once `interrupt` is readable, a start that has not yet launched is given up (EINTR).
 */
int client_call(struct outgoing request, const struct interim *interim, struct message *reply,
                struct error *err);
int client_call_until(int interrupt, struct outgoing request, const struct interim *interim,
                      struct message *reply, struct error *err);

/* A call from an event loop, which goes on meanwhile. */
struct client_ask;

struct ask_handlers {
    call_done *done;                                         /* the ask is freed before this */
    void (*hear)(void *owner, const struct message *report); /* optional */
};

struct client_ask *client_ask(struct event_base *loop, struct outgoing request,
                              const struct ask_handlers *handlers, void *owner, struct error *err);
/* Calls no more handlers, and ends a call that follows or views. Other work goes on to its end. NULL is fine.
 */
void client_hang_up(struct client_ask *ask);

/* A control socket, which the reply to a start or an exec brings */

/* Takes one message, and passes a notice on. Returns 1, with `out`, when it was the last. */
int control_wait(int socket, struct ending *out, struct error *err);
/* For the command that the socket belongs to. If the supervisor has gone, control_wait() says so. */
void control_tell(int socket, struct outgoing message);

/* Watching every session, in an event loop */

struct client_watch;

struct watch_handlers {
    void (*hear)(void *owner, struct message *report); /* it may take from the report's body */
    void (*lost)(void *owner, const struct error *why);
};

/* The watch reports on the current folder's project too, until another is named. */
struct client_watch *client_watch_open(struct event_base *loop, const struct watch_handlers *handlers,
                                       void *owner, struct error *err);
void client_watch_project(struct client_watch *watch, const char *root);
void client_watch_close(struct client_watch *watch); /* NULL is fine */

/* The event in a report of one. Its kind is NULL if this release does not know it. */
void client_event(const struct session_event *report, struct message *out);

/* `weir serve --stdio`: offers this machine's service to a client at the far end of the standard streams. */
int client_offer_service(struct error *err);

#endif
