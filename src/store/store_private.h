#ifndef WEIR_STORE_PRIVATE_H
#define WEIR_STORE_PRIVATE_H

#include "weir/store.h"
#include "weir/sys.h"

/* Held while a project's names or count change. Returns a descriptor. */
int project_lock(const struct project *project, struct error *err);

/* The next number for a generated name. The caller holds the lock. */
int64_t project_next_number(const struct project *project, struct error *err);

/* The project whose state is in the folder `state`. */

/* The folder of links to the listed, or the retired, sessions. */
char *project_links(const struct project *project, enum record_filter filter);

/* The id that `name` links to, or NULL. */
char *project_linked_id(const struct project *project, enum record_filter filter, const char *name);

struct doc *project_description(const char *state, struct error *err);
int project_save_description(const struct project *project, int64_t count, struct error *err);

/* For a project with no state folder: takes over the one that its checkout had under another path, if any. */
void project_follow(struct project *project);

#endif
