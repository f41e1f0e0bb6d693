#include "lookup.h"

/* Debian 12's c-ares has nothing newer than the calls that later ones deprecate. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "connection.h"
#include "weir/sys.h"

enum {
    TIMEOUT_MS = 2000,
    TRIES = 3,
    CACHE_MIN_SECONDS = 1, /* so that a burst of connections shares one lookup */
    CACHE_MAX_SECONDS = 60,
    CLASS_INTERNET = 1,
};

struct watch {
    struct event *event;
    struct watch *next;
};

struct lookups {
    struct gateway *gateway;
    ares_channel channel;
    struct stat configuration;
    size_t pending;
    struct watch *watches;
    struct event *timer;
};

struct errand {
    struct lookups *lookups;
    struct site *site;
    void (*done)(void *owner, struct bytes answer);
    void *owner;
};

static void set_timer(struct lookups *lookups)
{
    struct timeval left;
    if (lookups->pending > 0 && ares_timeout(lookups->channel, NULL, &left))
        evtimer_add(lookups->timer, &left);
    else
        evtimer_del(lookups->timer);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    struct lookups *lookups = context;
    ares_process_fd(lookups->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(lookups);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct lookups *lookups = context;
    for (struct watch **link = &lookups->watches; *link; link = &(*link)->next) {
        struct watch *watch = *link;
        if (event_get_fd(watch->event) == fd) {
            *link = watch->next;
            event_free(watch->event);
            free(watch);
            break;
        }
    }
    if (!readable && !writable)
        return;

    short what = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){event_new(lookups->gateway->loop, fd, what, on_event, lookups), lookups->watches};
    event_add(watch->event, NULL);
    lookups->watches = watch;
}

void lookups_free(struct gateway *gateway)
{
    struct lookups *lookups = TAKE(gateway->lookups);
    if (!lookups)
        return;
    if (lookups->channel)
        ares_destroy(lookups->channel);
    event_free(lookups->timer);
    free(lookups);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Starts afresh when the name servers have changed, as they do when a VPN comes up. NULL on failure. */
static struct lookups *current_lookups(struct gateway *gateway)
{
    struct stat configuration = {0};
    stat("/etc/resolv.conf", &configuration);
    if (gateway->lookups && same_file(&gateway->lookups->configuration, &configuration))
        return gateway->lookups;
    lookups_free(gateway);

    struct lookups *lookups = gateway->lookups = NEW(struct lookups);
    lookups->gateway = gateway;
    lookups->configuration = configuration;
    lookups->timer = evtimer_new(gateway->loop, on_event, lookups);
    struct ares_options options = {.timeout = TIMEOUT_MS,
                                   .tries = TRIES,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = lookups};
    int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
    given |= ARES_OPT_QUERY_CACHE; /* at zero: its own cache would keep answers for up to an hour */
#endif
    if (ares_init_options(&lookups->channel, &options, given) != ARES_SUCCESS)
        lookups_free(gateway);
    return gateway->lookups;
}

/* Each family gets half of the room at most, so that neither can crowd out the other. */
static void store_addresses(struct resolution *resolution, const struct ares_addrinfo *found)
{
    struct addresses *addresses = &resolution->addresses;
    size_t of_family[2] = {0};
    int seconds = CACHE_MAX_SECONDS;
    for (const struct ares_addrinfo_cname *alias = found->cnames; alias; alias = alias->next)
        seconds = alias->ttl < seconds ? alias->ttl : seconds;
    for (const struct ares_addrinfo_node *node = found->nodes; node; node = node->ai_next) {
        if (of_family[node->ai_family == AF_INET]++ < GATEWAY_MAX_ADDRESSES / 2 &&
            address_from_socket(node->ai_addr, &addresses->items[addresses->count]))
            addresses->count++;
        seconds = node->ai_ttl < seconds ? node->ai_ttl : seconds;
    }
    seconds = seconds < CACHE_MIN_SECONDS ? CACHE_MIN_SECONDS : seconds;
    resolution->fresh_until = clock_steady_ms() + (int64_t)seconds * 1000;
}

static void on_addresses(void *context, int status, UNUSED int timeouts, struct ares_addrinfo *found)
{
    AUTO_FREE struct errand *errand = context;
    struct resolution *resolution = errand->site->resolution;
    *resolution =
        (struct resolution){.failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status)};
    if (found) {
        store_addresses(resolution, found);
        ares_freeaddrinfo(found);
    }
    if (resolution->addresses.count == 0)
        resolution->failed_at = clock_steady_ms();
    errand->lookups->pending--;
    connections_wake(errand->lookups->gateway, errand->site);
}

bool lookup_is_fresh(const struct site *site)
{
    const struct resolution *resolution = site->resolution;
    return resolution && resolution->addresses.count > 0 && clock_steady_ms() < resolution->fresh_until;
}

void lookup_addresses(struct gateway *gateway, struct site *site)
{
    struct resolution *resolution = site->resolution;
    if (resolution->pending || lookup_is_fresh(site))
        return;
    if (host_is_address(&site->host, &resolution->addresses.items[0])) {
        resolution->addresses.count = 1;
        return;
    }
    struct lookups *lookups = current_lookups(gateway);
    if (!lookups) {
        *resolution = (struct resolution){.failure = "/etc/resolv.conf cannot be used"};
        return;
    }

    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){.lookups = lookups, .site = site};
    resolution->pending = true;
    lookups->pending++;
    const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(lookups->channel, site->host.text, NULL, &hints, on_addresses, errand);
    set_timer(lookups);
}

static void on_records(void *context, UNUSED int status, UNUSED int timeouts, unsigned char *answer,
                       int length)
{
    AUTO_FREE struct errand *errand = context;
    errand->lookups->pending--;
    errand->done(errand->owner, (struct bytes){answer, answer ? (size_t)length : 0});
}

void lookup_records(struct gateway *gateway, const struct host *name, uint16_t type,
                    void (*done)(void *owner, struct bytes answer), void *owner)
{
    struct lookups *lookups = current_lookups(gateway);
    if (!lookups) {
        done(owner, (struct bytes){0});
        return;
    }
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){.lookups = lookups, .done = done, .owner = owner};
    lookups->pending++;
    ares_query(lookups->channel, name->text, CLASS_INTERNET, type, on_records, errand);
    set_timer(lookups);
}
