/* A network with no way out, in which every address is local. */
#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include "../process/namespaces.h"
#include "weir/sandbox.h"
#include "weir/sys.h"

enum { LOOPBACK_INDEX = 1, BACKLOG = 4096, DNS_PORT = 53 };

static const struct family {
    unsigned char number;
    const char *address;
    unsigned char address_bytes;
    int level, transparent, packet_info;
} ipv4 = {AF_INET, SANDBOX_ADDRESS_4, 4, SOL_IP, IP_TRANSPARENT, IP_PKTINFO},
  ipv6 = {AF_INET6, SANDBOX_ADDRESS_6, 16, SOL_IPV6, IPV6_TRANSPARENT, IPV6_RECVPKTINFO};

union request {
    struct nlmsghdr header;
    char space[1024];
};

static void *begin(union request *request, uint16_t type, size_t header_size)
{
    *request = (union request){.space = {0}};
    mnl_nlmsg_put_header(request)->nlmsg_type = type;
    request->header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | (type == RTM_NEWLINK ? 0 : NLM_F_CREATE);
    return mnl_nlmsg_put_extra_header(&request->header, header_size);
}

static int commit(const struct mnl_socket *netlink, union request *request)
{
    if (mnl_socket_sendto(netlink, request, request->header.nlmsg_len) < 0)
        return -1;
    ssize_t length = mnl_socket_recvfrom(netlink, request, sizeof *request);
    return length < 0 ? -1 : mnl_cb_run(request, (size_t)length, 0, 0, NULL, NULL);
}

static int raise_loopback(const struct mnl_socket *netlink)
{
    union request request;
    struct ifinfomsg *link = begin(&request, RTM_NEWLINK, sizeof *link);
    *link = (struct ifinfomsg){.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    return commit(netlink, &request);
}

static int add_address_and_route(const struct mnl_socket *netlink, const struct family *family,
                                 unsigned char route_type)
{
    struct in6_addr own;
    inet_pton(family->number, family->address, &own);

    union request request;
    struct ifaddrmsg *address = begin(&request, RTM_NEWADDR, sizeof *address);
    *address = (struct ifaddrmsg){.ifa_family = family->number,
                                  .ifa_prefixlen = (unsigned char)(family->address_bytes * 8),
                                  .ifa_flags = IFA_F_NODAD,
                                  .ifa_index = LOOPBACK_INDEX};
    mnl_attr_put(&request.header, IFA_LOCAL, family->address_bytes, &own);
    if (commit(netlink, &request) < 0)
        return -1;

    struct rtmsg *route = begin(&request, RTM_NEWROUTE, sizeof *route);
    *route = (struct rtmsg){.rtm_family = family->number,
                            .rtm_table = RT_TABLE_MAIN,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = route_type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK,
                            .rtm_type = route_type};
    mnl_attr_put_u32(&request.header, RTA_OIF, LOOPBACK_INDEX);
    mnl_attr_put(&request.header, RTA_PREFSRC, family->address_bytes, &own);
    return commit(netlink, &request);
}

static int switch_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

static int add_listener(const struct family *family, int type, uint16_t port, struct message *sockets)
{
    AUTO_FD int fd = socket(family->number, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Both families keep their port in the same place, and zeros mean every address. */
    struct sockaddr_in6 anywhere = {.sin6_family = family->number, .sin6_port = htons(port)};
    if (fd < 0 || switch_on(fd, family->level, family->transparent) < 0 ||
        /* Otherwise a connection that has ended would keep a server inside from its port for a minute. */
        (type == SOCK_STREAM && switch_on(fd, SOL_SOCKET, SO_REUSEADDR) < 0) ||
        (family == &ipv6 && switch_on(fd, SOL_IPV6, IPV6_V6ONLY) < 0) ||
        bind(fd, (struct sockaddr *)&anywhere, sizeof anywhere) < 0 ||
        (type == SOCK_STREAM ? listen(fd, BACKLOG) : switch_on(fd, family->level, family->packet_info)) < 0)
        return -1;
    sockets->fds[sockets->fd_count++] = fd_take(&fd);
    return 0;
}

static int add_family(const struct mnl_socket *netlink, const struct family *family, struct message *sockets)
{
    if (add_address_and_route(netlink, family, RTN_LOCAL) < 0 ||
        add_listener(family, SOCK_STREAM, SANDBOX_RELAY_PORT, sockets) < 0)
        return -1;
    return add_listener(family, SOCK_DGRAM, DNS_PORT, sockets);
}

static int configure(const struct mnl_socket *netlink, struct message *sockets, struct error *err)
{
    /* A new namespace may inherit "disabled" from the host. The setting is absent without IPv6. */
    bool has_ipv6 =
        kernel_setting_write("/proc/sys/net/ipv6/conf/lo/disable_ipv6", "0") == 0 || errno == EROFS;
    /* This setting is only a convenience, so it is no error when a read-only /proc/sys refuses it. */
    kernel_setting_write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    /* Nothing on `lo` is ever congested, and a host's BBR would pace it: a fifth of a download's speed. */
    kernel_setting_write("/proc/sys/net/ipv4/tcp_congestion_control", "reno");

    if (raise_loopback(netlink) < 0 || add_family(netlink, &ipv4, sockets) < 0)
        return error_errno(err, "setting up the session's network");
    if (has_ipv6 && add_family(netlink, &ipv6, sockets) < 0)
        return error_errno(err, "setting up the session's IPv6 network");
    return 0;
}

int netns_prepare(struct message *sockets, struct error *err)
{
    int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (diag < 0)
        return error_errno(err, "opening sock_diag, for which the kernel needs CONFIG_INET_DIAG");
    sockets->fds[sockets->fd_count++] = diag;

    struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    if (!netlink)
        return error_errno(err, "opening a routing socket");
    int result = configure(netlink, sockets, err);
    mnl_socket_close(netlink);
    return result;
}

int netns_route_to_loopback(const char *address, struct error *err)
{
    struct family family = ipv4;
    family.address = address;
    struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    if (!netlink)
        return error_errno(err, "opening a routing socket");
    int result = raise_loopback(netlink) < 0 || add_address_and_route(netlink, &family, RTN_UNICAST) < 0
                     ? error_errno(err, "setting up the network")
                     : 0;
    mnl_socket_close(netlink);
    return result;
}
