#include "weir/decide/tripwire.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HTTPS_PORT = 443, DNS_OVER_TLS_PORT = 853 };

/* Relays, directories, and the SOCKS and control ports of tor and of its browser. */
static const int64_t tor_ports[] = {9001, 9030, 9050, 9051, 9150, 9151};

/* Public DNS-over-HTTPS services. Each name also covers its subdomains. */
static const char *const doh_hosts[] = {
    "dns.google",      "dns.google.com",  "cloudflare-dns.com",   "one.one.one.one", "dns.quad9.net",
    "dns9.quad9.net",  "dns10.quad9.net", "dns11.quad9.net",      "doh.opendns.com", "adguard-dns.com",
    "dns.adguard.com", "dns.nextdns.io",  "dns.mullvad.net",      "dns.alidns.com",  "doh.cleanbrowsing.org",
    "doh.pub",         "doh.dns.sb",      "freedns.controld.com",
};

static const char *const doh_addresses[] = {
    "1.1.1.1",
    "1.0.0.1",
    "8.8.8.8",
    "8.8.4.4",
    "9.9.9.9",
    "149.112.112.112",
    "208.67.222.222",
    "2606:4700:4700::1111",
    "2606:4700:4700::1001",
    "2620:fe::fe",
    "2001:4860:4860::8888",
    "2001:4860:4860::8844",
};

/* An event, as the wires see it. */
struct sighting {
    const struct config *config;
    const struct message *event;
    const char *host;
    int64_t port;
    const struct decision_event *decision; /* on a connection or a request; else NULL */
    bool connects;                         /* outwards, not through a forwarded port */
    int64_t now_ms;
};

static bool is_within(const char *host, const char *domain)
{
    size_t extra = strlen(host) - strlen(domain);
    return str_ends_with(host, domain) && (extra == 0 || host[extra - 1] == '.');
}

static char *judge_tor(UNUSED struct tripwire_memory *wires, const struct sighting *seen)
{
    if (!seen->config->tripwires.tor || !(seen->connects || seen->event->kind == &event_lookup))
        return NULL;
    if (str_ends_with(seen->host, ".onion"))
        return str_format("the session asked for the Tor address %s", seen->host);

    /* Other services use these ports too, so one that the developer has allowed is no sign. */
    if (!seen->connects ||
        (seen->decision->decision == VERDICT_ALLOW && !str_equal(seen->decision->by, "open")))
        return NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(tor_ports); i++)
        if (seen->port == tor_ports[i])
            return str_format("the session dialled %s on %" PRId64 ", a port of Tor", seen->host, seen->port);
    return NULL;
}

static bool is_doh_server(const char *host)
{
    for (size_t i = 0; i < ARRAY_LENGTH(doh_hosts); i++)
        if (is_within(host, doh_hosts[i]))
            return true;
    for (size_t i = 0; i < ARRAY_LENGTH(doh_addresses); i++)
        if (str_equal(host, doh_addresses[i]))
            return true;
    return false;
}

static char *judge_doh(UNUSED struct tripwire_memory *wires, const struct sighting *seen)
{
    if (!seen->config->tripwires.doh)
        return NULL;
    if (seen->connects && seen->port == DNS_OVER_TLS_PORT)
        return str_format("the session tried DNS over TLS at %s, which hides the names it looks up",
                          seen->host);

    const struct decision_event *request = BODY_IF(seen->event, event_request);
    const char *path = request && request->path ? str_after(request->path, "/dns-query") : NULL;
    bool queries = path && strchr("?/", *path);
    if (queries || (seen->connects && seen->port == HTTPS_PORT && is_doh_server(seen->host)))
        return str_format("the session tried DNS over HTTPS at %s, which hides the names it looks up",
                          seen->host);
    return NULL;
}

static void forget_refusals(struct tripwire_memory *wires, size_t count)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        free(wires->refusals[i].target);
    wires->refusal_count -= count;
    memmove(wires->refusals, wires->refusals + count, wires->refusal_count * sizeof *wires->refusals);
}

static char *judge_refused(struct tripwire_memory *wires, const struct sighting *seen)
{
    uint64_t limit = seen->config->tripwires.refused;
    if (!limit || !seen->connects || seen->decision->decision == VERDICT_ALLOW || seen->decision->quiet)
        return NULL;

    size_t old = 0;
    while (old < wires->refusal_count &&
           seen->now_ms - wires->refusals[old].at_ms > TRIPWIRE_REFUSED_WINDOW_MS)
        old++;
    forget_refusals(wires, old);

    AUTO_FREE char *target = str_format("%s:%" PRId64, seen->host, seen->port);
    for (size_t i = 0; i < wires->refusal_count; i++)
        if (str_equal(wires->refusals[i].target, target))
            return NULL;

    size_t count = wires->refusal_count + 1;
    if (count >= limit || count >= TRIPWIRE_REFUSED_MAX) {
        forget_refusals(wires, wires->refusal_count);
        return str_format("the session tried %zu different hosts or ports that are not allowed within a "
                          "minute, the last being %s",
                          count, target);
    }
    wires->refusals = mem_resize(wires->refusals, count, sizeof *wires->refusals);
    wires->refusals[wires->refusal_count++] = (struct refusal){TAKE(target), seen->now_ms};
    return NULL;
}

static char *judge_upload(UNUSED struct tripwire_memory *wires, const struct sighting *seen)
{
    uint64_t limit = seen->config->tripwires.upload;
    const struct upload_event *upload = BODY_IF(seen->event, event_upload);
    if (!limit || !upload || upload->sent < limit)
        return NULL;
    return str_format("the session has sent %s to %s; [tripwires] upload is %s",
                      size_label(upload->sent).text, upload->host.text, size_label(limit).text);
}

static char *judge_deleted(struct tripwire_memory *wires, const struct sighting *seen)
{
    uint64_t percent = seen->config->tripwires.deleted;
    const struct checkpoint_event *checkpoint = BODY_IF(seen->event, event_checkpoint);
    if (!percent || !checkpoint || checkpoint->tracked <= 0)
        return NULL;
    int64_t missing = checkpoint->missing, tracked = checkpoint->tracked;

    bool reported = wires->deletion_reported;
    wires->deletion_reported =
        missing >= TRIPWIRE_DELETED_MIN_FILES && (uint64_t)missing * 100 >= percent * (uint64_t)tracked;
    if (reported || !wires->deletion_reported)
        return NULL;
    return str_format("the session has deleted %" PRId64 " of the %" PRId64
                      " tracked files; 'weir rewind' brings them back",
                      missing, tracked);
}

static const struct {
    const char *name;
    char *(*judge)(struct tripwire_memory *wires, const struct sighting *seen);
} table[TRIPWIRE_COUNT] = {
    [TRIPWIRE_TOR] = {"tor", judge_tor},
    [TRIPWIRE_DOH] = {"doh", judge_doh},
    [TRIPWIRE_REFUSED] = {"refused", judge_refused},
    [TRIPWIRE_UPLOAD] = {"upload", judge_upload},
    [TRIPWIRE_DECOY] = {"decoy", NULL}, /* tripped by the kernel, not by an event */
    [TRIPWIRE_DELETED] = {"deleted", judge_deleted},
};

const char *tripwire_name(enum tripwire wire)
{
    return table[wire].name;
}

char *tripwire_judge(struct tripwire_memory *wires, const struct config *config, const struct message *event,
                     int64_t now_ms, enum tripwire *wire)
{
    const struct lookup_event *lookup = BODY_IF(event, event_lookup);
    const struct decision_event *decision = BODY_IF(event, event_connect) ?: BODY_IF(event, event_request);
    const struct sighting seen = {
        .config = config,
        .event = event,
        .host = decision ? decision->connection.target.host.text
                : lookup ? lookup->host.text
                         : "",
        .port = decision ? decision->connection.target.port : 0,
        .decision = decision,
        .connects = decision && event->kind == &event_connect && !decision->connection.via,
        .now_ms = now_ms,
    };
    for (enum tripwire each = 0; each < TRIPWIRE_COUNT; each++) {
        char *reason = table[each].judge ? table[each].judge(wires, &seen) : NULL;
        if (reason) {
            *wire = each;
            return reason;
        }
    }
    return NULL;
}

void tripwire_memory_release(struct tripwire_memory *wires)
{
    forget_refusals(wires, wires->refusal_count);
    free(TAKE(wires->refusals));
}
