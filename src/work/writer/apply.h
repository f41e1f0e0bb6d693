/* Changing the files of a folder from one snapshot to another, beneath its descriptor and through no link. */
#ifndef WEIR_WORK_WRITER_APPLY_H
#define WEIR_WORK_WRITER_APPLY_H

#include "../scan.h"

struct files {
    git_repository *repo;
    int root;
    enum durability durability;
};

/* Appends the paths where something that the deltas do not expect would be overwritten. */
void files_check(const struct files *files, const struct deltas *deltas, struct strings *in_the_way);

/* Checks each file again just before replacing it, and stops at one that has changed. */
int files_apply(const struct files *files, const struct deltas *deltas, struct error *err);

/* Takes back any part of files_apply(). A file that has been changed since stays, and is named. */
int files_revert(const struct files *files, const struct deltas *deltas, struct strings *left,
                 struct error *err);

void files_remove_empty_above(int root, const char *path);

/* Behind a link or a file, a path is absent: whatever is in its way has a path of its own. */
struct leaf leaf_present(int root, const char *path);

/* Creates `name`, which must not exist. Returns a file's descriptor in *fd, and -1 there for a link. */
int leaf_write(git_repository *repo, struct leaf leaf, int folder, const char *name, int *fd,
               struct error *err);

#endif
