/* The files and variables that a container sees. The keeper builds the list, and mounts it in its own
 * namespace, from which a runtime takes it. It lasts as long as the keeper. */
#ifndef WEIR_SANDBOX_VIEW_H
#define WEIR_SANDBOX_VIEW_H

#include "weir/sandbox.h"

#define VIEW_HOST_NAME "weir"
#define VIEW_INIT "/.weir/init"
#define VIEW_AUTOMOUNT_LIBRARY "/.weir/automount.so"
#define VIEW_PROGRAMS "/.weir/bin"

enum view_kind {
    VIEW_READ_ONLY,
    VIEW_WRITABLE,
    VIEW_LINK,   /* `source` is its text */
    VIEW_MEMORY, /* an empty tmpfs */
    VIEW_DEVICE,
    VIEW_TERMINALS, /* a devpts of its own */
};

struct view_entry {
    enum view_kind kind;
    char *source;
    char *target;
    bool steady; /* nothing outside changes it while the session runs, so it may be cached */
};

/* Whether the mirror of /etc holds the host's entries, or can be laid over them. */
enum etc_state { ETC_FILLED, ETC_BARE, ETC_TO_FILL };

struct view {
    char *folder; /* the session's */
    char *stage;  /* a tmpfs that only the keeper sees, for generated files and overlays */
    int lock;     /* held until the keeper ends */
    char *home;
    char *root; /* an image with the session's layer on it; NULL for an empty, read-only root */
    enum etc_state etc_state;
    struct strings private_places;
    struct strings variables;
    struct view_entry *entries;
    size_t count;
};

/* Does all that needs no plan. */
int view_begin(struct view *view, const char *folder, const char *project, bool on_image, struct error *err);

/* Adds the plan, and sorts the entries. */
int view_finish(struct view *view, const struct sandbox_plan *plan, struct error *err);

/* Mounts the finished view in the stage, and returns where. No link is then left in a mount's target. */
char *view_assemble(struct view *view, struct error *err);

/* For the files that build a view */

struct view_entry *view_add(struct view *view, enum view_kind kind, const char *source, const char *target);
void view_clear(struct view *view); /* of its entries */
int view_add_file(struct view *view, const char *target, struct bytes content, struct error *err);

/* Whether an entry already brings `path` from the host. */
bool view_shows(const struct view *view, const char *path);

/* Mounts `lower` under a layer of the session's, kept by `name`, and returns where. */
char *view_overlay(const struct view *view, const char *lower, const char *name, struct error *err);

/* Opens a file or folder in `dir`, which the agent may have written, and makes it if need be. Whatever is in
 * the way, such as a link, is renamed and never followed. */
int mount_point_open(int dir, const char *name, bool folder, struct error *err);

/* The same for each part of `path`, beneath `root`. */
int mount_point_make(const char *root, const char *path, bool folder, struct error *err);

/* Leaves the name free, for a link. */
int mount_point_clear(int dir, const char *name, struct error *err);

/* System folders, toolchains and PATH. */
int host_tools_add(struct view *view, struct error *err);

/* The image as the root, and the session's program when the image lacks it. */
int image_view_add(struct view *view, const struct sandbox_plan *plan, struct error *err);

/* The host's /etc, as a folder of the keeper's whose entries can be replaced. */
int etc_begin(struct view *view, struct error *err);
int etc_finish(struct view *view, struct error *err);

/* Makes room for /etc/`path` in the mirror, and returns its place there. */
char *etc_vacate(struct view *view, const char *path, struct error *err);

/* Accounts, names and the login profile. */
int etc_generate(struct view *view, struct error *err);

/* The variables that come from the host, and then the rest. */
void variables_inherit(struct view *view);
void variables_complete(struct view *view);

#endif
