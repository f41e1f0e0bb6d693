/* The commands that give a byte stream to the far service. Each runs in a child of the link, with the stream
 * on its standard input and output, and says on its standard error what it waits for. It returns only to
 * fail. */
#ifndef WEIR_MACHINE_TRANSPORT_H
#define WEIR_MACHINE_TRANSPORT_H

#include "weir/machine.h"

#define POD_KEY_FILE "pod-key.pem" /* in the session's folder; the key is in its volume */

/* A line on the standard error, after whatever the login has printed. */
#define SSH_LOGGED_IN "weir-has-logged-in"

void ssh_become(const struct machine_config *machine, struct error *err);
void pod_become(const struct machine_config *machine, const struct link_order *order, struct error *err);

/* machine.c: whoever comes next gets a new link, while this one still leads to a pod that is ending. */
void link_forget(const struct machine_config *machine, const struct machine_place *place);

/* pod_spec.c */

char *pod_name(const char *session); /* also its volume's */
struct doc *pod_spec(const struct machine_config *machine, const struct link_order *order, struct error *err);
struct doc *pod_volume_spec(const struct machine_config *machine, const char *session);

enum pod_stage { POD_ABSENT, POD_WAITS, POD_RUNS, POD_IS_OVER, POD_CANNOT_START };

/* For a pod as kubectl prints it, or NULL. `why` gets a sentence, to be freed. */
enum pod_stage pod_stage_of(const struct doc *pod, char **why);

#endif
