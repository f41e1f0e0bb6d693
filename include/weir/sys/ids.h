/* The user's subordinate ids, which let a session have a root and further accounts.
 *
 * In a namespace made here the user keeps their own id, and every other id up to 65535 is a subordinate one.
 * For user 1000 with the range 100000:65536:
 *
 *     inside         0 ...    999   1000     1001 ...  65535
 *     outside   100000 ... 100999   1000   101000 ... 165534
 *
 * Files of those ids can be read, changed and removed only from such a namespace. */
#ifndef WEIR_SYS_IDS_H
#define WEIR_SYS_IDS_H

#include "weir/base.h"

/* Fails, naming the remedy, unless the user has a range and uidmap's programs are installed. */
int ids_check(struct error *err);

/* Moves this process into a new user namespace, with all capabilities there, and into those of `flags`. */
int ids_enter(int flags, struct error *err);

/* Calls `act` in a child that has entered one, and waits. For a user with no range, it is called here. */
int ids_run(int (*act)(const void *subject, struct error *err), const void *subject, struct error *err);

/* tree_remove(), for a tree that may hold files of other ids. */
int ids_remove_tree(int dir, const char *path, struct error *err);

/* Moves such a tree, also to another disk, from within ids_run(). `to` must not exist, or be empty. */
int ids_move_tree(const char *from, const char *to, struct error *err);

#endif
