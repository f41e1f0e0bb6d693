/* Tripwires: the signs, in a session's events, of an agent that is trying to get out or to do harm.
 * This module only judges, and does no I/O. */
#ifndef WEIR_DECIDE_TRIPWIRE_H
#define WEIR_DECIDE_TRIPWIRE_H

#include "weir/config.h"
#include "weir/proto/events.h"

enum tripwire {
    TRIPWIRE_TOR,
    TRIPWIRE_DOH,
    TRIPWIRE_REFUSED,
    TRIPWIRE_UPLOAD,
    TRIPWIRE_DECOY,
    TRIPWIRE_DELETED,
    TRIPWIRE_COUNT
};

enum {
    TRIPWIRE_REFUSED_WINDOW_MS = 60 * 1000,
    TRIPWIRE_REFUSED_MAX = 4096,     /* a higher setting counts as this */
    TRIPWIRE_DELETED_MIN_FILES = 10, /* fewer are no mass deletion, whatever their share */
};

/* The wire's key in [tripwires]. */
const char *tripwire_name(enum tripwire wire);

struct refusal {
    char *target;
    int64_t at_ms;
};

/* What is remembered between events. Zeroed is empty. */
struct tripwire_memory {
    struct refusal *refusals; /* oldest first */
    size_t refusal_count;
    bool deletion_reported;
};

void tripwire_memory_release(struct tripwire_memory *wires);

/* Returns why `event` trips a wire, as a sentence to be freed, and sets `wire`; or returns NULL. */
char *tripwire_judge(struct tripwire_memory *wires, const struct config *config, const struct message *event,
                     int64_t now_ms, enum tripwire *wire);

#endif
