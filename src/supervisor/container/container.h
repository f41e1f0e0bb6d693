/* The session's container and the commands in it. On the host's runtime they run with no container. */
#ifndef WEIR_SUPERVISOR_CONTAINER_CONTAINER_H
#define WEIR_SUPERVISOR_CONTAINER_CONTAINER_H

#include "../core/session.h"
#include "weir/sandbox.h"

int container_begin(struct session *session,
                    struct error *err); /* starts the keeper, without waiting; a deputy has only the plan */

/* Until container_start(), in any order. The host's runtime ignores mounts and files, which are as in
 * sandbox.h. The session's home is SESSION_DIR/home on the host, and sandbox_home() inside. */
struct sandbox_plan *container_plan(const struct session *session);
void container_mount(struct session *session, enum sandbox_access access, const char *source,
                     const char *target);
void container_file(struct session *session, const char *target, struct bytes content);
void container_setenv(struct session *session, const char *name, const char *value); /* NULL removes it */
bool container_has_layers(const struct session *session); /* it was begun for sudo or packages */

/* These three wait. Should the container die after its start, the session fails. */
int container_start(struct session *session, struct error *err);
int container_take_network(struct session *session, struct sandbox_network *out, struct error *err);
void container_kill(struct session *session);

/* Says and logs how the limits are kept, and starts the clock. */
int container_apply_limits(struct session *session, struct error *err);
void container_remove_files(struct session *session); /* its home, temporary files and layers */
void container_release(struct session *session);

/* All the session's processes descend from this one. 0 once they have been killed. */
pid_t container_pid(const struct session *session);
void container_wake(struct session *session); /* continues whatever a signal has stopped */

/* A command inside. It is freed after `exited`, or after a `started` that brings a failure. */
struct inside_command;

struct inside_handlers {
    /* With a terminal, `master` is the owner's to close. A failure's code is as in sandbox_spawned. */
    void (*started)(void *owner, int master, const struct error *failure);
    void (*exited)(void *owner, int status);
};

/* A NULL directory is the record's. The caller keeps its `stdio`. */
struct inside_command *container_spawn(struct session *session, const struct sandbox_command *wanted,
                                       const struct inside_handlers *handlers, void *owner,
                                       struct error *err);
void container_signal(struct inside_command *command, int signal); /* to its process group */
void container_forget(struct inside_command *command);             /* it runs on, and no handler is called */

/* Holds every process still. Calls nest, and each needs its container_resume(), also after a failure. */
typedef void container_paused(struct session *session, void *owner, const struct error *failure);
void container_pause(struct session *session, container_paused *done, void *owner);
void container_resume(struct session *session);
bool container_is_paused(const struct session *session);

/* Only a guest's kernel knows its sockets, so its init is asked about them. */
bool container_is_guest(const struct session *session);
struct call *container_ask(struct session *session, struct outgoing order, call_done *done, void *owner);
void container_tell(struct session *session, struct outgoing order);
bool container_names_commands(const struct session *session); /* that ask for a connection */

#endif
