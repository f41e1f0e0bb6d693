/* The configuration of a session's private git folder: a list of what is let in from the user's. */
#ifndef WEIR_WORK_WRITER_PRIVATE_CONFIG_H
#define WEIR_WORK_WRITER_PRIVATE_CONFIG_H

#include "user_git.h"

void private_config_write(git_repository *repo, struct buffer *out);

/* Without a password or a query, and without a user's name unless it is for ssh. */
char *remote_url_without_secrets(const char *url);

#endif
