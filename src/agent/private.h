#ifndef WEIR_AGENT_PRIVATE_H
#define WEIR_AGENT_PRIVATE_H

#include "weir/agent.h"

/* The member at "a.b.c", or NULL. */
const struct doc *dotted_get(const struct doc *root, const char *path);
void dotted_set(struct doc *root, const char *path, struct doc *value);

/* Either alphabet, up to the first character that is neither of them nor white space. */
void base64_read(const char *text, struct buffer *out);

/* Each relays between `fds` and the server, with `secret` masked, until either ends. `secret` may be NULL. */
enum { MCP_IN, MCP_OUT };
int mcp_serve_local(const struct server_order *order, const char *secret, int *fds, struct error *err);
int mcp_serve_remote(const struct server_order *order, const char *secret, int *fds, struct error *err);

/* Sources of secret_read() */
int secret_of_aws(struct secret *out, struct error *err);
char *npm_credential(const char *prefix, struct error *err);

/* Runs a line in the home, so that no file of a repository decides what it does. */
int secret_run(const char *line, struct buffer *out, struct error *err);

#endif
