/* A published port listens in both networks: in the session's for its commands, and in dockerd's for dockerd
 * itself, which may push to a registry there. dockerd passes
 *
 *     -proto tcp -host-ip 0.0.0.0 -host-port 8080 -container-ip 172.17.0.2 -container-port 80
 *
 * and reads "0\n", or "1\n" and a reason, from descriptor 3. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "engine.h"

enum { STATUS_FD = 3 };

static const char *option(char *const *argv, const char *name)
{
    for (; argv[0] && argv[1]; argv++)
        if (str_equal(argv[0], name))
            return argv[1];
    return "";
}

static struct sockaddr_in address_in(char *const *argv, const char *address, const char *port)
{
    int64_t number = 0;
    number_parse(option(argv, port), 1, UINT16_MAX, &number);
    return address_at(option(argv, address), (uint16_t)number);
}

static int open_entrances(char *const *argv, struct entrance entrances[2], struct error *err)
{
    int type = str_equal(option(argv, "-proto"), "udp") ? SOCK_DGRAM : SOCK_STREAM;
    const struct sockaddr_in published = address_in(argv, "-host-ip", "-host-port");
    entrances[0] =
        (struct entrance){session_socket(type), type, address_in(argv, "-container-ip", "-container-port")};
    entrances[1] = (struct entrance){socket(AF_INET, type | SOCK_CLOEXEC, 0), type, entrances[0].onward};
    if (entrance_listen(&entrances[0], published) < 0)
        return error_errno(err, "listening on port %s of the session", option(argv, "-host-port"));
    /* Newer releases of dockerd hold this one themselves. */
    if (entrance_listen(&entrances[1], published) < 0)
        fd_close(&entrances[1].socket);
    return 0;
}

static void end_quietly(UNUSED int signal)
{
    _exit(0);
}

int port_proxy_main(char *const *argv)
{
    struct entrance entrances[2];
    struct error err;
    /* Beside each port of IPv4, dockerd asks for one of IPv6, which containers here do not have. */
    bool idle = strchr(option(argv, "-host-ip"), ':');
    bool opened = idle || open_entrances(argv, entrances, &err) == 0;
    AUTO_FREE char *status = opened ? str_copy("0\n") : str_format("1\n%s", err.message);
    if (fd_write_all(STATUS_FD, bytes_of(status)) < 0 || close(STATUS_FD) < 0 || !opened)
        return 1;
    /* dockerd takes any other end for a failure, and then keeps the port. */
    signal(SIGINT, end_quietly);
    relay_serve(entrances, idle ? 0 : ARRAY_LENGTH(entrances), 0);
    return 1;
}
