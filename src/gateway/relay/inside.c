#include "inside.h"

#include <errno.h>
#include <stdlib.h>

#include "weir/sandbox.h"
#include "weir/sys.h"

struct inside {
    struct event *answered;
    int sockets[2];
    size_t count; /* of answers */
    bool asked;
};

static void on_answered(evutil_socket_t factory, UNUSED short what, void *context)
{
    struct gateway *gateway = context;
    struct inside *inside = gateway->inside;
    struct error err;
    int socket = sandbox_socket_take(factory, &err);
    if (socket < 0 && err.code == EAGAIN)
        return;
    inside->sockets[inside->count++] = socket;
    if (inside->count < 2)
        return;
    event_del(inside->answered);
    gateway->on_sockets(gateway);
}

bool inside_take(struct gateway *gateway, int sockets[2])
{
    struct inside *inside = gateway->inside;
    struct error err;
    if (!inside) {
        inside = gateway->inside = NEW(struct inside);
        *inside = (struct inside){
            event_new(gateway->loop, gateway->factory, EV_READ | EV_PERSIST, on_answered, gateway), {-1, -1}};
    }
    /* With the keeper gone, there is nothing to wait for. */
    if (!inside->asked && sandbox_socket_ask(gateway->factory, AF_INET, &err) == 0 &&
        sandbox_socket_ask(gateway->factory, AF_INET6, &err) == 0)
        inside->asked = event_add(inside->answered, NULL) == 0;
    if (inside->asked && inside->count < 2)
        return false;
    sockets[0] = fd_take(&inside->sockets[0]);
    sockets[1] = fd_take(&inside->sockets[1]);
    inside->count = 0;
    inside->asked = false;
    return true;
}

void inside_free(struct inside *inside)
{
    if (!inside)
        return;
    event_free(inside->answered);
    fd_close(&inside->sockets[0]);
    fd_close(&inside->sockets[1]);
    free(inside);
}
