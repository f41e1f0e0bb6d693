/* The table of runtimes: the ways in which a session's commands can run. Each is a row in a file of its own,
 * under src/sandbox/runtime. Code asks what a runtime can do, never which one it is. */
#ifndef WEIR_SANDBOX_RUNTIME_H
#define WEIR_SANDBOX_RUNTIME_H

#include "weir/proto/sandbox.h"

#include <sys/types.h>

struct freezer;
struct rootfs;

enum runtime_strength { STRENGTH_NONE, STRENGTH_NAMESPACES, STRENGTH_USER_KERNEL, STRENGTH_HARDWARE };

enum runtime_ability {
    CAN_ISOLATE = 1 << 0, /* it has files, processes and a network of its own, and so a gateway and images */
    CAN_FILTER = 1 << 1,  /* weir's seccomp filter applies, so user namespaces can be forbidden */
    CAN_RLIMIT = 1 << 2,  /* resource limits count inside */
    CAN_ROOT = 1 << 3,    /* it can have sudo and Docker */
    CAN_DEVICES = 1 << 4, /* it can be given the host's devices */
    CAN_BOOT = 1 << 5,    /* it boots a kernel, which keeps [limits]; and init is asked about its sockets */
};

struct runtime {
    const char *name; /* for people */
    enum runtime_strength strength;
    unsigned can;            /* of enum runtime_ability */
    const char *differences; /* from bubblewrap, one a line, for `weir doctor`; or NULL */
    const char *chatter;     /* optional: marks the lines on its standard error that explain no failure */
    int stale_ms;            /* how long it may show a file that the host has replaced */

    /* In the keeper. `start` gives the command that becomes init, and leaves the variables of the session's
     * commands in `rootfs`. That command gets init's socket as its standard input and output. */
    int (*start)(struct rootfs *rootfs, const struct sandbox_plan *plan, struct strings *argv,
                 struct error *err);
    struct freezer *(*pause)(size_t *escaped, struct error *err);
    void (*resume)(struct freezer *freezer);
    void (*stop)(struct freezer *freezer); /* which is NULL unless it is paused */

    /* In the caller. How a command is spawned on pipes, and on a terminal. */
    enum spawn_streams pipes, terminal;
    /* Optional: the chain that leads to the descendant of `keeper` that has the socket, such as
     * "claude › npm install › node x.js"; to be freed, or NULL if it is not found in time. A program chooses
     * its own name, so the text is the agent's. */
    char *(*socket_owner)(pid_t keeper, uint32_t inode);
};

const struct runtime *runtime_of(enum runtime_kind kind) RETURNS_NONNULL;

#endif
