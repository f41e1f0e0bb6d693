/* The events of inotify-tools. The library can only block for the next one, so a thread of its own does
 * that, and collects them for the reader's loop. All else is called from the loop. */
#ifndef WEIR_WORK_READER_EVENTS_H
#define WEIR_WORK_READER_EVENTS_H

#include "weir/base.h"

/* What has happened since the last take. */
struct file_events {
    int *watches; /* the library's numbers for the folders that changed */
    size_t count;
    size_t removed; /* watched folders that are gone */
    bool lost;      /* some events are missing, or a watch now has a wrong path */
};

struct collector;

/* Starts the library. NULL when inotify is not to be had. */
struct collector *collector_start(void);
void collector_stop(struct collector *collector); /* drops every watch */

/* Readable when there is something to take. */
int collector_fd(const struct collector *collector);

/* Returns once every change made before the call has been collected. False if that cannot be told. */
bool collector_catch_up(struct collector *collector);

/* The caller frees `watches`. */
struct file_events collector_take(struct collector *collector);

#endif
