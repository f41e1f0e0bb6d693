/* Programs that run outside on the agent's behalf: MCP servers, and ssh for git. A program inside connects to
 * SANDBOX_SERVICES, and each such connection gets a pipeline of its own:
 *
 *     weir-mcp or weir-ssh ── weir-judge, as a filter ── the server
 *                                  │ asks
 *                              supervisor */
#ifndef WEIR_SUPERVISOR_SERVICES_SERVICES_H
#define WEIR_SUPERVISOR_SERVICES_SERVICES_H

#include "../core/session.h"
#include "weir/agent.h"

enum { SSH_PORT = 22 };

/* Before an isolated session's container starts. */
int services_add_mcp(struct session *session, struct error *err);
void services_add_ssh(struct session *session, const struct remote *remote);

void services_mcp_names(const struct session *session, struct strings *out); /* the session's */
char *services_own_ref(const struct session *session); /* to which a push needs no question */
void services_follow_config(struct session *session);
void services_release(struct session *session);

#endif
