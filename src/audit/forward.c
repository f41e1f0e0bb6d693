#include "forward.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "weir/sys.h"

int forwarder_open(struct forwarder *forwarder, const struct audit_options *options, struct error *err)
{
    *forwarder = (struct forwarder){.fd = -1};
    if (!options->syslog)
        return 0;

    forwarder->socket_path = str_copy(options->syslog_socket ? options->syslog_socket : "/dev/log");
    forwarder->session = text_escape(options->name ? options->name : "-");
    if (strlen(forwarder->socket_path) >= sizeof((struct sockaddr_un){0}).sun_path)
        return error_set(err, "the path of the syslog socket is too long: %s", forwarder->socket_path);
    forwarder->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return forwarder->fd < 0 ? error_errno(err, "making a socket for syslog") : 0;
}

void forwarder_send(struct forwarder *forwarder, struct bytes line)
{
    if (forwarder->fd < 0)
        return;

    int length = line.length > FORWARD_MAX_LINE_BYTES ? FORWARD_MAX_LINE_BYTES : (int)line.length;
    AUTO_FREE char *message = str_format("<%d>weir[%d]: %s %.*s", LOG_USER | LOG_INFO, (int)getpid(),
                                         forwarder->session, length, (const char *)line.data);

    /* The syslog socket is named at each send, so that a daemon that has restarted is found again. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, forwarder->socket_path, strlen(forwarder->socket_path));
    if (sendto(forwarder->fd, message, strlen(message), MSG_NOSIGNAL, (const struct sockaddr *)&address,
               sizeof address) < 0)
        forwarder->lost++;
}

void forwarder_release(struct forwarder *forwarder)
{
    fd_close(&forwarder->fd);
    free(TAKE(forwarder->socket_path));
    free(TAKE(forwarder->session));
}
