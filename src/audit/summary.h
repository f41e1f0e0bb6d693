/* What a receipt says of a log, gathered entry by entry. No I/O. */
#ifndef WEIR_AUDIT_SUMMARY_H
#define WEIR_AUDIT_SUMMARY_H

#include "weir/audit/receipt.h"

struct summary {
    struct doc *predicate;
    struct doc *run;   /* the newest, which the predicate lacks */
    struct doc *hosts; /* by "HOST:PORT" */
    struct doc *open;  /* likewise: the bytes of connections that have not closed */
    size_t host_count;
    struct doc *packages; /* by "ECOSYSTEM:NAME@VERSION" */
    size_t package_count;
    struct doc *checkpoint; /* the newest such entry */
    bool gap;
    struct doc **landings; /* a statement for each */
    size_t landing_count;
};

struct summary summary_new(const struct audit_public_key *key);
void summary_take(void *context, const struct doc *entry, const struct audit_digest *digest);
struct doc *summary_statement(const struct summary *summary);
void summary_release(struct summary *summary);

#define AUTO_SUMMARY AUTO(summary_release)

struct doc *summary_encode(const struct summary *summary);
struct summary summary_decode(const struct doc *encoded);

#endif
