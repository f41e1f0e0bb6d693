/* weir-init: the first process of a container, and the parent of every command. */
#ifndef WEIR_SANDBOX_INIT_INIT_H
#define WEIR_SANDBOX_INIT_INIT_H

#include <sys/types.h>

#include "weir/sandbox.h"

struct running_command {
    int id;
    pid_t pid; /* 0 for a free slot */
};

struct init {
    bool contained;
    struct strings variables;
    struct init_limits limits;
    struct running_command commands[SANDBOX_MAX_COMMANDS];
};

/* Answers init_order_spawn. */
int init_spawn(struct init *init, const struct message *request, struct message *done, struct error *err);

/* For the leader of a terminal's session, with the slave as its standard streams. Returns in a child. The
 * parent copies between `master` and `outer`, applies the sizes from `sizes`, and ends as the child does.
 * With an `outer` of -1 it only passes signals on. */
int init_relay(int master, int outer, int sizes, struct error *err);

#endif
