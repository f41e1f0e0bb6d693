#include "sites.h"

#include <arpa/inet.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* 198.18.0.0/15, less the first addresses, which are the namespace's own. */
static const uint32_t synthetic_network = 0xc6120000, synthetic_mask = 0xfffe0000,
                      first_synthetic = 0xc6120010;

struct sites {
    void *by_name; /* a tree, which chosen names cannot slow down as they could a hash table */
    struct site **by_number;
    size_t count;
    size_t oldest;
};

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(((const struct host *)a)->text, ((const struct host *)b)->text);
}

struct sites *sites_new(void)
{
    return NEW(struct sites);
}

static void free_site(void *site)
{
    strings_release(&((struct site *)site)->cookies);
    free(((struct site *)site)->resolution);
    free(site);
}

void sites_free(struct sites *sites)
{
    tdestroy(sites->by_name, free_site);
    free(sites->by_number);
    free(sites);
}

struct site *sites_find(const struct sites *sites, const struct host *host)
{
    struct site **found = tfind(host, &sites->by_name, compare_hosts);
    return found ? *found : NULL;
}

static struct site *reuse_oldest(struct sites *sites)
{
    for (size_t tried = 0; tried < sites->count; tried++) {
        struct site *site = sites->by_number[sites->oldest];
        sites->oldest = (sites->oldest + 1) % sites->count;
        if (!site->kept) {
            tdelete(site, &sites->by_name, compare_hosts);
            return site;
        }
    }
    return NULL;
}

struct site *sites_add(struct sites *sites, const struct host *host)
{
    struct site *site = sites_find(sites, host);
    if (site)
        return site;

    if (sites->count < SITES_MAX) {
        site = NEW(struct site);
        site->number = (uint32_t)sites->count;
        *ARRAY_PUSH(sites->by_number, sites->count) = site;
    } else {
        site = reuse_oldest(sites);
    }
    if (!site)
        return NULL;
    site->host = *host;
    if (!tsearch(site, &sites->by_name, compare_hosts))
        abort();
    return site;
}

static uint32_t last_word(const struct address *address)
{
    uint32_t word;
    memcpy(&word, address->bytes + sizeof address->bytes - sizeof word, sizeof word);
    return ntohl(word);
}

struct site *sites_at(const struct sites *sites, const struct address *synthetic)
{
    uint32_t number = last_word(synthetic) - first_synthetic;
    return address_is_v4(synthetic) && number < sites->count ? sites->by_number[number] : NULL;
}

void site_keep(struct site *site)
{
    if (!site->kept)
        site->resolution = NEW(struct resolution);
    site->kept = true;
}

struct address site_address(const struct site *site)
{
    struct sockaddr_in socket = {.sin_family = AF_INET,
                                 .sin_addr.s_addr = htonl(first_synthetic + site->number)};
    struct address address;
    address_from_socket((const struct sockaddr *)&socket, &address);
    return address;
}

bool address_is_synthetic(const struct address *address)
{
    return address_is_v4(address) && (last_word(address) & synthetic_mask) == synthetic_network;
}
