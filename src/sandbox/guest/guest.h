/* weir-guest: what runs in a microVM around the container. ../vm/vm.h has the picture.
 *
 * Its first process is the guest's only root. Its second is to the guest what the keeper is to the host, and
 * also the guest's end of the link. */
#ifndef WEIR_SANDBOX_GUEST_GUEST_H
#define WEIR_SANDBOX_GUEST_GUEST_H

#include <netinet/in.h>

#include "../vm/vm.h"
#include "weir/sandbox.h"
#include "weir/sandbox/diag.h"

enum { GUEST_MAX_LOOKUPS = 1024 };

/* Who waits for the answer to a lookup. On the link, its place among them is the lookup's id. */
struct guest_asker {
    int fd;
    uint16_t id;
    struct sockaddr_in6 peer;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    size_t control_length;
};

/* A command, until its end has been reported. */
struct guest_command {
    int id;            /* 0 for a free slot */
    int64_t call;      /* that starts it */
    int outputs[2];    /* streams, or 0 */
    uint64_t until[2]; /* how much it had written to each when it ended */
    bool ended;
    int status;
};

struct guest {
    struct vm_plan plan;
    struct crossing crossing;
    int init;  /* its socket */
    int disk;  /* a folder on it, or -1 */
    int store; /* a detached mount of that, for init */
    struct diag diag;
    int resolvers[2];
    struct guest_asker askers[GUEST_MAX_LOOKUPS];
    size_t lookups;
    struct guest_command commands[SANDBOX_MAX_COMMANDS + 1];
    size_t half_closed; /* connections */
    int64_t next_sweep;
};

/* system.c, as root */
int guest_system_prepare(const struct vm_plan *plan, struct error *err);
int guest_open_link(struct error *err);
int guest_set_clock(const struct vm_clock *clock, struct error *err);
/* Until the keeper ends. Its socket brings a `struct vm_clock` when the clock is to be set. */
int guest_system_tend(const struct vm_plan *plan, const struct process *keeper, int socket,
                      struct error *err);

/* container.c */
int guest_container_start(struct guest *guest, struct error *err);

/* network.c */
void guest_pass_lookups(struct guest *guest, int resolver);
void guest_answer_lookup(struct guest *guest, struct buffer *answer);
char *guest_owner_of(struct guest *guest, int stream); /* as `socket_owner` of struct runtime */
int guest_report_left_clients(struct guest *guest);    /* returns the time until it is next due, or -1 */

/* commands.c. The first two return false when init has gone. */
bool guest_take_order(struct guest *guest, struct message *passed);
bool guest_hear_init(struct guest *guest);
void guest_report_ends(struct guest *guest);

#endif
