/* What a folder held when it was last read, so that an unchanged file is not read again. */
#ifndef WEIR_WORK_STAMPS_H
#define WEIR_WORK_STAMPS_H

#include <sys/stat.h>

#include "objects.h"

/* Zeroed matches no file. */
struct stamp {
    int64_t modified_ns, changed_ns;
    uint64_t size, inode;
};

/* Zeroed for a file so fresh that another write could leave its times as they are. */
struct stamp stamp_of(const struct stat *status, int64_t now_ms);
bool stamp_matches(struct stamp stamp, const struct stat *status);

struct stamped {
    char *name;
    struct leaf leaf; /* a folder has GIT_FILEMODE_TREE, and no id while it holds no file */
    struct stamp stamp;
    struct stamped *children; /* sorted by strcmp() */
    size_t count;
    bool unchanged; /* a plain file that stamped_check() has just found as it was; not stored */

    /* For folders, and not stored. */
    bool fresh;         /* it is watched, and nothing in it has changed since it was read */
    bool stale_below;   /* a folder below it is not fresh */
    uint64_t ignores;   /* the hash of its .gitignore */
    struct strings odd; /* sentences on what in it is left out */
};

struct stamped *stamped_child(const struct stamped *folder, const char *name);
/* Sets `unchanged` for the folder's own files, which spares the next scan a look at each. */
void stamped_check(struct stamped *folder, int fd);
void stamped_sort(struct stamped *folder);
/* Makes the children match the sorted `names`, which it empties, keeping what is known of each. */
void stamped_match(struct stamped *folder, struct strings *names);
void stamped_release(struct stamped *node);

#define AUTO_STAMPED AUTO(stamped_release)

/* Marks the folder at `path`, or the nearest known one above it, to be read again. */
void stamped_touch(struct stamped *root, const char *path);

enum { STAMPS_MAX_BYTES = 512 << 20 };

void stamps_encode(const struct stamped *root, struct buffer *out);
bool stamps_decode(struct bytes stored, struct stamped *root); /* leaves `root` empty on failure */

/* The file is only a cache: a missing, damaged or newer one is empty, and failing to save it is harmless. */
void stamps_load(const char *folder, const char *name, struct stamped *root);
void stamps_save(const char *folder, const char *name, const struct stamped *root);

#endif
