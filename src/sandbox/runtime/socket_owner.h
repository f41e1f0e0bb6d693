/* Which command in a container holds a socket, from /proc. */
#ifndef WEIR_SANDBOX_RUNTIME_SOCKET_OWNER_H
#define WEIR_SANDBOX_RUNTIME_SOCKET_OWNER_H

#include "weir/base.h"

#include <sys/types.h>

enum {
    OWNER_SEARCH_MS = 100,
    OWNER_CHAIN_MAX_COMMANDS = 8,
    OWNER_COMMAND_MAX_BYTES = 200,
};

/* As `socket_owner` of struct runtime. */
char *sandbox_socket_owner(pid_t keeper, uint32_t inode);
char *socket_owner_within(pid_t keeper, uint32_t inode, int ms);

#endif
