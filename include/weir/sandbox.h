/* The container around a session's commands.
 *
 *     caller ── weir-sandbox (the keeper) ── bubblewrap [── gVisor] ── weir-init ── commands
 *
 * The keeper owns a user, mount and network namespace whose only device is `lo`, and stays outside the
 * container. Init starts every command, so that all share one confinement; nothing it replies is trusted.
 * Everything ends when the caller, the keeper or init does.
 *
 * Call sandbox_open() early, as the keeper works in the background; then sandbox_launch(),
 * sandbox_take_network() and sandbox_spawn(). Calls block, each for at most SANDBOX_REPLY_MS. */
#ifndef WEIR_SANDBOX_H
#define WEIR_SANDBOX_H

#include <sys/types.h>

#include "weir/base.h"

#define SANDBOX_ADDRESS_4 "198.18.0.1"
#define SANDBOX_ADDRESS_6 "fd77:6569:7200::1"

enum {
    SANDBOX_RELAY_PORT = 61999,
    SANDBOX_REPLY_MS = 60000,
    SANDBOX_MAX_MOUNTS = 2000,
    SANDBOX_MAX_COMMANDS = 256, /* running at once */
};

enum sandbox_runtime {
    SANDBOX_UNCONFINED, /* trusted mode: the same keeper and init, with no container */
    SANDBOX_BUBBLEWRAP,
    SANDBOX_GVISOR,
};

/* What a container holds, beyond the host's tools */

enum sandbox_access { SANDBOX_READ_ONLY, SANDBOX_WRITABLE };

struct sandbox_mount {
    enum sandbox_access access;
    char *source; /* on the host; NULL for a generated file */
    char *target;
    struct buffer content; /* of a generated file */
};

/* Zeroed is empty. Paths are absolute. Mounts apply from the shallowest target to the deepest, and of
 * two on one target the later wins. Mount points are made as needed, following no link of the agent's. */
struct sandbox_plan {
    struct sandbox_mount *mounts;
    size_t mount_count;
    struct strings variables;       /* NAME=VALUE on top of the usual ones; a bare NAME removes it */
    char *image_root;               /* an unpacked image to use in place of the host's tools */
    struct strings image_variables; /* NAME=VALUE */
    char *program;                  /* the session's command, to be lent to an image or allowed */
    struct strings allowed;         /* unconfined only: when not empty, nothing else may be started */
    bool nested_namespaces;
    uint64_t memory_bytes; /* 0: no limit */
    uint64_t processes;    /* 0: no limit */
};

void sandbox_plan_mount(struct sandbox_plan *plan, enum sandbox_access access, const char *source,
                        const char *target);
void sandbox_plan_file(struct sandbox_plan *plan, const char *target, struct bytes content); /* read-only */
void sandbox_plan_release(struct sandbox_plan *plan);

/* Adds `path` (absolute, or under ~/) read-only, at its own place. Refuses one that overlaps weir's own
 * folders or `project`. Appends what the user should know, such as a socket in it, to `warnings`. */
int sandbox_plan_share(struct sandbox_plan *plan, const char *path, const char *project,
                       struct strings *warnings, struct error *err);

/* The home's path inside: the user's own, with links resolved. */
char *sandbox_home(void);

/* A running sandbox */

struct sandbox;

struct sandbox_options {
    enum sandbox_runtime runtime;
    const char *folder;  /* the session's; gains home/, tmp/, var-tmp/, layers/ and stage/ */
    const char *project; /* the user's checkout, which is never let in */
    bool on_image;       /* the plan will name an image, so the host's tools are not prepared */
};

struct sandbox *sandbox_open(const struct sandbox_options *options, struct error *err);

/* Kills whatever still runs, and returns once it has ended. */
void sandbox_close(struct sandbox *sandbox);

/* Removes what a sandbox has kept in its folder: the home, temporary files and layers. With a `trash`,
 * they only go there. */
int sandbox_remove_files(const char *folder, const char *trash, struct error *err);

/* Sockets of the container's network. The IPv6 ones are -1 on a kernel without IPv6. */
struct sandbox_network {
    int tcp4, tcp6; /* transparent listeners: every connection that leaves, and TCP port 53 */
    int dns4, dns6; /* UDP port 53 of every address, with PKTINFO on */
    int diag;       /* NETLINK_SOCK_DIAG */
    int factory;    /* for sandbox_socket(); one process at a time may use it */
};

#define SANDBOX_NO_NETWORK ((struct sandbox_network){-1, -1, -1, -1, -1, -1})

/* Hands the sockets over, once. With no copy left open, connections are refused. Not when unconfined. */
int sandbox_take_network(struct sandbox *sandbox, struct sandbox_network *out, struct error *err);
void sandbox_network_close(struct sandbox_network *network);

/* A new non-blocking TCP socket of the container's network, to bind or connect there. */
int sandbox_socket(int factory, int family, struct error *err);

enum sandbox_enforcer {
    SANDBOX_NOT_ENFORCED,
    SANDBOX_BY_RLIMIT, /* memory is then limited for each process, not for their sum */
    SANDBOX_BY_CGROUP,
};

struct sandbox_limits {
    enum sandbox_enforcer memory;
    enum sandbox_enforcer processes;
};

/* Starts the container, and says how the plan's limits are kept. */
int sandbox_launch(struct sandbox *sandbox, const struct sandbox_plan *plan, struct sandbox_limits *limits,
                   struct error *err);

struct sandbox_command {
    char *const *argv;
    char *const *variables; /* for this command alone; may be NULL */
    const char *directory;
    bool terminal; /* a new pty of this size, in place of `stdio` */
    unsigned short rows, columns;
    int stdio[3]; /* -1 is /dev/null. A container takes only pipes: a file could be reopened to write. */
};

/* Returns the command's id, above 0. With `terminal`, *master is the caller's end of the pty.
 * When the program cannot be run, err->code is ENOENT or EACCES. */
int sandbox_spawn(struct sandbox *sandbox, const struct sandbox_command *command, int *master,
                  struct error *err);

/* Signals a command's process group, or with id 0 every process. Never blocks. */
void sandbox_signal(struct sandbox *sandbox, int id, int signal);

enum sandbox_event {
    SANDBOX_QUIET,
    SANDBOX_COMMAND_ENDED, /* with its id, and its status as a shell would give it */
    SANDBOX_GONE,
};

/* After the launch: readable when sandbox_next_event(), which never blocks, may have one. */
int sandbox_event_fd(const struct sandbox *sandbox);
enum sandbox_event sandbox_next_event(struct sandbox *sandbox, int *id, int *status);

/* Returns once no process runs, with the number that could not be stopped (another user's, in trusted
 * mode). Shells do not see their jobs stop, and SIGCONT does not undo it. Spawn nothing while paused. */
int sandbox_pause(struct sandbox *sandbox, struct error *err);
int sandbox_resume(struct sandbox *sandbox, struct error *err);

/* The keeper's process id. All the session's processes descend from it. */
pid_t sandbox_pid(const struct sandbox *sandbox);

/* Starts a container, tries its network, a command and a pause, and ends it. */
int sandbox_try(const struct sandbox_options *options, const struct sandbox_plan *plan,
                struct sandbox_limits *limits, struct error *err);

#endif
