/* The control sockets, and the clients on them. */
#ifndef WEIR_SUPERVISOR_CORE_PEERS_H
#define WEIR_SUPERVISOR_CORE_PEERS_H

#include "session.h"

/* Who has asked, for an answer that comes later. The client may have left by then. */
struct caller {
    uint64_t peer; /* never reused; 0 is nobody */
    int64_t call;
};

enum { STARTER = 1 /* the peer that started the supervisor */ };

/* A handler fills in `reply` and returns 0, or fails with `err`. To answer later it returns REPLY_LATER. */
struct request {
    struct caller caller;
    struct message *message;
    struct message reply;
};

enum { REPLY_LATER = 1 };

typedef int request_handler(struct session *session, struct request *request, struct error *err);

/* What a client hears without asking each time. */
enum interest {
    WANTS_STATUS = 1 << 0, /* each change, and the log's events */
    WANTS_NOTICES = 1 << 1,
    WANTS_PROGRESS = 1 << 2,
    WANTS_END = 1 << 3,
};

struct peer_handlers {
    void (*request)(struct session *session, struct caller caller, struct message *message);
    void (*left)(struct session *session, uint64_t peer);
};

void peers_open(struct session *session, int starter_socket, const struct peer_handlers *handlers);
int peers_listen(struct session *session, struct error *err);
void peers_adopt(struct session *session, int socket); /* takes it over, as a new client's */
void peers_stop_listening(struct session *session);
void peers_close(struct session *session); /* gives them a second to read what is left */

void peer_send(struct session *session, struct caller caller, struct outgoing message);
/* Sends `reply`, or `failure` if that is not NULL. */
void peer_answer(struct session *session, struct caller caller, struct outgoing reply,
                 const struct error *failure);
/* Sends a message, and says whether the client was still there to get it. */
bool peer_confirm(struct session *session, uint64_t peer, struct outgoing message);
void peer_set_interests(struct session *session, uint64_t id, unsigned interests);
bool peer_is_there(const struct session *session, uint64_t peer);

bool peers_want(const struct session *session, enum interest interest);
/* A client that is far behind misses all but the end, and gets a new status when it has caught up. */
void peers_tell(struct session *session, enum interest interest, struct outgoing message);

#endif
