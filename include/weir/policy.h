/* Names, addresses, rules and decisions. Nothing here does I/O. */
#ifndef WEIR_POLICY_H
#define WEIR_POLICY_H

#include "weir/base.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

enum {
    HOST_MAX_BYTES = 253,
    HOST_TEXT_SIZE = HOST_MAX_BYTES + 1,
    ADDRESS_TEXT_SIZE = 46,
    PATTERN_TEXT_SIZE = HOST_MAX_BYTES + 16,
    METHOD_MAX_BYTES = 20,
    REQUEST_PATH_MAX_BYTES = 16384,
    REQUEST_PATTERN_MAX_BYTES = 2048,
};

/* ---- Addresses ---- */

/* An IPv6 address. An IPv4 one is held in its mapped form, so the two spellings are one address. */
struct address {
    uint8_t bytes[16];
};

enum address_class {
    ADDRESS_PUBLIC, /* includes the documentation ranges */
    ADDRESS_LOOPBACK,
    ADDRESS_LINK_LOCAL,
    ADDRESS_PRIVATE,
    ADDRESS_CGNAT,
    ADDRESS_UNIQUE_LOCAL,
    ADDRESS_RESERVED, /* unspecified, multicast, benchmarking and the like */
};

/* Accepts dotted IPv4 and IPv6, the latter with or without brackets. */
bool address_parse(const char *text, struct address *out);
bool address_from_socket(const struct sockaddr *socket, struct address *out);
/* Gives AF_INET for an IPv4 address. Returns the length of `out`. */
socklen_t address_to_socket(const struct address *address, uint16_t port, struct sockaddr_storage *out);
/* Writes it without brackets, and returns `out`. */
char *address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE]);
bool address_is_v4(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);
/* `prefix` counts bits of the 128, so an IPv4 /24 is 120. */
bool address_in_network(const struct address *address, const struct address *network, unsigned prefix);
/* The IPv4 address that this one leads to through NAT64 or 6to4, else itself. */
struct address address_unwrap(const struct address *address);
/* The class of the unwrapped address. */
enum address_class address_classify(const struct address *address);
const char *address_class_name(enum address_class class);

/* ---- Hosts ---- */

/* A name in lower-case ASCII with no final dot, or an address in its canonical spelling with no brackets.
 * So equal hosts have equal text, and the text holds only [a-z0-9._:-]: it is safe to show. */
struct host {
    char text[HOST_TEXT_SIZE];
};

/* For what a person wrote: applies IDNA. */
int host_parse(const char *text, struct host *out, struct error *err);
/* For what a program sent (DNS, TLS server name, Host without its port): ASCII only, any case. */
bool host_from_wire(const char *text, size_t length, struct host *out);
void host_from_address(const struct address *address, struct host *out);
/* Whether the host is a bare address. `out` may be NULL. */
bool host_is_address(const struct host *host, struct address *out);
/* The tail of `name` that someone registered ("example.co.uk"), or NULL for an address or a public suffix. */
const char *host_registrable(const char *name);
/* Whether a hurried reader could take `name` for `known`, though another party owns it. */
bool host_resembles(const char *name, const char *known);

struct target {
    struct host host;
    uint16_t port;
};

/* HOST, HOST:PORT, [V6]:PORT or a URL. Without a port or a scheme, the port is 443. */
int target_parse(const char *text, struct target *out, struct error *err);
/* Writes HOST:PORT, and returns `out`. */
char *target_format(const struct target *target, char out[PATTERN_TEXT_SIZE]);
bool target_equal(const struct target *a, const struct target *b);

/* ---- Patterns: the left side of a rule ---- */

enum verdict { VERDICT_ASK, VERDICT_ALLOW, VERDICT_DENY };

/* "ask", "allow", "deny". */
const char *verdict_name(enum verdict verdict);

enum pattern_kind { PATTERN_NAME, PATTERN_BELOW, PATTERN_NETWORK };
/* With no port written, an allow covers 80 and 443, and a deny covers all. */
enum pattern_ports { PORTS_UNSTATED, PORTS_ONE, PORTS_ALL };

struct pattern {
    enum pattern_kind kind;
    enum pattern_ports ports;
    uint16_t port;
    uint8_t prefix;         /* PATTERN_NETWORK */
    struct address network; /* PATTERN_NETWORK */
    struct host name;       /* the others; without the "*." */
};

/* Refuses to allow a wildcard over a public suffix, which is why it needs the verdict. */
int pattern_parse(const char *text, enum verdict verdict, struct pattern *out, struct error *err);
/* Exactly that host and port. */
void pattern_from_target(const struct target *target, struct pattern *out);
/* The canonical spelling, which pattern_parse() reads back. Returns `out`. */
char *pattern_format(const struct pattern *pattern, char out[PATTERN_TEXT_SIZE]);
bool pattern_equal(const struct pattern *a, const struct pattern *b);
/* A target's port of 0 stands for "on some port". */
bool pattern_matches(const struct pattern *pattern, enum verdict verdict, const struct target *target);

/* Whether a deny of `denied` leaves nothing of an allow of `allowed`. */
bool pattern_denies_all_of(const struct pattern *denied, const struct pattern *allowed);

/* ---- Requests: a method and a path ---- */

/* In a list of requests, this stands for all that only read. */
#define REQUEST_READ "read"
#define REQUEST_ANY "* /**"

/* Whether the value of a [hosts] line, or an item of it, limits the host's requests. */
bool request_is_listed_by(const char *value);

/* Checks one "METHOD /path" and returns its canonical spelling, to be freed. METHOD may be `*`. In the path,
 * `*` is one segment or a part of one, and `**` any number of segments. */
char *request_pattern_parse(const char *text, struct error *err);
/* The pattern that matches this normalised request and no other, to be freed; NULL if there is none. */
char *request_pattern_exact(const char *method, const char *path);
/* Returns the path of an origin-form request target, to be freed: the query dropped, escapes made canonical,
 * dot segments resolved. NULL when servers could disagree on what it names. Forward this path, not the raw
 * one. */
char *request_path_normalise(const char *target, size_t length);

/* An http or https URL with no login in it. The path is normalised. */
bool url_split(const char *url, struct target *target, char **path);
/* `path` is normalised. GET also covers HEAD. */
bool request_matches(const char *pattern, const char *method, const char *path);

/* ---- Rules ---- */

enum origin {
    ORIGIN_ADMIN,
    ORIGIN_USER,
    ORIGIN_PROJECT,
    ORIGIN_PROFILE, /* the agent's */
    ORIGIN_GATE,
    ORIGIN_SESSION, /* a flag or an answer */
};

/* "admin", "user", "project", "profile", "gate", "session". */
const char *origin_name(enum origin origin);

struct rule {
    struct pattern pattern;
    enum verdict verdict; /* VERDICT_ASK allows nothing: such a rule only rules out unlisted requests */
    /* Only listed requests pass on this host, whatever other rules allow. The lists of all its rules add up,
     * except the administrator's: a request outside that one is denied. */
    bool limited;
    struct strings requests;
    enum origin origin;
    const char *file; /* or NULL */
    unsigned line;
    const char *via; /* the preset, profile or gate that brought it, or NULL */
    bool quiet;      /* a deny that nobody needs to hear of, such as telemetry */
};

/* Reads the two sides of a [hosts] line; `value` is allow, deny or a list of requests. Leaves the rule's
 * provenance zero. Release it with rule_clear(). */
int rule_parse(const char *pattern, const char *value, struct rule *out, struct error *err);
void rule_clear(struct rule *rule);
/* The right side again, to be freed. */
char *rule_value(const struct rule *rule);
/* "allow example.com", "allow api.example.com (GET /v1)", to be freed. */
char *rule_describe(const struct rule *rule);
/* "/home/me/shop/.weir.ini:7, preset npm", "this session", to be freed. */
char *rule_source(const struct rule *rule);

/* ---- Answers ---- */

/* How long an answer lasts. */
enum scope { SCOPE_ONCE, SCOPE_SESSION, SCOPE_PROJECT, SCOPE_ALWAYS };

const char *scope_name(enum scope scope);
/* "once", "for this session", "for this project", "for every project". */
const char *scope_phrase(enum scope scope);
int scope_parse(const char *text, enum scope *out, struct error *err);

/* How much an answer covers. The last two need the question's offer, and a scope other than once. */
enum reach { REACH_EXACT, REACH_WILDCARD, REACH_PRESET };

/* ---- Decisions ---- */

struct policy;

struct policy *policy_new(void);
void policy_free(struct policy *policy);
void policy_release(struct policy **policy);
#define AUTO_POLICY AUTO(policy_release)

/* Copies the rule and all its strings. */
void policy_add(struct policy *policy, const struct rule *rule);
void policy_add_all(struct policy *policy, const struct policy *more);
size_t policy_count(const struct policy *policy);
/* Valid until the policy is freed. */
const struct rule *policy_rule(const struct policy *policy, size_t index);
/* While open, every public host that no rule denies is allowed. */
enum openness { OPEN_NOT, OPEN_FULLY, OPEN_TO_READ };
void policy_set_open(struct policy *policy, enum openness openness);

/* One step of a connection: the target alone; then each address that it resolved to; then each request. */
struct query {
    struct target target; /* port 0 asks whether the name is allowed on some port, as a lookup does */
    bool resolved;
    struct address address; /* if resolved */
    bool own_address;       /* `address`, or the bare target, is one of this machine's */
    const char *method;     /* or NULL */
    const char *path;       /* normalised */
    bool reads;             /* the request only reads, and carries no credential */
    bool admitted;          /* the host was allowed once, for this connection: it needs no rule */
    bool gated;             /* the request needs a rule that lists it, even where the whole host is allowed */
};

enum ground {
    GROUND_NO_RULE,
    GROUND_RULE,
    GROUND_OPEN,    /* allowed by policy_set_open() */
    GROUND_ADDRESS, /* the name is allowed, but its address is not public and has no rule */
    GROUND_REQUEST, /* the host is allowed, but not for this request */
};

struct decision {
    enum verdict verdict;
    enum ground ground;
    const struct rule *rule; /* the deciding one, or NULL; it lives as long as the policy */
    bool inspect;            /* each request on this connection needs a decision of its own */
};

/* A deny beats an allow. Among equals, the most specific rule is the one named. */
struct decision policy_decide(const struct policy *policy, const struct query *query);
/* An allowed name that `name` resembles, or NULL. */
const char *policy_lookalike(const struct policy *policy, const char *name);

#endif
