/* The container's sockets, as the gateway uses them. The gateway may be of a later release than the keeper,
 * so the factory's one request is a fixed datagram that never changes. */
#include "factory.h"

#include "weir/sandbox.h"
#include "weir/sys.h"

#include <errno.h>

#include <sys/socket.h>

enum { FACTORY_DONE = 1, FACTORY_ASK = 9 };

/* A reply has a descriptor, unless no socket could be made. */
struct datagram {
    int64_t type, family, unused[4];
};

void sandbox_network_close(struct sandbox_network *network)
{
    fd_close(&network->tcp4);
    fd_close(&network->tcp6);
    fd_close(&network->dns4);
    fd_close(&network->dns6);
    fd_close(&network->diag);
    fd_close(&network->factory);
}

int factory_pair(int fds[2], struct error *err)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
        return error_errno(err, "making a socket pair");
    return 0;
}

static ssize_t send_datagram(int factory, struct datagram datagram, int fd)
{
    return socket_send(factory, (struct bytes){(const uint8_t *)&datagram, sizeof datagram}, &fd, fd >= 0);
}

/* The gateway holds the other end, so nothing but a TCP socket is to be had here. */
bool factory_serve(int factory)
{
    struct datagram request = {0};
    if (recv(factory, &request, sizeof request, MSG_DONTWAIT) <= 0)
        return false;
    AUTO_FD int made = socket(request.family == AF_INET6 ? AF_INET6 : AF_INET,
                              SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    send_datagram(factory, (struct datagram){FACTORY_DONE}, made);
    return true;
}

int sandbox_socket_ask(int factory, int family, struct error *err)
{
    return send_datagram(factory, (struct datagram){FACTORY_ASK, family}, -1) < 0
               ? error_errno(err, "asking the session for a socket")
               : 0;
}

int sandbox_socket_take(int factory, struct error *err)
{
    struct datagram datagram;
    AUTO_MESSAGE struct message reply = {0};
    if (socket_receive(factory, &datagram, sizeof datagram, reply.fds, &reply.fd_count) < 0)
        return error_errno(err, "taking a socket of the session's");
    return reply.fd_count ? fd_take(&reply.fds[0]) : error_set(err, "no socket can be made in the session");
}
