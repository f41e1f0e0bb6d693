/* dockerd's network. Its default route leads to `lo`, and whatever would take that route goes to the relay.
 */
#include <arpa/inet.h>
#include <nftables/libnftables.h>
#include <sched.h>

#include "../process/namespaces.h"
#include "engine.h"

enum { DNS_PORT = 53 };

#define LEAVES "fib daddr type unicast "
#define STEER(leaves)                                                                                     \
    leaves "meta l4proto 6 dnat to " ENGINE_ADDRESS ":%d\n" leaves "udp dport 53 dnat to " ENGINE_ADDRESS \
           ":%d\n"

static int steer(struct error *err)
{
    AUTO_FREE char *rules = str_format(
        "table ip weir {\n"
        "chain containers { type nat hook prerouting priority -110\n" STEER(
            LEAVES "fib daddr oifname \"lo\" ") "}\n"
                                                "chain own { type nat hook output priority -110\n" STEER(
                                                    LEAVES
                                                    "oifname \"lo\" ") "}\n"
                                                                       "chain refuse { type filter hook "
                                                                       "prerouting priority 0\n" LEAVES
                                                                       "fib daddr oifname \"lo\" reject\n}\n"
                                                                       "}\n",
        SANDBOX_RELAY_PORT, SANDBOX_RELAY_PORT, SANDBOX_RELAY_PORT, SANDBOX_RELAY_PORT);
    struct nft_ctx *nft = nft_ctx_new(NFT_CTX_DEFAULT);
    bool loaded = nft && nft_run_cmd_from_buffer(nft, rules) == 0;
    if (nft)
        nft_ctx_free(nft);
    return loaded ? 0
                  : error_set(err, "the kernel refused the engine's firewall; as root on the host, run: "
                                   "modprobe -a nft_nat nft_chain_nat nft_fib_ipv4");
}

struct sockaddr_in address_at(const char *text, uint16_t port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    inet_pton(AF_INET, text, &address.sin_addr);
    return address;
}

int network_make(struct entrance entrances[2], struct error *err)
{
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM};
    if (unshare(CLONE_NEWNET) < 0)
        return error_errno(err, "making the engine's network");
    if (netns_route_to_loopback(ENGINE_ADDRESS, err) < 0 || steer(err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        entrances[i] = (struct entrance){socket(AF_INET, types[i] | SOCK_CLOEXEC, 0), types[i],
                                         address_at(SANDBOX_ADDRESS_4, DNS_PORT), .outward = true};
        if (entrance_listen(&entrances[i], address_at(ENGINE_ADDRESS, SANDBOX_RELAY_PORT)) < 0)
            return error_errno(err, "opening the engine's relay");
    }
    return 0;
}
