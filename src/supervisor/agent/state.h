/* What the files on the agent's profile share. */
#ifndef WEIR_SUPERVISOR_AGENT_STATE_H
#define WEIR_SUPERVISOR_AGENT_STATE_H

#include "agent.h"

enum agent_errand { ERRAND_WORK, ERRAND_LOGIN, ERRAND_RENEWAL };

struct agent {
    struct profile profile;
    enum agent_errand errand;
    struct setup setup; /* only for work in an isolated session */
    struct login_browser *browser;
    struct secret_source *token; /* of a login whose token is inside; or NULL */
};

/* conversations.c */

/* Refuses a resume that would take the conversation to another provider. */
int conversations_check_provider(struct session *session, struct error *err);
int conversations_add_memory(struct session *session, struct error *err); /* before the work begins */
int conversations_prepare(struct session *session, struct error *err);
/* Mounts a folder of the host's, which it makes, at ~/PATH. */
int agent_mount_folder(struct session *session, const char *source, const char *path, struct error *err);

/* home.c */

int home_furnish(struct session *session, struct error *err);

#endif
