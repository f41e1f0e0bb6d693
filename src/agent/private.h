#ifndef WEIR_AGENT_PRIVATE_H
#define WEIR_AGENT_PRIVATE_H

#include "weir/agent.h"

/* Each returns the stored login with new tokens. err->code is EKEYREVOKED when the provider has ended it. */
struct doc *renew_at_endpoint(const struct profile *profile, const struct doc *login, struct error *err);
struct doc *renew_by_agent(const struct profile *profile, const struct doc *login, const char *directory,
                           struct error *err);
/* What a renewal has written, if that holds a token other than the one of `login`; else NULL. */
struct doc *renewal_result(const struct profile *profile, const struct doc *login);
const char *login_text(const struct doc *login, const char *path); /* NULL if it is missing or empty */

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
