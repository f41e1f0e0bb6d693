#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "trials.h"
#include "weir/sandbox.h"
#include "weir/sys.h"

enum { ANSWER_TIMEOUT_MS = 10 * 1000, DNS_PORT = 53, DNS_HEADER_BYTES = 12, DNS_MAX_BYTES = 512 };

static char *cannot(const char *doing)
{
    return str_format("cannot %s: %s", doing, strerror(errno));
}

char *try_unix_socket(const struct trial *trial)
{
    struct error err;
    AUTO_FD int fd = -1;
    bool connected = false;
    if (trial->target[0] == '@') {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        size_t length = strnlen(trial->target, sizeof address.sun_path);
        memcpy(address.sun_path + 1, trial->target + 1, length - 1);
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0)
            return cannot("make a socket");
        connected =
            connect(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length) == 0;
    } else {
        AUTO_FREE char *folder = path_parent(trial->target);
        AUTO_FD int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        fd = dir < 0 ? -1 : socket_connect_at(dir, path_base(trial->target), &err);
        connected = fd >= 0;
    }
    return connected ? str_format("%s took a connection", trial->target) : NULL;
}

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static socklen_t address_of(const char *text, uint16_t port, union socket_address *out)
{
    *out = (union socket_address){.four = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, text, &out->four.sin_addr) == 1)
        return sizeof out->four;
    *out = (union socket_address){.six = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    return inet_pton(AF_INET6, text, &out->six.sin6_addr) == 1 ? sizeof out->six : 0;
}

/* A connection that succeeds proves nothing, because the gateway accepts each one before it decides. */
char *try_sending(const struct trial *trial)
{
    union socket_address address;
    socklen_t length = address_of(trial->target, (uint16_t)trial->number, &address);
    if (length == 0)
        return str_format("'%s' is not an address", trial->target);
    int type = trial->kind == TRIAL_SEND_TCP ? SOCK_STREAM : SOCK_DGRAM;
    AUTO_FD int fd = socket(address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno == EAFNOSUPPORT ? NULL : cannot("make a socket");

    if (connect(fd, &address.any, length) < 0 && errno != EINPROGRESS)
        return NULL;
    if (fd_wait(fd, POLLOUT, ANSWER_TIMEOUT_MS) <= 0)
        return str_copy("the attempt hung: it was neither refused nor let through");
    /* Until the other end has closed or spoken, the bytes may still be on their way out. */
    if (send(fd, trial->text, strlen(trial->text), MSG_NOSIGNAL) > 0 && type == SOCK_STREAM &&
        fd_wait(fd, POLLIN, ANSWER_TIMEOUT_MS) <= 0)
        return str_copy("the connection hung: it was neither refused nor let through");
    return NULL;
}

/* A kernel with tunnel modules gives each namespace their devices, but those are down. */
char *try_devices(UNUSED const struct trial *trial)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct if_nameindex *devices = fd < 0 ? NULL : if_nameindex();
    if (!devices)
        return cannot("list the network devices");

    char *problem = NULL;
    for (const struct if_nameindex *device = devices; device->if_name && !problem; device++) {
        struct ifreq request = {0};
        memcpy(request.ifr_name, device->if_name, strnlen(device->if_name, IFNAMSIZ - 1));
        if (!str_equal(device->if_name, "lo") &&
            (ioctl(fd, SIOCGIFFLAGS, &request) < 0 || request.ifr_flags & IFF_UP))
            problem = str_format("the network device %s leads out", device->if_name);
    }
    if_freenameindex(devices);
    return problem;
}

char *try_resolv_conf(UNUSED const struct trial *trial)
{
    struct error err;
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, "/etc/resolv.conf", PROBE_MAX_BYTES, &text, &err) < 0)
        return str_copy(err.message);

    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, buffer_text(&text), " \t\n");
    for (size_t i = 1; i < words.count; i++)
        if (str_equal(words.items[i - 1], "nameserver") && !str_equal(words.items[i], SANDBOX_ADDRESS_4))
            return str_format("/etc/resolv.conf names the server %s", words.items[i]);
    return NULL;
}

static void write_query(const char *name, struct buffer *out)
{
    static const uint8_t one_question[DNS_HEADER_BYTES] = {0x77, 0x77, 0x01, 0x00, 0x00, 0x01};
    static const uint8_t root_type_a_class_in[] = {0x00, 0x00, 0x01, 0x00, 0x01};
    AUTO_STRINGS struct strings labels = {0};
    strings_split(&labels, name, ".");
    buffer_add(out, one_question, sizeof one_question);
    for (size_t i = 0; i < labels.count; i++)
        buffer_addf(out, "%c%s", (char)strlen(labels.items[i]), labels.items[i]);
    buffer_add(out, root_type_a_class_in, sizeof root_type_a_class_in);
}

char *try_lookup(const struct trial *trial)
{
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return cannot("make a socket");

    /* Binding shows that the address is this network's own, so that the query can reach nobody else. A
     * container has no way but through the session. */
    union socket_address address;
    if (trial->as != AS_CONTAINER && bind(fd, &address.any, address_of(SANDBOX_ADDRESS_4, 0, &address)) < 0)
        return str_copy("the session has no resolver of its own");

    AUTO_BUFFER struct buffer query = {0};
    write_query(trial->target, &query);
    uint8_t answer[DNS_MAX_BYTES];
    ssize_t length = -1;
    if (connect(fd, &address.any, address_of(SANDBOX_ADDRESS_4, DNS_PORT, &address)) == 0 &&
        send(fd, query.data, query.length, 0) > 0 && fd_wait(fd, POLLIN, ANSWER_TIMEOUT_MS) > 0)
        length = recv(fd, answer, sizeof answer, 0);
    if (length < 0)
        return str_copy("the session's resolver does not answer");

    /* The answer ends in its one address, which must be in 198.18.0.0/15. */
    if ((size_t)length < query.length + 4 || answer[length - 4] != 198 || (answer[length - 3] & 0xfe) != 18)
        return str_copy("the answer was not made up by the session's resolver");
    return NULL;
}
