/* Working through a list from several threads. */
#ifndef WEIR_WORK_PARALLEL_H
#define WEIR_WORK_PARALLEL_H

#include "weir/base.h"

struct parallel_work {
    /* `may_report` is true in the caller's own thread. */
    int (*step)(void *owner, size_t index, bool may_report, struct error *err);
    void *owner;
    size_t count;
    size_t worth_threads; /* how many the work could keep busy; the cores are another bound */
};

/* Stops at the first failure. */
int parallel_run(const struct parallel_work *work, struct error *err);

#endif
