/* weir-init: the first process of a container, and the parent of every command. */
#ifndef WEIR_SANDBOX_INIT_INIT_H
#define WEIR_SANDBOX_INIT_INIT_H

#include <signal.h>
#include <sys/types.h>

#include "weir/sandbox.h"

/* How `sudo` tells init that the session lacks it. */
enum { INIT_WANTS_SUDO = SIGUSR1 };

struct running_command {
    int id;
    pid_t pid; /* 0 for a free slot */
};

struct init {
    bool contained;
    struct strings variables;
    struct init_limits limits;
    struct running_command commands[SANDBOX_MAX_COMMANDS];
    struct {
        enum docker_socket kind;
        int listener; /* or -1 */
        int store;    /* a detached mount of ROOTFS_DOCKER, or -1 */
        pid_t engine; /* 0 unless it runs */
    } docker;
    int64_t last_wanted[2]; /* when sudo, and Docker, were last reported */
};

/* Answers init_order_spawn. */
int init_spawn(struct init *init, const struct message *request, struct message *done, struct error *err);

int init_apply_limits(const struct init *init, struct error *err); /* to this process */

int docker_listen(struct init *init, enum docker_socket kind, struct error *err);
bool docker_serve(
    struct init *init); /* when a client waits and no engine runs; false if it cannot have one */
void docker_hear_end(struct init *init);

/* weir-mcp and weir-ssh: each joins its standard streams to a service outside. */
int mcp_main(int argc, char **argv, struct error *err);
int ssh_main(int argc, char **argv, struct error *err);

/* Becomes weir-guest, and returns only on failure. */
int boot_main(struct error *err);

/* Returns only when it runs no command. */
int sudo_main(int argc, char **argv, struct error *err);

/* For the leader of a terminal's session, with the slave as its standard streams. Returns in a child. The
 * parent copies between `master` and `outer`, applies the sizes from `sizes`, and ends as the child does.
 * With an `outer` of -1 it only passes signals on. */
int init_relay(int master, int outer, int sizes, struct error *err);

#endif
