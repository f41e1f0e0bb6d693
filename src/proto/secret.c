#include "weir/proto/secret.h"

SHAPE(secret_request, REQUIRED(source), REQUIRED(directory), OPTIONAL(rejected))
SHAPE(secret, REQUIRED(value), OPTIONAL(user), OPTIONAL(expires))
SHAPE(server_order, REQUIRED(directory), OPTIONAL(command), OPTIONAL(url), OPTIONAL(source),
      OPTIONAL(variable), OPTIONAL(header), OPTIONAL(hosts))

#define REPLY_TYPE "secret"
DEFINE_PROTOCOL(secret_orders, SECRET_ORDERS, "Supervisor to secret reader")
