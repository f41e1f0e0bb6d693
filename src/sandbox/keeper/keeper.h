/* The keeper: weir-sandbox, which makes the namespaces, starts init in them, and ends it. */
#ifndef WEIR_SANDBOX_KEEPER_KEEPER_H
#define WEIR_SANDBOX_KEEPER_KEEPER_H

#include "../runtime/rows.h"
#include "weir/sys.h"

struct keeper {
    const struct runtime *runtime;
    struct rootfs rootfs;
    int filter; /* seccomp, without nested namespaces */
    int factory;
    struct nft_ctx *firewall;
    struct process child; /* bubblewrap, or init */
    int complaints;       /* its standard error */
    char *cgroup;
    struct freezer *freezer;
    size_t escaped; /* from it */
    int64_t closing_call;
};

/* Starts init, and fills in the answer to keeper_launch. */
int keeper_start_init(struct keeper *keeper, const struct sandbox_plan *plan, struct message *done,
                      struct error *err);

/* Fills in the answer to keeper_terminal. */
int keeper_open_terminal(struct terminal_extent extent, struct message *done, struct error *err);

#endif
