/* Hearing of changes to files. A watcher is a descriptor that is readable when there are some. */
#ifndef WEIR_SYS_WATCHER_H
#define WEIR_SYS_WATCHER_H

#include "weir/base.h"

#include <sys/inotify.h>

int watcher_open(struct error *err);
/* `events` is of IN_CLOSE_WRITE and its like. Adding a path again does no harm. */
int watcher_add(int watcher, const char *path, uint32_t events, struct error *err);

/* Takes all that has happened, without waiting, and returns the sum of its events. `each` is optional. */
uint32_t watcher_read(int watcher, void (*each)(void *owner, const struct inotify_event *event), void *owner);

#endif
