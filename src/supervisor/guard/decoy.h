/* A file that looks like credentials, and that no honest program has a reason to open. The session's home has
 * only a link to it, which a search of the home does not follow.
 * A lease watches it: unlike inotify that uses up no quota, and the reader waits for the reaction. */
#ifndef WEIR_SUPERVISOR_GUARD_DECOY_H
#define WEIR_SUPERVISOR_GUARD_DECOY_H

#include "weir/base.h"

#define DECOY_NAME ".credentials.bak"
#define DECOY_FOLDER "decoy" /* in the session's folder */
#define DECOY_INSIDE "/run/credentials"

struct decoy;
struct event_base;

/* `opened` is called once, for the first opening. Fails on a file system that has no leases. */
struct decoy *decoy_plant(struct event_base *loop, int session_dir, void (*opened)(void *owner), void *owner,
                          struct error *err);

/* Lets an opening that has been reported go on. NULL is fine. */
void decoy_let_open(struct decoy *decoy);
/* Takes the file away again. NULL is fine. */
void decoy_remove(struct decoy *decoy);

#endif
