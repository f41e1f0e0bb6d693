/* Reaching a session with the user's own ssh, as NAME.weir. */
#ifndef WEIR_CLI_SHARED_SSH_H
#define WEIR_CLI_SHARED_SSH_H

#include "weir/base.h"

#define SSH_SUFFIX ".weir"

char *ssh_stanza(struct error *err);

/* The public half of the key for sessions, which is made at first use. sshd needs one; the connection itself
 * is what only the user can make. */
char *ssh_public_key(struct error *err);

/* Asks ssh what it would do for that host. Fails with ENOENT if it would not go through weir, and otherwise
 * if it would give the session anything of the host's. */
int ssh_check(const char *host, struct error *err);

#endif
