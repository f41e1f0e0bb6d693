/* What a session's system is made of, beyond the host's tools: its image, layers, devices and Docker's
 * images.
 *
 * What several sessions share is made by a builder: a session of weir's own, in which no agent runs. It has
 * the project's policy, its own questions and log, and no gates. It puts its result into the image cache. */
#ifndef WEIR_SUPERVISOR_SYSTEM_SYSTEM_H
#define WEIR_SUPERVISOR_SYSTEM_SYSTEM_H

#include "../core/session.h"

/* Sets the session's powers, or says why it cannot have them. It needs only the record, configuration and
 * runtime. */
int system_choose_powers(struct session *session, struct error *err);

/* Adds to the container's plan, and pulls or builds what is not cached. It waits. For a builder, it also sets
 * the command. */
int system_prepare(struct session *session, struct error *err);

/* Once the container has been killed: keeps a builder's result, and notes the images that Docker has pulled.
 */
void system_finish(struct session *session, int status);
void system_release(struct session *session); /* leaves a builder running, to share those */

#endif
