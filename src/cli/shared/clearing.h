/* What `weir gc` and `weir images prune` share. */
#ifndef WEIR_CLI_SHARED_CLEARING_H
#define WEIR_CLI_SHARED_CLEARING_H

#include "command.h"

/* Prints what goes and what stays, or else says `nothing`. Returns the exit status, or -1. */
int clear_away(const struct message_kind *kind, const struct clearing_request *request, const char *nothing,
               struct error *err);

#endif
