/* The hosts that the session has named. Each has a synthetic address, by which a connection finds it. */
#ifndef WEIR_GATEWAY_RELAY_SITES_H
#define WEIR_GATEWAY_RELAY_SITES_H

#include "weir/policy.h"
#include "weir/proto/gateway.h"

/* Past this many, a new host takes the place of the oldest one that was never allowed. */
enum { SITES_MAX = 131000 };

/* What the real DNS last said. */
struct resolution {
    bool pending;
    int64_t fresh_until;
    int64_t failed_at;
    const char *failure; /* when there are no addresses */
    struct addresses addresses;
};

struct site {
    struct host host; /* first, so that a host is a key */
    uint32_t number;
    bool kept;
    bool stopped; /* until the supervisor has seen how much was sent */
    uint64_t sent;
    struct strings cookies;        /* NAME=VALUE: those that it has set, where weir has opened it */
    struct resolution *resolution; /* of a kept site */
};

struct sites;

struct sites *sites_new(void);
void sites_free(struct sites *sites);

/* The pointers are good until the next sites_add(), or for ever after site_keep(). */
struct site *sites_find(const struct sites *sites, const struct host *host);
struct site *sites_add(struct sites *sites, const struct host *host); /* or finds it; NULL when full */
struct site *sites_at(const struct sites *sites, const struct address *synthetic);
void site_keep(struct site *site);

struct address site_address(const struct site *site);
bool address_is_synthetic(const struct address *address);

#endif
