/* What a supervisor asks of the helper that reads one secret and exits. */
#ifndef WEIR_PROTO_SECRET_H
#define WEIR_PROTO_SECRET_H

#include "weir/proto/message.h"

struct secret_request {
    const char *source;    /* as secret_read() takes it */
    const char *directory; /* the checkout, where git is asked */
    const char *rejected;  /* a value that the server has refused, or NULL */
};

struct secret {
    char *value;
    char *user;      /* for git; else NULL */
    int64_t expires; /* Unix milliseconds, or 0 if unknown */
};

#define SECRET_ORDERS(TELL, CALL) CALL(secret_order_read, "read", secret_request, secret, "Reads the secret.")
DECLARE_PROTOCOL(secret_orders, SECRET_ORDERS)

#endif
