#include "weir/proto/secret.h"

SHAPE(secret_request, REQUIRED(source), REQUIRED(directory), OPTIONAL(rejected))
SHAPE(secret, REQUIRED(value), OPTIONAL(user), OPTIONAL(expires))

#define REPLY_TYPE "secret"
DEFINE_PROTOCOL(secret_orders, SECRET_ORDERS, "Supervisor to secret reader")
