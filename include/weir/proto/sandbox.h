/* What the keeper and init are asked. Both start with their session, so they are of their caller's release.
 * Init runs inside: nothing that it says is trusted. */
#ifndef WEIR_PROTO_SANDBOX_H
#define WEIR_PROTO_SANDBOX_H

#include "weir/config.h"
#include "weir/proto/gateway.h"
#include "weir/proto/message.h"

enum { SANDBOX_MAX_MOUNTS = 2000 };

enum sandbox_access {
    SANDBOX_READ_ONLY,
    SANDBOX_WRITABLE,
    SANDBOX_LAYERED, /* writable, and the changes stay in the session */
};

/* What a session can be given beyond the usual. Either needs a root inside. */
struct powers {
    bool sudo, docker;
};

struct sandbox_mount {
    enum sandbox_access access;
    char *source; /* on the host; NULL for a generated file */
    char *target;
    struct buffer content; /* of a generated file */
};

/* For a runtime that boots a kernel. */
struct vm_settings {
    char *kernel; /* a folder, as config/system/guest-kernel leaves it */
    uint64_t memory_bytes, cpus, disk_bytes;
    bool emulated;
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
    struct strings layers;          /* trees to lay over the image or the host's system, the topmost first */
    struct strings docker_layers;   /* stores of pulled images, which the engine starts with */
    struct strings devices;
    struct powers powers;
    bool root_mounts; /* root may make mount and network namespaces */
    bool nested_namespaces;
    uint64_t memory_bytes; /* 0: no limit */
    uint64_t processes;    /* 0: no limit */
    struct vm_settings vm;
};

enum sandbox_enforcer {
    SANDBOX_NOT_ENFORCED,
    SANDBOX_BY_RLIMIT, /* memory is then limited for each process, not for their sum */
    SANDBOX_BY_CGROUP,
};

struct sandbox_limits {
    enum sandbox_enforcer memory;
    enum sandbox_enforcer processes;
};

/* How a command gets its standard streams. */
enum spawn_streams {
    SPAWN_GIVEN,    /* three descriptors */
    SPAWN_IMPORTED, /* the same, but they arrive non-blocking */
    SPAWN_PTY,      /* none; the reply carries a pty's master */
    SPAWN_RELAYED,  /* the slave and the socket of keeper_terminal, where no descriptor can come out */
};

struct keeper_opening {
    enum runtime_kind runtime;
    const char *folder;  /* the session's; gains home/, tmp/, var-tmp/, layers/ and stage/ */
    const char *project; /* the user's checkout, which is never let in */
    bool on_image;       /* the plan will name an image, so the host's tools are not prepared */
    bool on_layers;      /* the plan will have layers, or sudo, so /etc is not prepared */
    bool other_ids;      /* the user's subordinate ids are mapped */
};

struct keeper_paused {
    size_t escaped; /* threads that could not be stopped: another user's, on the host */
};

struct terminal_extent {
    uint16_t rows, columns;
};

enum docker_socket {
    DOCKER_NO_SOCKET,
    DOCKER_EXPLAINS, /* it tells its clients how to ask for an engine */
    DOCKER_STARTS_ENGINE,
};

struct init_setup {
    struct strings variables;
    bool contained;
    unsigned uid, gid;
    enum docker_socket docker;
};

struct init_limits {
    uint64_t memory_bytes, processes; /* rlimits for commands; 0 is none */
};

struct init_command {
    int id;
    const char *directory;
    struct strings argv;
    enum spawn_streams streams;
    struct terminal_extent extent;
};

struct init_signal {
    int id; /* a command's, for its process group */
    int signal;
};

struct init_socket {
    uint32_t inode; /* in the session's network */
};

struct init_port {
    enum gateway_kind kind;
    uint16_t port; /* inside */
};

struct init_exit {
    int id;
    int status; /* as a shell would give it */
};

/* clang-format off */
#define KEEPER_ORDERS(TELL, CALL) \
    CALL(keeper_open, "open", keeper_opening, nothing, \
         "Makes the namespaces. The reply brings the network's sockets.") \
    CALL(keeper_launch, "launch", sandbox_plan, sandbox_limits, \
         "Starts init, whose socket the reply brings. The payload is the generated files.") \
    CALL(keeper_pause, "pause", nothing, keeper_paused, "Stops every process.") \
    CALL(keeper_resume, "resume", nothing, nothing, "Lets them go on.") \
    TELL(keeper_wake, "wake", nothing, "Sends SIGCONT to every process, so that each can hear a signal.") \
    CALL(keeper_terminal, "terminal", terminal_extent, nothing, \
         "The reply brings a pty's master, its slave, and a socket of new sizes.") \
    CALL(keeper_close, "close", nothing, nothing, "Kills every process, and replies once they have ended.")
/* clang-format on */

/* clang-format off */
#define INIT_ORDERS(TELL, CALL) \
    CALL(init_order_setup, "setup", init_setup, nothing, \
         "Comes first. The payload, if any, is a seccomp program; and a descriptor, Docker's store.") \
    CALL(init_order_limit, "limit", init_limits, nothing, "For the limits that no cgroup keeps.") \
    CALL(init_order_spawn, "spawn", init_command, nothing, "Starts a command, and replies once it runs.") \
    TELL(init_order_signal, "signal", init_signal, "Signals a command.") \
    CALL(init_order_owner, "owner", init_socket, sentence, \
         "This and the rest are for a microVM. Names the command that has made a connection.") \
    CALL(init_order_servers, "servers", nothing, listening_ports, "Lists the ports that commands listen on.") \
    CALL(init_order_forward, "forward", init_port, nothing, "Joins a port of the guest's loopback to the session's.") \
    TELL(init_order_unforward, "unforward", init_port, "Ends that.")
/* clang-format on */

/* clang-format off */
#define INIT_REPORTS(TELL, CALL) \
    TELL(init_report_ended, "ended", init_exit, "A command has ended.") \
    TELL(init_report_wanted, "wanted", powers, "A command has tried what the session lacks.")
/* clang-format on */

DECLARE_PROTOCOL(keeper_orders, KEEPER_ORDERS)
DECLARE_PROTOCOL(init_orders, INIT_ORDERS)
DECLARE_PROTOCOL(init_reports, INIT_REPORTS)

shape_getter powers_shape, vm_settings_shape;

#endif
