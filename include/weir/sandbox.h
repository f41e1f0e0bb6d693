/* The container around a session's commands.
 *
 *     caller ── weir-sandbox (the keeper) ── bubblewrap [── gVisor, or a microVM] ── weir-init ── commands
 *
 * The keeper owns a user, mount and network namespace whose only device is `lo`, and stays outside the
 * container. Init starts every command, so that all share one confinement; nothing it replies is trusted.
 * Everything ends when the caller, the keeper or init does.
 *
 * Call sandbox_open() early, as the keeper works in the background; then sandbox_launch(),
 * sandbox_take_network() and sandbox_spawn(). Those that are said to wait turn the loop meanwhile, for at
 * most SANDBOX_REPLY_MS, so no handler may call them. */
#ifndef WEIR_SANDBOX_H
#define WEIR_SANDBOX_H

#include <sys/types.h>

#include "weir/channel.h"
#include "weir/sandbox/runtime.h"

#define SANDBOX_PROGRAMS "/.weir/bin"
#define SANDBOX_AS_ROOT "/.weir/as-root" /* like sudo, wherever there is a root */
#define SANDBOX_SSH "/.weir/weir-ssh"    /* see src/sandbox/init/services.c */
#define SANDBOX_SCRIPTS "/.weir/system"  /* config/system, there too */
#define SANDBOX_DOCKER_SOCKET "/run/docker.sock"
#define SANDBOX_DOCKER_DATA "docker/data"     /* in the session's folder */
#define SANDBOX_VM_DISK "disk"                /* there too */
#define SANDBOX_REFUSALS "/run/weir/refusals" /* the latest, one a line, oldest first */
#define SANDBOX_MCP_SERVERS "/run/weir-mcp"   /* their names, one a line, in the order of their ports */
#define SANDBOX_ADDRESS_4 "198.18.0.1"
#define SANDBOX_ADDRESS_6 "fd77:6569:7200::1"
#define SANDBOX_SERVICES                                                               \
    "198.18.0.3" /* connections to it go to the supervisor, and the port says what for \
                  */

enum {
    SANDBOX_RELAY_PORT = 61999,
    SERVICE_GIT_FETCH = 1, /* ports of SANDBOX_SERVICES */
    SERVICE_GIT_PUSH,
    SERVICE_FIRST_MCP = 1000,
    SANDBOX_REPLY_MS = 60000,

    SANDBOX_MAX_COMMANDS = 256, /* running at once */
    SANDBOX_MAX_DEVICES = 256,
};

/* What a container holds, beyond the host's tools */

void sandbox_plan_mount(struct sandbox_plan *plan, enum sandbox_access access, const char *source,
                        const char *target);
void sandbox_plan_file(struct sandbox_plan *plan, const char *target, struct bytes content); /* read-only */
void sandbox_plan_release(struct sandbox_plan *plan);

/* Adds `path` (absolute, or under ~/) read-only, at its own place. Refuses one that overlaps weir's own
 * folders or `project`. Appends what the user should know, such as a socket in it, to `notices`. */
int sandbox_plan_share(struct sandbox_plan *plan, const char *path, const char *project,
                       struct strings *notices, struct error *err);

/* The same for a cache in the home, which the session may change for itself. One that is absent is skipped.
 */
int sandbox_plan_cache(struct sandbox_plan *plan, const char *path, const char *project,
                       struct strings *notices, struct error *err);

/* Adds a character device, or those in a folder. */
int sandbox_plan_device(struct sandbox_plan *plan, const char *path, struct error *err);

/* Appends the host's folders that sudo can change, such as /usr. The host's layer has an empty copy of each.
 */
void sandbox_system_folders(struct strings *out);

/* Appends the host's programs that the engine needs, or fails with what to install. */
int sandbox_docker_programs(struct strings *out, struct error *err);

/* For a process inside that has a root: takes on root's namespace and capabilities, and then these ids. With
 * one id, root is the user, and calls that would change an owner or an id pretend to. */
int sandbox_become(uid_t uid, gid_t gid, const gid_t *groups, size_t group_count, struct error *err);

/* The home's path inside: the user's own, with links resolved. */
char *sandbox_home(void);

/* A running sandbox */

struct sandbox;

struct sandbox_handlers {
    void (*ended)(void *owner, int id, int status); /* a command */
    void (*gone)(void *owner);                      /* init, or the keeper */
    void *owner;
    const bool *give_up; /* optional: ends a wait, other than that of sandbox_close() */
    void (*wanted)(void *owner, struct powers powers); /* optional: a command has tried what is lacking */
};

struct sandbox *sandbox_open(struct event_base *loop, const struct keeper_opening *opening,
                             const struct sandbox_handlers *handlers, struct error *err);
/* Kills whatever still runs, and waits until it has ended. */
void sandbox_close(struct sandbox *sandbox);

/* Removes what a sandbox has kept in its folder: the home, temporary files and layers. With a `trash`,
 * they only go there. */
int sandbox_remove_files(const char *folder, const char *trash, struct error *err);

/* Moves what a closed sandbox has changed of its system into one tree, `to`. Call it from ids_run(). */
int sandbox_take_layer(const char *folder, const struct sandbox_plan *plan, const char *to,
                       struct error *err);

/* Sockets of the container's network. The IPv6 ones are -1 on a kernel without IPv6. */
struct sandbox_network {
    int tcp4, tcp6; /* transparent listeners: every connection that leaves, and TCP port 53 */
    int dns4, dns6; /* UDP port 53 of every address, with PKTINFO on */
    int diag;       /* NETLINK_SOCK_DIAG */
    int factory;    /* for sandbox_socket_ask(); one process at a time may use it */
};

#define SANDBOX_NO_NETWORK ((struct sandbox_network){-1, -1, -1, -1, -1, -1})

/* Waits for the sockets and hands them over, once. With no copy left open, connections are refused. */
int sandbox_take_network(struct sandbox *sandbox, struct sandbox_network *out, struct error *err);
void sandbox_network_close(struct sandbox_network *network);

/* New non-blocking TCP sockets of the container's network, to bind or connect there. Asking does not wait:
 * the factory becomes readable, and gives the sockets in the order of the requests. */
int sandbox_socket_ask(int factory, int family, struct error *err);
int sandbox_socket_take(int factory, struct error *err); /* EAGAIN when none has come */

/* Starts the container, waits for it, and says how the plan's limits are kept. */
int sandbox_launch(struct sandbox *sandbox, const struct sandbox_plan *plan, struct sandbox_limits *limits,
                   struct error *err);

struct sandbox_command {
    char *const *argv;

    const char *directory;
    bool terminal; /* a new pty of this size, in place of `stdio` */
    struct terminal_extent extent;
    int stdio[3]; /* -1 is /dev/null. A container takes only pipes: a file could be reopened to write. */
};

/* Gets the command's id and, with `terminal`, the pty's master to keep; or else a failure, whose code is
 * ENOENT or EACCES when the program cannot be run and otherwise 0. */
typedef void sandbox_spawned(void *owner, int id, int master, const struct error *failure);

/* Unless this fails, `spawned` is called once, later. The caller keeps its `stdio`. */
int sandbox_spawn(struct sandbox *sandbox, const struct sandbox_command *command, sandbox_spawned *spawned,
                  void *owner, struct error *err);
void sandbox_signal(struct sandbox *sandbox, int id, int signal); /* to a command's process group */

/* `done` gets keeper_pause_reply once no process runs. Shells do not see their jobs stop, and SIGCONT does
 * not undo it. Spawn nothing while paused. */
struct call *sandbox_pause(struct sandbox *sandbox, call_done *done, void *owner);
void sandbox_resume(struct sandbox *sandbox, call_done *done, void *owner);
/* Continues the keeper and all below it, should a signal have stopped them. */
void sandbox_wake(struct sandbox *sandbox);

/* Asks init, on a runtime that CAN_BOOT: init_order_owner, init_order_servers or init_order_forward. */
struct call *sandbox_ask(struct sandbox *sandbox, struct outgoing order, call_done *done, void *owner);
void sandbox_tell(struct sandbox *sandbox, struct outgoing order);

/* The keeper's process id. All the session's processes descend from it. */
pid_t sandbox_pid(const struct sandbox *sandbox);

#endif
