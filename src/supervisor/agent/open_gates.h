/* The gates that a session has opened, each with the source of its secret. */
#ifndef WEIR_SUPERVISOR_AGENT_OPEN_GATES_H
#define WEIR_SUPERVISOR_AGENT_OPEN_GATES_H

#include "agent.h"
#include "weir/setup.h"

#define LOGIN_IS_NOT_LENT                                                                                    \
    "a login never goes to another machine; give the agent an API key or a token in its variable, and lend " \
    "that gate"

/* Gives the gate to the gateway, and puts its placeholder inside. `known` is its secret, if that has just
 * been read. `git_path` is NULL but for the git gate. */
int gate_open(struct session *session, const struct gate_spec *spec, const char *known, const char *git_path,
              struct error *err);
bool gate_may_be_lent(const struct session *session, const char *name);
bool gate_is_open(const struct session *session, const char *name);
bool gates_any(const struct session *session);
/* For the secrets that are in variables and files, those of the MCP gates too. */
void gates_add_stand_ins(const struct session *session, struct stand_ins *out);

/* ready_made.c: gates that follow from the user's logins outside */
int gate_open_git(struct session *session, struct error *err);
int gate_open_npm(struct session *session, struct error *err);
int gate_open_service(struct session *session, const struct gate_spec *usual, struct error *err);

#endif
