/* The text of git's ref files. libgit2 would need the folder's config to read them, and that is the agent's.
 */
#ifndef WEIR_WORK_REFS_H
#define WEIR_WORK_REFS_H

#include "state.h"

enum { REFS_MAX_BYTES = 64 << 20, REF_NAME_MAX_BYTES = 1024 };

/* Appends the refs of a packed-refs file whose names start with `prefix`, skipping malformed lines. */
void refs_parse_packed(struct bytes text, const char *prefix, struct tips *out);

/* Appends the last `most` entries of a reflog, oldest first, each named by its message. */
void refs_parse_log(struct bytes text, size_t most, struct tips *out);

/* For long lists. */
void tips_sort(struct tips *tips);
git_oid tips_search(const struct tips *sorted, const char *name);

/* The refs that a repository of the session was given, sorted. */
int refs_load_given(const char *session_dir, size_t origin, struct tips *out, struct error *err);

/* What a git folder that the agent may have written holds. */
struct agent_refs {
    git_oid head;
    char *head_ref;   /* the branch that HEAD names, or NULL */
    struct tips own;  /* the branches that are not as given, and the stashes */
    struct tips tags; /* that are not as given */
    struct tips made; /* recent commits from HEAD's log, also those since abandoned */
};

void agent_refs_load(int git_dir, const struct tips *given, struct agent_refs *out);
void agent_refs_release(struct agent_refs *refs);

#define AUTO_AGENT_REFS AUTO(agent_refs_release)

#endif
