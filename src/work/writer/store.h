/* A session's own object store. It holds the snapshots, the agent's commits and the undo data, and borrows
 * the rest from the user's repository, where one ref pins what is borrowed.
 *
 * New objects are loose in STORE_INCOMING. A flush puts them on the disk for good and only then moves them to
 * STORE_FLUSHED, so a power cut leaves no empty object where a saved state looks for one.
 *
 * A legacy session has no store. Its objects are the user's, and securing, flushing and publishing do
 * nothing. */
#ifndef WEIR_WORK_WRITER_STORE_H
#define WEIR_WORK_WRITER_STORE_H

#include "user_git.h"

struct store {
    git_repository *repo;
    char *folder; /* NULL while it is not open */
    git_odb *own, *users;
    git_odb_backend *incoming; /* belongs to `own` */
    uint64_t grown;            /* bytes, since the owner last took them */
};

/* From here on `repo`, and git, write there. `also` is another store to read from, if that exists. */
int store_open(struct store *store, git_repository *repo, const char *folder, const char *also,
               struct error *err);
void store_close(struct store *store);

/* Copies in what `tree` has and `safe` lacks. The user's repository may have it too, but need not keep it. */
int store_secure(struct store *store, git_oid safe, git_oid tree, struct error *err);
int store_flush(struct store *store, struct error *err);

/* Takes in a pack whole, once `fsck`, if asked, has nothing against it. */
int store_add_pack(struct store *store, git_repository *repo, int pack, bool fsck, struct error *err);

/* In each of these, `known` are commits of the user's, whose objects are left out. */

/* Copies objects into the user's repository, flushed, so that a ref or the index there may point to them. */
int store_publish(struct store *store, const struct roots *roots, const struct oids *known,
                  struct error *err);
/* Writes one flushed pack into the store at `folder`, which may be the repository's own. */
int store_pack_into(git_repository *repo, const char *folder, const struct roots *roots,
                    const struct oids *known, struct error *err);
/* The same as a file with no name, to be sent to another machine. There `known` may be trees too. */
int store_pack_to_send(const struct store *store, const struct roots *roots, const struct oids *known,
                       struct error *err);
bool pack_is_empty(int pack);
/* Drops all that `roots` do not reach. */
int store_compact(struct store *store, const struct roots *roots, const struct oids *known,
                  struct error *err);

/* Gives the store at `folder` the objects that are not yet flushed, as links. */
int store_share(const struct store *store, const char *folder, struct error *err);

uint64_t store_size(const struct store *store);
bool roots_are_whole(git_repository *repo, const struct roots *roots);

/* Removes the empty files at and below `name`, a relative path. */
void remove_empty_files(int parent, const char *name);

#endif
