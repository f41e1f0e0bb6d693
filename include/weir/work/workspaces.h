/* A session's workspaces: the project's, those of `--with`, and the agent's memory. Each has its own files,
 * base, checkpoints and journal, and its helpers know only it. Here they are added up, so that a front end
 * sees one session.
 *
 * A path in a further workspace is absolute. Checkpoints share one count, and checkpoint N is each
 * workspace's newest up to N. A snapshot's id stands for the ids of all workspaces together; with one
 * workspace it is that one's. */
#ifndef WEIR_WORK_WORKSPACES_H
#define WEIR_WORK_WORKSPACES_H

#include "weir/proto/control.h"
#include "weir/work.h"

enum { WORKSPACES_MAX = 17 }; /* one is kept for the agent's memory */

struct workspaces {
    struct work_place places[WORKSPACES_MAX];
    size_t count;
    struct strings owned;
};

/* Borrows from `record`. */
void workspaces_of(const struct record *record, struct workspaces *out);
void workspaces_release(struct workspaces *workspaces);
#define AUTO_WORKSPACES AUTO(workspaces_release)

char *workspace_folder(const char *session_dir, size_t index);          /* for one but the first */
char *workspace_path(const struct work_place *place, const char *path); /* as it is shown; NULL for NULL */
/* The other way. Returns the path within the workspace `*index`, or NULL if it is in none. */
const char *workspaces_route(const struct workspaces *workspaces, const char *path, size_t *index);

void work_id_add(struct work_id *sum, struct work_id id, size_t index);
struct work_id
work_versions_id(const struct work_versions *versions); /* the review's; empty for a selection */
void work_summary_add(struct work_summary *sum, const struct work_summary *summary, size_t index);

/* As work_saved_load() and work_saved_stamp(). */
int workspaces_load(const struct workspaces *workspaces, struct work_saved *out, struct error *err);
uint64_t workspaces_stamp(const struct workspaces *workspaces);

/* The id that each workspace has in a snapshot or a base of the session. */
int workspaces_split(const struct workspaces *workspaces, struct work_id id,
                     struct work_id out[WORKSPACES_MAX], struct error *err);

#endif
