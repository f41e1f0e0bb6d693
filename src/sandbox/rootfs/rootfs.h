/* The files and variables that a container sees. The keeper builds the list, and mounts it in its own
 * namespace, from which a runtime takes it. It lasts as long as the keeper. */
#ifndef WEIR_SANDBOX_ROOTFS_ROOTFS_H
#define WEIR_SANDBOX_ROOTFS_ROOTFS_H

#include "weir/sandbox.h"

#define ROOTFS_HOST_NAME "weir"
#define ROOTFS_INIT "/.weir/init"
#define ROOTFS_AUTOMOUNT_LIBRARY "/.weir/automount.so"
#define ROOTFS_LENT "/.weir/host" /* what an image gets of the host */
#define ROOTFS_ROOT_NAMESPACE "/.weir/root"
#define ROOTFS_SUDO_MARK "/.weir/has-sudo"
#define ROOTFS_ENGINE "/.weir/weir-engine"
#define ROOTFS_DOCKER "/.weir/docker"
#define ROOTFS_DOCKER_LAYERS "/.weir/docker-layers"
/* What the engine is lent on an image. Parents come first, as /bin may lead into /usr. */
#define ROOTFS_ENGINE_SYSTEM                                                       \
    {                                                                              \
        "/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl" \
    }

enum rootfs_kind {
    ROOTFS_READ_ONLY,
    ROOTFS_WRITABLE,
    ROOTFS_LINK,          /* `source` is its text */
    ROOTFS_MEMORY,        /* an empty tmpfs */
    ROOTFS_SHARED_MEMORY, /* the same, for every account to write */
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
    char *root;           /* an image or layers, with the session's own on top; NULL for an empty root */
    bool writable;        /* the root */
    bool generates_layer; /* generated files of /etc go into a layer, so that root can change them */
    int agent_namespace, root_namespace; /* user namespaces, or -1 without a root */
    enum etc_state etc_state;
    bool other_ids; /* the user's subordinate ids are mapped */
    struct strings private_places;
    struct strings variables;
    struct rootfs_entry *entries;
    size_t count;
};

/* Does all that needs no plan. */
int rootfs_begin(struct rootfs *rootfs, const struct keeper_opening *opening, struct error *err);

/* Adds the plan, and sorts the entries. */
int rootfs_finish(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err);

/* Mounts the finished rootfs in the stage, and returns where. No link is then left in a mount's target. */
char *rootfs_assemble(struct rootfs *rootfs, struct error *err);

/* For the files that build a rootfs */

struct rootfs_entry *rootfs_add(struct rootfs *rootfs, enum rootfs_kind kind, const char *source,
                                const char *target);
void rootfs_remove(struct rootfs *rootfs, size_t index);
void rootfs_clear(struct rootfs *rootfs); /* of its entries */
int rootfs_add_file(struct rootfs *rootfs, const char *target, struct bytes content, struct error *err);

/* Whether an entry already brings `path` from the host. */
bool rootfs_shows(const struct rootfs *rootfs, const char *path);

/* Mounts `lowers`, the topmost first and up to a NULL, under a layer of the session's that is kept by `name`.
 * Returns where. */
char *rootfs_overlay(const struct rootfs *rootfs, char *const *lowers, const char *name, struct error *err);
char *rootfs_upper(const char *folder, const char *name); /* that layer's files */

int rootfs_add_planned(struct rootfs *rootfs, const struct sandbox_mount *planned, struct error *err);
int rootfs_add_own_folder(struct rootfs *rootfs, const char *name, const char *target, struct error *err);

/* Opens a file or folder in `dir`, which the agent may have written, and makes it if need be. Whatever is in
 * the way, such as a link, is renamed and never followed. */
int mount_point_open(int dir, const char *name, bool folder, struct error *err);

/* The same for each part of `path`, beneath `root`. */
int mount_point_make(const char *root, const char *path, bool folder, struct error *err);

/* Leaves the name free, for a link. */
int mount_point_clear(int dir, const char *name, struct error *err);

/* System folders, toolchains and PATH. */
int host_tools_add(struct rootfs *rootfs, struct error *err);

/* Copies a file of settings into the session's home, unless it has one. With `patterns`, only those lines. */
void seed_copy(const struct rootfs *rootfs, const char *source, const char *target,
               const struct strings *patterns);
void seed_shell_files(const struct rootfs *rootfs);

/* The root, of an image and layers. Call system_generate() before etc_generate(), and this after. */
int system_generate(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err);
int system_mount(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err);
int system_add_file(const struct rootfs *rootfs, const char *path, const char *text, struct error *err);

/* Links lead where they would inside. */
int image_open_file(const char *root, const char *path, int flags);
bool image_has(const char *root, const char *path);
/* Its variables; and, once it is mounted, a program that it lacks. */
void image_adopt_variables(struct rootfs *rootfs, const struct sandbox_plan *plan);
int image_lend(struct rootfs *rootfs, const char *program, struct error *err);

/* What sudo and the engine need. */
int powers_add(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err);

/* What is shown of /sys: the session's own network devices, or all of it. */
int sysfs_add(struct rootfs *rootfs, bool whole, struct error *err);

/* The host's /etc, as a folder of the keeper's whose entries can be replaced. */
int etc_begin(struct rootfs *rootfs, struct error *err);
int etc_finish(struct rootfs *rootfs, struct error *err);

/* Makes room for /etc/`path` in the mirror, and returns its place there. */
char *etc_vacate(struct rootfs *rootfs, const char *path, struct error *err);

/* Accounts, names and the login profile. */
int etc_generate(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err);

/* The variables that come from the host, and then the rest. */
void variables_inherit(struct rootfs *rootfs);
void variables_complete(struct rootfs *rootfs);

#endif
