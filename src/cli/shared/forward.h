/* What `weir publish` and `weir host-port` share. */
#ifndef WEIR_CLI_SHARED_FORWARD_H
#define WEIR_CLI_SHARED_FORWARD_H

#include "command.h"
#include "weir/proto/gateway.h"

/* The operands are a session and [HOSTPORT:]PORT; --remove undoes the forward. */
int forward_command(const struct arguments *arguments, enum gateway_kind kind, struct error *err);

#endif
