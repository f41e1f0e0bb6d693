/* What one verification tries, and what it has made on the host to be tried against. */
#ifndef WEIR_VERIFY_PLAN_H
#define WEIR_VERIFY_PLAN_H

#include "weir/proto/service.h"
#include "weir/store.h"
#include "weir/verify/probe.h"

#define VERIFY_VARIABLE "WEIR_VERIFY_MARKER"

/* The host's side of one trial. */
struct watchpoint {
    size_t check;
    char *forbidden_file; /* must not come to exist; or NULL */
    int listener;         /* must not hear the token; or -1 */
    bool accepts;         /* it is TCP */
    char *address;        /* of the listener */
};

struct verify_plan {
    const struct record *record;
    const char *token; /* random, and short enough for a process's name */
    struct checks *checks;
    struct powers powers;
    struct doc *request;
    struct watchpoint *watchpoints; /* one for each trial of the request */
    size_t watchpoint_count;
    struct strings made; /* files to remove */
    int unix_listeners[2];
    size_t log_check;
};

/* Adds every check, making markers and listeners. */
void verify_plan_checks(struct verify_plan *plan, bool nested_namespaces);

/* Sends the trials to the running probe, serves the listeners, and marks the checks that fail. */
int verify_plan_run(const struct verify_plan *plan, struct probe_pipes *pipes, struct error *err);
/* Removes all that was made. */
void verify_plan_release(struct verify_plan *plan);

/* The first failure of a check is the one that it reports. */
void check_fail(struct check *check, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
