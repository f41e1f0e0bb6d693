/* Reaching the user's other machines.
 *
 *     deputy, writer, service ── unix socket ── weir-link ── bridge ══ ssh or kubectl ══ weir serve
 *
 * Each machine has one link, and on Kubernetes each session's pod has. Whoever needs it first starts it. It
 * opens sockets to the far service and takes none from there. When the connection drops, it closes all of
 * them, and connects again for as long as someone waits. It ends by itself a while after its last client. */
#ifndef WEIR_MACHINE_H
#define WEIR_MACHINE_H

#include "weir/channel.h"
#include "weir/proto/service.h"
#include "weir/sys.h"

/* Where one session runs. */
struct machine_place {
    const char *machine;
    const char *project;          /* the checkout, whose [limits] a pod gets */
    const char *id, *session_dir; /* NULL to reach a machine that needs no pod */
};

struct machine_place machine_place_of(const struct record *record); /* borrows from it */

/* A socket to the link, on which link_join comes first. This never waits for the machine. */
int machine_dial(const struct machine_place *place, struct error *err);
struct link_joining machine_joining(bool patient, bool retries);

/* Blocking. Where the machine cannot be reached, or the connection drops, these fail with EHOSTUNREACH. */

struct machine {
    const char *name;
    int link;
    struct greeting greeting;
};

/* With `retries`, a machine that was just found unreachable is tried again. */
int machine_open(const struct machine_place *place, bool retries, struct machine *out, struct error *err);
int machine_call(const struct machine *machine, struct outgoing request, const struct interim *interim,
                 struct message *reply, struct error *err);
/* Copies exactly `size` bytes of a descriptor that a reply has brought. */
int machine_download(const struct machine *machine, int from, uint64_t size, int to, struct error *err);
void machine_close(struct machine *machine);

#define AUTO_MACHINE AUTO(machine_close)

/* Fails, saying what to do, unless that machine's release would understand the request. */
int machine_check(const char *name, const struct greeting *greeting, struct outgoing request,
                  struct error *err);

/* The folder of a project's mirror there. It tells this user's projects from all others. */
char *machine_mirror_name(const char *machine, const char *project_dir, struct error *err);

/* Kubernetes. For another kind of machine, the first does nothing. */

enum pod_removal { POD_ALONE, POD_AND_VOLUME };

int machine_remove_pod(const struct machine_place *place, enum pod_removal removal, bool waits,
                       struct error *err);
int machine_try_cluster(const struct machine_config *machine, struct error *err);

#endif
