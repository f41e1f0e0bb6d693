/* The rules only steer and refuse. What keeps packets in is that the namespace has no device but `lo`. */
#include <nftables/libnftables.h>
#include <string.h>

#include "../process/namespaces.h"
#include "weir/sandbox.h"

#define OWN_ADDRESSES_PASS                    \
    "ip daddr 127.0.0.0/8 accept\n"           \
    "ip daddr " SANDBOX_ADDRESS_4 " accept\n" \
    "ip6 daddr ::1 accept\n"                  \
    "ip6 daddr " SANDBOX_ADDRESS_6 " accept\n"

/* UDP port 53 needs no steering: every address is local, and the resolver listens on them all. */
#define RULES                                                                                        \
    "table inet weir {\n"                                                                            \
    "chain steer { type filter hook prerouting priority -150\n"                                      \
    "tcp dport 53 tproxy to :%d accept\n" OWN_ADDRESSES_PASS "meta l4proto 6 tproxy to :%d accept\n" \
    "meta l4proto 6 reject with tcp reset\n"                                                         \
    "}\n"                                                                                            \
    "chain refuse { type filter hook output priority 0\n"                                            \
    "meta l4proto 6 accept\n"                                                                        \
    "udp dport 53 accept\n" OWN_ADDRESSES_PASS "reject\n"                                            \
    "}\n"                                                                                            \
    "}\n"

struct nft_ctx *firewall_install(struct error *err)
{
    struct nft_ctx *nft = nft_ctx_new(NFT_CTX_DEFAULT);
    if (!nft) {
        error_format_set(err, "cannot start libnftables");
        return NULL;
    }
    nft_ctx_buffer_error(nft);
    AUTO_FREE char *rules = str_format(RULES, SANDBOX_RELAY_PORT, SANDBOX_RELAY_PORT);
    if (nft_run_cmd_from_buffer(nft, rules) == 0)
        return nft;
    const char *reason = nft_ctx_get_error_buffer(nft);
    error_format_set(err,
                     "the kernel refused the session's firewall (%.*s); as root, run: "
                     "modprobe -a nf_tables nft_tproxy nft_reject_inet",
                     (int)strcspn(reason, "\n"), reason);
    nft_ctx_free(nft);
    return NULL;
}
