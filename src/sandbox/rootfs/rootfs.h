/* The files and variables that a container sees. The keeper builds the list, and mounts it in its own
 * namespace, from which a runtime takes it. It lasts as long as the keeper. */
#ifndef WEIR_SANDBOX_ROOTFS_ROOTFS_H
#define WEIR_SANDBOX_ROOTFS_ROOTFS_H

#include "weir/sandbox.h"

#define ROOTFS_HOST_NAME "weir"
#define ROOTFS_INIT "/.weir/init"
#define ROOTFS_AUTOMOUNT_LIBRARY "/.weir/automount.so"

enum rootfs_kind {
    ROOTFS_READ_ONLY,
    ROOTFS_WRITABLE,
    ROOTFS_LINK,   /* `source` is its text */
    ROOTFS_MEMORY, /* an empty tmpfs */
    ROOTFS_DEVICE,
    ROOTFS_TERMINALS, /* a devpts of its own */
};

struct rootfs_entry {
    enum rootfs_kind kind;
    char *source;
    char *target;
    bool steady; /* nothing outside changes it while the session runs, so it may be cached */
};

/* Whether the mirror of /etc holds the host's entries, or can be laid over them. */
enum etc_state { ETC_FILLED, ETC_BARE, ETC_TO_FILL };

struct rootfs {
    char *folder; /* the session's */
    char *stage;  /* a tmpfs that only the keeper sees, for generated files and overlays */
    int lock;     /* held until the keeper ends */
    char *home;
    char *root; /* an image with the session's layer on it; NULL for an empty, read-only root */
    enum etc_state etc_state;
    struct strings private_places;
    struct strings variables;
    struct rootfs_entry *entries;
    size_t count;
};

/* Does all that needs no plan. */
int rootfs_begin(struct rootfs *rootfs, const char *folder, const char *project, bool on_image,
                 struct error *err);

/* Adds the plan, and sorts the entries. */
int rootfs_finish(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err);

/* Mounts the finished rootfs in the stage, and returns where. No link is then left in a mount's target. */
char *rootfs_assemble(struct rootfs *rootfs, struct error *err);

/* For the files that build a rootfs */

struct rootfs_entry *rootfs_add(struct rootfs *rootfs, enum rootfs_kind kind, const char *source,
                                const char *target);
void rootfs_clear(struct rootfs *rootfs); /* of its entries */
int rootfs_add_file(struct rootfs *rootfs, const char *target, struct bytes content, struct error *err);

/* Whether an entry already brings `path` from the host. */
bool rootfs_shows(const struct rootfs *rootfs, const char *path);

/* Mounts `lower` under a layer of the session's, kept by `name`, and returns where. */
char *rootfs_overlay(const struct rootfs *rootfs, const char *lower, const char *name, struct error *err);

/* Opens a file or folder in `dir`, which the agent may have written, and makes it if need be. Whatever is in
 * the way, such as a link, is renamed and never followed. */
int mount_point_open(int dir, const char *name, bool folder, struct error *err);

/* The same for each part of `path`, beneath `root`. */
int mount_point_make(const char *root, const char *path, bool folder, struct error *err);

/* Leaves the name free, for a link. */
int mount_point_clear(int dir, const char *name, struct error *err);

/* System folders, toolchains and PATH. */
int host_tools_add(struct rootfs *rootfs, struct error *err);

/* The image as the root, and the session's program when the image lacks it. */
int rootfs_add_image(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err);

/* The host's /etc, as a folder of the keeper's whose entries can be replaced. */
int etc_begin(struct rootfs *rootfs, struct error *err);
int etc_finish(struct rootfs *rootfs, struct error *err);

/* Makes room for /etc/`path` in the mirror, and returns its place there. */
char *etc_vacate(struct rootfs *rootfs, const char *path, struct error *err);

/* Accounts, names and the login profile. */
int etc_generate(struct rootfs *rootfs, struct error *err);

/* The variables that come from the host, and then the rest. */
void variables_inherit(struct rootfs *rootfs);
void variables_complete(struct rootfs *rootfs);

#endif
