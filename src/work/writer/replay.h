/* Putting the agent's commits on top of another commit.
 *
 * The user's uncommitted work is in the session from the start, so `git commit -a` there sweeps it up. It is
 * taken out again, hunk by hunk; so is any change to a hidden or a copied file. A commit that needs no change
 * keeps its id.
 *
 * Say that the user had an uncommitted change to line 1 of a file. The agent changes line 9, and commits
 * both:
 *
 *                          line 1   line 9
 *     the user's commit    old      old
 *     carried work         user     old
 *     the agent's commit   user     agent
 *     the replayed commit  old      agent
 *
 * Each commit is replayed as a three-way merge onto the tip. For this file the merge's ancestor is the
 * carried work, in place of the commit's parent, so line 1 is no change of the agent's. Had the agent changed
 * line 1 itself, the two could not be parted: the file would go in whole, and be listed in `mixed`. */
#ifndef WEIR_WORK_WRITER_REPLAY_H
#define WEIR_WORK_WRITER_REPLAY_H

#include "merge.h"
#include "task.h"

enum signing { SIGN_NOT, SIGN_IF_POSSIBLE, SIGN_OR_FAIL }; /* where the user has commit.gpgsign */

enum uncommitted { UNCOMMITTED_STAYS, UNCOMMITTED_IN_LAST_COMMIT, ALL_IN_ONE_COMMIT };

struct replay {
    struct task *task;
    struct merge_base merge_base;
    git_oid tip; /* where to start; afterwards, the result */
    enum on_conflict on_conflict;
    enum signing signing;
    enum uncommitted uncommitted;

    const char *message;      /* optional: of the last commit */
    bool stays_inside;        /* the commits are for the agent, whose git may lack the filters */
    struct oids made;         /* oldest first */
    struct strings conflicts; /* if any, the rest is of no use */
    struct strings mixed;     /* files where the user's uncommitted lines could not be taken out */
    struct strings withheld;  /* copied files that were taken out */
};

int replay_run(struct replay *replay, struct error *err);
void replay_release(struct replay *replay);

#define AUTO_REPLAY AUTO(replay_release)

/* What git would store for a snapshot's file at this path. */
int leaf_as_stored(git_repository *repo, const char *path, struct leaf raw, struct leaf *out,
                   struct error *err);

/* The other way: `tree`, with what differs from `base` as git would check it out. */
int tree_as_checked_out(git_repository *repo, git_oid base, git_oid tree, git_oid *out, struct error *err);

/* A commit under the user's name. `original`, unless NULL, lends its author. */
int replay_commit(struct replay *replay, git_oid tree, const struct oids *parents, const git_commit *original,
                  const char *message, struct error *err);

#endif
