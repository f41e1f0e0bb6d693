#include "weir/sandbox/diag.h"

#include <libmnl/libmnl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "weir/sandbox.h"

enum { REPLY_BYTES = 32 << 10, LEFT_TOS = 0xfc }; /* a type of service that is kept for local use */

/* The kernel answers while it is being asked, so no read here waits. */
static void ask_kernel(int fd, uint16_t flags, const struct inet_diag_req_v2 *body, mnl_cb_t found,
                       void *context)
{
    _Alignas(struct nlmsghdr) char buffer[REPLY_BYTES];
    struct nlmsghdr *header = mnl_nlmsg_put_header(buffer);
    header->nlmsg_type = SOCK_DIAG_BY_FAMILY;
    header->nlmsg_flags = NLM_F_REQUEST | flags;
    memcpy(mnl_nlmsg_put_extra_header(header, sizeof *body), body, sizeof *body);
    if (send(fd, header, header->nlmsg_len, 0) < 0)
        return;

    ssize_t length;
    do
        length = recv(fd, buffer, sizeof buffer, MSG_DONTWAIT);
    while (length > 0 && mnl_cb_run(buffer, (size_t)length, 0, 0, found, context) == MNL_CB_OK && flags);
}

static void describe_end(const struct sockaddr_storage *end, __be16 *port, __be32 address[4])
{
    if (end->ss_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)end;
        *port = v4->sin_port;
        address[0] = v4->sin_addr.s_addr;
    } else {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)end;
        *port = v6->sin6_port;
        memcpy(address, &v6->sin6_addr, sizeof v6->sin6_addr);
    }
}

static int keep_socket(const struct nlmsghdr *header, void *context)
{
    struct inet_diag_msg *found = context;
    const struct nlattr *attribute;
    memcpy(found, mnl_nlmsg_get_payload(header), sizeof *found);
    mnl_attr_for_each(attribute, header, sizeof *found) if (mnl_attr_get_type(attribute) == INET_DIAG_TOS &&
                                                            mnl_attr_get_u8(attribute) == LEFT_TOS)
        found->idiag_inode = 0;
    return MNL_CB_OK;
}

void diag_mark_left(int socket)
{
    setsockopt(socket, SOL_IP, IP_TOS, &(int){LEFT_TOS}, sizeof(int));
}

uint32_t diag_client_inode(struct diag *diag, const struct sockaddr_storage *client,
                           const struct sockaddr_storage *destination)
{
    struct inet_diag_req_v2 request = {.sdiag_family = (uint8_t)client->ss_family,
                                       .sdiag_protocol = IPPROTO_TCP,
                                       .idiag_ext = 1 << (INET_DIAG_TOS - 1),
                                       .idiag_states = ~0U,
                                       .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    describe_end(client, &request.id.idiag_sport, request.id.idiag_src);
    describe_end(destination, &request.id.idiag_dport, request.id.idiag_dst);

    struct inet_diag_msg found = {0};
    ask_kernel(diag->fd, 0, &request, keep_socket, &found);
    diag->works |= found.idiag_state != 0;
    return found.idiag_state == TCP_LISTEN ? 0 : found.idiag_inode;
}

bool diag_client_has_left(struct diag *diag, const struct sockaddr_storage *client,
                          const struct sockaddr_storage *destination)
{
    return diag_client_inode(diag, client, destination) == 0 && diag->works;
}

static int keep_port(const struct nlmsghdr *header, void *context)
{
    struct listening_ports *ports = context;
    const struct inet_diag_msg *listener = mnl_nlmsg_get_payload(header);
    uint16_t port = ntohs(listener->id.idiag_sport);
    for (size_t i = 0; i < ports->count; i++)
        if (ports->ports[i] == port)
            return MNL_CB_OK;
    if (port != SANDBOX_RELAY_PORT && ports->count < ARRAY_LENGTH(ports->ports))
        ports->ports[ports->count++] = port;
    return MNL_CB_OK;
}

void diag_listening_ports(const struct diag *diag, struct listening_ports *ports)
{
    struct inet_diag_req_v2 request = {
        .sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1U << TCP_LISTEN};
    ask_kernel(diag->fd, NLM_F_DUMP, &request, keep_port, ports);
    request.sdiag_family = AF_INET6;
    ask_kernel(diag->fd, NLM_F_DUMP, &request, keep_port, ports);
}
